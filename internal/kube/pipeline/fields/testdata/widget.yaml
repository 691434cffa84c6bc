# Every way in which a custom schema can say how a field is owned.
type: object
x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Widget}]
properties:
  apiVersion: {type: string}
  kind: {type: string}
  metadata: {$ref: "#/definitions/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}
  status: {type: object, x-kubernetes-preserve-unknown-fields: true}
  spec:
    type: object
    properties:
      size: {type: number}
      free: {x-kubernetes-preserve-unknown-fields: true}
      whole: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
      names: {type: object, additionalProperties: {type: object, properties: {a: {type: string}}}}
      plain: {type: array, items: {type: string}}
      set: {type: array, x-kubernetes-list-type: set, items: {type: string}}
      ports:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [protocol, port]
        items:
          type: object
          properties:
            port: {type: integer}
            protocol: {type: string, default: a}
            extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
