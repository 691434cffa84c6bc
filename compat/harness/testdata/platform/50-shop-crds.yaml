apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: catalogs.shop.example.com}
spec:
  group: shop.example.com
  scope: Namespaced
  names: {plural: catalogs, singular: catalog, kind: Catalog, shortNames: [cat]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.mirrors, statusReplicasPath: .status.mirrors}
    selectableFields: [{jsonPath: .spec.currency}]
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Currency, type: string, jsonPath: .spec.currency}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [currency]
            x-kubernetes-validations:
            - {rule: "self.currency == oldSelf.currency", message: the currency cannot change}
            properties:
              currency: {type: string, enum: [EUR, USD]}
              mirrors: {type: integer, format: int32, minimum: 0, default: 1}
              hosts: {type: array, description: Names under which the catalog is served., items: {type: string, format: hostname}}
              port: {x-kubernetes-int-or-string: true}
              extras: {type: object, x-kubernetes-preserve-unknown-fields: true}
              shelves:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, maxLength: 63}
                    tags: {type: object, additionalProperties: {type: string}}
          status:
            type: object
            properties:
              mirrors: {type: integer, format: int32}
              conditions:
                type: array
                items: {type: object, properties: {type: {type: string}, status: {type: string}}}
  - name: v1beta1
    served: true
    storage: false
    deprecated: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: warehouses.shop.example.com}
spec:
  group: shop.example.com
  scope: Cluster
  names: {plural: warehouses, singular: warehouse, kind: Warehouse, categories: [shop]}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              capacity: {anyOf: [{type: integer}, {type: string}], x-kubernetes-int-or-string: true}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
