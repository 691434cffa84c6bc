apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: rich}
webhooks:
- name: a.b.c
  sideEffects: None
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  matchPolicy: Exact
  timeoutSeconds: 3
  clientConfig: {service: {namespace: a, name: b, path: /c, port: 1}, caBundle: YQ==}
  matchConditions: [{name: a, expression: "false"}]
  namespaceSelector: {matchLabels: {a: b}}
  objectSelector: {matchLabels: {a: b}}
  rules: [{operations: [CREATE], apiGroups: [none.io], apiVersions: [v1], resources: [a, b/*], scope: Cluster}]
  reinvocationPolicy: IfNeeded
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: minimal}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: rich}
webhooks:
- name: a.b.c
  sideEffects: None
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  matchPolicy: Exact
  timeoutSeconds: 3
  clientConfig: {url: "https://127.0.0.1:1/a"}
  matchConditions: [{name: a, expression: "false"}]
  namespaceSelector: {matchLabels: {a: b}}
  objectSelector: {matchLabels: {a: b}}
  rules: [{operations: [CREATE], apiGroups: [none.io], apiVersions: [v1], resources: [a, b/*], scope: Cluster}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: minimal}
webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: rich}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [none.io], apiVersions: [v1], resources: [a, b/*], scope: Cluster, resourceNames: [a]}]
    excludeResourceRules: [{operations: [CREATE], apiGroups: [none.io], apiVersions: [v1], resources: [a, b/*], scope: Cluster}]
    namespaceSelector: {matchLabels: {a: b}}
    objectSelector: {}
  matchConditions: [{name: a, expression: "false"}]
  variables: [{name: v, expression: "true"}]
  validations: [{expression: variables.v, message: m, messageExpression: "'a'", reason: Invalid}]
  auditAnnotations: [{key: k, valueExpression: "'a'"}]
status: {observedGeneration: 1, typeChecking: {expressionWarnings: [{fieldRef: .spec, warning: w}]}, conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: rich}
spec: {policyName: none, validationActions: [Deny], paramRef: {name: a, namespace: b, parameterNotFoundAction: Deny}, matchResources: {matchPolicy: Exact}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: selecting}
spec: {policyName: none, validationActions: [Warn, Audit], paramRef: {selector: {matchLabels: {a: b}}, parameterNotFoundAction: Allow}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.local.io}
spec: {group: local.io, version: v1, groupPriorityMinimum: 5, versionPriority: 5}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.remote.io}
spec: {group: remote.io, version: v1, groupPriorityMinimum: 5, versionPriority: 5, service: {namespace: a, name: absent, port: 1}, caBundle: YQ==, insecureSkipTLSVerify: false}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: rich}
spec:
  matchingPrecedence: 9999
  priorityLevelConfiguration: {name: none}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {name: a, namespace: b}}, {kind: User, user: {name: a}}, {kind: Group, group: {name: a}}]
    resourceRules: [{verbs: [get], apiGroups: ["*"], resources: [a], namespaces: [a], clusterScope: false}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/a/*]}]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: minimal}
spec: {priorityLevelConfiguration: {name: none}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: rich}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 1, lendablePercent: 1, borrowingLimitPercent: 1, limitResponse: {type: Queue, queuing: {queues: 9, handSize: 2, queueLengthLimit: 3}}}
status: {conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: minimal}
spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, singular: widget, kind: Widget, listKind: WidgetList, shortNames: [w], categories: [a]}
  preserveUnknownFields: false
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: absent, path: /a, port: 1}}}}
  versions:
  - name: v1
    served: true
    storage: true
    deprecated: true
    deprecationWarning: a
    additionalPrinterColumns: [{name: a, type: string, format: byte, description: a, priority: 1, jsonPath: .a}]
    selectableFields: [{jsonPath: .a}]
    subresources: {status: {}, scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a, labelSelectorPath: .status.b}}
    schema:
      openAPIV3Schema:
        type: object
        required: [a]
        x-kubernetes-validations: [{rule: "true", message: a, messageExpression: "'a'", reason: FieldValueInvalid, fieldPath: .a}]
        properties:
          a: {type: string, default: a, enum: [a], pattern: a, maxLength: 3, minLength: 1, nullable: true, format: hostname, description: a}
          b: {type: array, maxItems: 3, items: {type: integer, minimum: 1, maximum: 3, multipleOf: 1}, x-kubernetes-list-type: set}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: gadgets, kind: Gadget}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/a", caBundle: ""}}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        title: a
        externalDocs: {description: a, url: a}
        properties:
          a: {type: object, additionalProperties: {type: string}, minProperties: 1, maxProperties: 2, x-kubernetes-map-type: atomic, example: {a: b},
              x-kubernetes-validations: [{rule: oldSelf.hasValue(), optionalOldSelf: true}]}
          b: {type: array, minItems: 1, uniqueItems: false, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], items: {type: object, required: [k], properties: {k: {type: string}}}}
          c: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
          d: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
          e: {type: number, multipleOf: 1, minimum: 1, maximum: 3, exclusiveMinimum: true, exclusiveMaximum: true, allOf: [{minimum: 1}], oneOf: [{minimum: 1}], not: {minimum: 9}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: rich}
since: "1.36"
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [none.io], apiVersions: [v1], resources: [a]}]}
  matchConditions: [{name: a, expression: "params == null"}]
  variables: [{name: v, expression: "'a'"}]
  mutations:
  - {patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/a', value: variables.v}]"}}
  - {patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{a: 1}}"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: rich}
since: "1.36"
spec:
  policyName: none
  paramRef: {name: a, namespace: b, parameterNotFoundAction: Deny}
  matchResources: {resourceRules: [{operations: [CREATE], apiGroups: [none.io], apiVersions: [v1], resources: [a]}]}
---
apiVersion: storagemigration.k8s.io/v1
kind: StorageVersionMigration
metadata: {name: rich}
since: "1.37"
spec: {resource: {group: a.io, resource: widgets}}
status: {resourceVersion: "1", conditions: [{type: Succeeded, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}]}
