---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: etcdbackups.etcd.database.coreos.com
spec:
  group: etcd.database.coreos.com
  names:
    kind: EtcdBackup
    listKind: EtcdBackupList
    plural: etcdbackups
    singular: etcdbackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.succeeded
      name: Succeeded
      type: boolean
    - jsonPath: .status.etcdRevision
      name: Revision
      type: integer
    - jsonPath: .status.lastSuccessDate
      name: Last
      type: date
    - jsonPath: .status.Reason
      name: Reason
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: EtcdBackup backs up any store that speaks etcd's protocol, once
          or periodically.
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
            description: BackupSpec says what to back up, and where.
            properties:
              abs:
                description: Unsupported is a field of the CoreOS operator that is
                  declared only so that it can be refused by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: ABS storage is not supported
                  rule: "false"
              backupPolicy:
                description: BackupPolicy times an EtcdBackup.
                properties:
                  backupIntervalInSecond:
                    description: BackupIntervalInSecond repeats the backup, as <path>_v<revision>_<time>.
                      0 takes one, at the path itself.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  maxBackups:
                    description: MaxBackups is how many periodic backups are kept.
                      0 keeps all.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  timeoutInSecond:
                    description: 'TimeoutInSecond bounds one backup: an hour by default.'
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              clientTLSSecret:
                description: ClientTLSSecret holds etcd-client.crt, etcd-client.key
                  and etcd-client-ca.crt.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              etcdEndpoints:
                description: EtcdEndpoints are asked for their revision, and the most
                  advanced is copied.
                items:
                  maxLength: 300
                  pattern: ^(https?://)?[][A-Za-z0-9.:_-]+:[0-9]+/?$
                  type: string
                maxItems: 16
                minItems: 1
                type: array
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
              storageType:
                enum:
                - S3
                type: string
            required:
            - etcdEndpoints
            - s3
            - storageType
            type: object
            x-kubernetes-validations:
            - fieldPath: .s3.path
              message: the path must be bucket/key
              rule: self.s3.path.matches('/.*[^/]$')
          status:
            description: BackupStatus is how the latest attempt ended.
            properties:
              Reason:
                type: string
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
              etcdRevision:
                format: int64
                type: integer
              etcdVersion:
                type: string
              lastSuccessDate:
                format: date-time
                type: string
              path:
                description: Path is where the latest backup is.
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
