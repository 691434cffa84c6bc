apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.example.org}
spec:
  group: example.org
  scope: Namespaced
  names: {plural: gizmos, kind: Gizmo}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}}
    selectableFields: [{jsonPath: .spec.color}, {jsonPath: .spec.replicas}, {jsonPath: .spec.paused}]
    additionalPrinterColumns:
    - {name: Color, type: string, jsonPath: .spec.color}
    - {name: Replicas, type: integer, jsonPath: .spec.replicas}
    - {name: Ratio, type: number, jsonPath: .spec.ratio, priority: 1}
    - {name: Paused, type: boolean, jsonPath: .spec.paused}
    - {name: Tags, type: string, jsonPath: .spec.tags}
    - {name: Since, type: date, jsonPath: .spec.formats.time}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        x-kubernetes-validations: [{rule: "!self.metadata.name.startsWith('x')", message: bad name}]
        properties:
          metadata: {type: object, properties: {name: {type: string, maxLength: 20}}}
          spec:
            type: object
            required: [color]
            x-kubernetes-validations:
            - {rule: self.replicas <= self.most, messageExpression: "self.most == 5 ? 'at most five' : 'too many'", fieldPath: .replicas, reason: FieldValueForbidden}
            - {rule: has(self.id) == has(oldSelf.id), message: id comes with the object}
            - {rule: "!has(self.paused) || !self.paused || has(self.note)", fieldPath: .note, reason: FieldValueRequired}
            - {rule: "!has(self.ratio) || self.ratio != 0.25", reason: FieldValueDuplicate}
            properties:
              color: {type: string, enum: [red, green], title: a, example: red, externalDocs: {url: "https://example.org"}}
              id: {type: string, maxLength: 10, minLength: 2, pattern: '^[a-z.]+$', x-kubernetes-validations: [{rule: self == oldSelf}]}
              replicas: {type: integer, format: int32, default: 1}
              most: {type: integer, format: int64, default: 5, minimum: 0, exclusiveMinimum: true, x-kubernetes-validations: [{rule: "!oldSelf.hasValue() || self >= oldSelf.value()", optionalOldSelf: true}]}
              even: {type: integer, multipleOf: 2, maximum: 100}
              ratio: {type: number, format: float, minimum: 0, maximum: 1.5}
              paused: {type: boolean}
              note: {type: string, nullable: true}
              port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: '^[a-z]+$', x-kubernetes-validations: [{rule: "type(self) == string || self > 0"}]}
              tags: {type: array, minItems: 1, maxItems: 3, x-kubernetes-list-type: set, items: {type: string, maxLength: 8}}
              ports:
                type: array
                maxItems: 4
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port, protocol]
                items:
                  type: object
                  required: [port]
                  x-kubernetes-validations: [{rule: self.weight >= oldSelf.weight}]
                  properties: {port: {type: integer}, protocol: {type: string, default: TCP}, weight: {type: integer, default: 0}}
              limits: {type: object, maxProperties: 2, additionalProperties: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: isQuantity(self)}]}}
              source: {type: object, oneOf: [{required: [git]}, {required: [url]}], properties: {git: {type: string, not: {enum: [x.y]}}, url: {type: string, allOf: [{minLength: 1}]}}}
              options: {type: object, default: {}, x-kubernetes-map-type: atomic, properties: {depth: {type: integer, default: 3}}}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object, properties: {a: {type: string}}}}}
              any: {x-kubernetes-preserve-unknown-fields: true}
              embedded: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              formats:
                type: object
                properties:
                  time: {type: string, format: date-time, x-kubernetes-validations: [{rule: "self > timestamp('2000-01-01T00:00:00Z')"}]}
                  date: {type: string, format: date}
                  wait: {type: string, format: duration, x-kubernetes-validations: [{rule: "self < duration('1h')"}]}
                  bytes: {type: string, format: byte}
                  uuid: {type: string, format: uuid}
                  ip: {type: string, format: ipv4}
                  cidr: {type: string, format: cidr}
                  host: {type: string, format: hostname}
                  uri: {type: string, format: uri}
                  mail: {type: string, format: email}
                  short: {type: string, format: k8s-short-name}
                  long: {type: string, format: k8s-long-name}
          status:
            type: object
            x-kubernetes-validations: [{rule: "!has(self.replicas) || self.replicas < 1000"}]
            properties:
              replicas: {type: integer}
              selector: {type: string}
              phase: {type: string, enum: [Up, Down], default: Down}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items: {type: object, required: [type, status], properties: {type: {type: string}, status: {type: string}}}
