---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: etcdrestores.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  names:
    kind: EtcdRestore
    listKind: EtcdRestoreList
    plural: etcdrestores
    singular: etcdrestore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.etcdCluster.name
      name: Cluster
      type: string
    - jsonPath: .status.succeeded
      name: Succeeded
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.reason
      name: Reason
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: EtcdRestore replaces a cluster's data with a backup, once.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
            type: string
          metadata:
            type: object
          spec:
            description: RestoreSpec names a backup and a cluster.
            properties:
              abs:
                description: Unsupported is a field of the CoreOS operator that is
                  declared only so that it can be refused by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: ABS storage is not supported
                  rule: "false"
              at:
                description: At is a revision or an RFC 3339 time. With it, s3.path
                  names an archive, and that moment of it is restored.
                maxLength: 40
                pattern: ^([1-9][0-9]{0,17}|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{8,}(Z|[+-][0-9:]{5}))$
                type: string
              backupStorageType:
                enum:
                - S3
                type: string
              etcdCluster:
                description: ClusterReference names a cluster in the same namespace.
                properties:
                  name:
                    description: ClusterName names an EtcdCluster in the namespace
                      of the object that holds the name.
                    maxLength: 56
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              gcs:
                description: Unsupported is a field of the CoreOS operator that is
                  declared only so that it can be refused by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: GCS storage is not supported
                  rule: "false"
              oss:
                description: Unsupported is a field of the CoreOS operator that is
                  declared only so that it can be refused by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: OSS storage is not supported
                  rule: "false"
              s3:
                description: S3 is a place in an S3 bucket.
                properties:
                  awsSecret:
                    description: AWSSecret holds the files credentials and, for a
                      region, config, whose default profile is used. For a private
                      authority it also holds ca.crt.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  endpoint:
                    description: Endpoint is the server's URL or host, if it is not
                      Amazon's.
                    maxLength: 300
                    pattern: ^((https?://)?[][A-Za-z0-9.:_-]+/?)?$
                    type: string
                  forcePathStyle:
                    type: boolean
                  path:
                    description: Path is the bucket, a slash, and a key or a prefix.
                    maxLength: 800
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9](/[^\x00-\x1f]*)?$
                    type: string
                    x-kubernetes-validations:
                    - message: no element of the path may be empty, . or ..
                      rule: '!self.matches(''/[.][.]?(/|$)|//'')'
                  serviceAccountName:
                    description: ServiceAccountName is the account of the Pods that
                      reach S3. Without keys in awsSecret, they use its role or web
                      identity.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - path
                type: object
                x-kubernetes-validations:
                - fieldPath: .awsSecret
                  message: give awsSecret, or serviceAccountName for a role
                  rule: has(self.awsSecret) || has(self.serviceAccountName)
            required:
            - backupStorageType
            - etcdCluster
            - s3
            type: object
            x-kubernetes-validations:
            - message: 'a restore cannot be changed: create another'
              rule: self.etcdCluster == oldSelf.etcdCluster && self.s3 == oldSelf.s3
            - fieldPath: .s3.path
              message: the path must be bucket/key
              rule: self.s3.path.matches('/.*[^/]$')
          status:
            description: RestoreStatus is how a restore ended. The condition Succeeded
              is Unknown until then.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating
                        the reason for the condition's last transition.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              reason:
                type: string
              succeeded:
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
