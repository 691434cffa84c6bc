apiVersion: v1
kind: Namespace
metadata: {name: rich}
spec: {finalizers: [a.io/b]}
status: {phase: Active, conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
through: {finalize: {spec: {finalizers: [a.io/c, kubernetes]}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: minimal}
---
apiVersion: v1
kind: Node
metadata: {name: rich, labels: {node-role.kubernetes.io/a: ""}}
from: {"1.35": {/status/declaredFeatures: [A]}, "1.37": {/spec/podPreemptionPolicy: {}, /status/nodeInfo/runningInUserNamespace: true}}
spec:
  podCIDR: 10.0.0.0/24
  podCIDRs: [10.0.0.0/24, "fd00::/64"]
  providerID: a
  externalID: b
  unschedulable: true
  taints: [{key: a, value: b, effect: NoSchedule, timeAdded: "2020-01-01T00:00:00Z"}]
  configSource: {configMap: {name: a, namespace: a, kubeletConfigKey: a}}
status:
  phase: Running
  capacity: {pods: "3"}
  allocatable: {cpu: "1"}
  addresses: [{type: InternalIP, address: 1.2.3.4}, {type: ExternalIP, address: 1.2.3.5}]
  conditions: [{type: Ready, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", lastHeartbeatTime: "2020-01-01T00:00:00Z"}]
  daemonEndpoints: {kubeletEndpoint: {Port: 1}}
  nodeInfo: {machineID: a, systemUUID: a, bootID: a, kernelVersion: a, osImage: a, containerRuntimeVersion: a, kubeletVersion: v1, kubeProxyVersion: v1,
    operatingSystem: a, architecture: a, swap: {capacity: 3}}
  images: [{names: [a], sizeBytes: 1}]
  volumesInUse: [a]
  volumesAttached: [{name: a, devicePath: a}]
  config: {error: a, active: {configMap: {name: a, namespace: a, kubeletConfigKey: a, uid: u, resourceVersion: "1"}}}
  runtimeHandlers: [{name: a, features: {recursiveReadOnlyMounts: true, userNamespaces: true}}]
  features: {supplementalGroupsPolicy: true}
---
apiVersion: v1
kind: Node
metadata: {name: minimal}
spec: {}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: rich}
secrets: [{name: a, kind: Secret, namespace: a}]
imagePullSecrets: [{name: b}]
automountServiceAccountToken: true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: minimal}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rich, labels: {a: b}, annotations: {a: b}, finalizers: [a.io/b], ownerReferences: [{apiVersion: v1, kind: K, name: a, uid: u, controller: true, blockOwnerDeletion: true}]}
data: {a: b}
binaryData: {c: YQ==}
immutable: true
---
apiVersion: v1
kind: ConfigMap
metadata: {name: minimal}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {tls.crt: YQ==}
stringData: {tls.key: x}
immutable: true
---
apiVersion: v1
kind: Secret
metadata: {name: minimal}
---
apiVersion: v1
kind: Secret
metadata: {name: docker}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: "{}"}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: rich}
spec: {holderIdentity: a, leaseDurationSeconds: 3, leaseTransitions: 1, strategy: OldestEmulationVersion, preferredHolder: a, acquireTime: "2020-01-01T00:00:00.000000Z", renewTime: "2020-01-01T00:00:00.000000Z"}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: minimal}
---
apiVersion: v1
kind: Event
metadata: {name: rich}
involvedObject: {apiVersion: v1, kind: Pod, namespace: $namespace, name: a, uid: u, resourceVersion: "1", fieldPath: a}
related: {name: a}
reason: R
message: m
type: Normal
count: 2
source: {component: c, host: h}
firstTimestamp: "2020-01-01T00:00:00Z"
lastTimestamp: "2020-01-01T00:00:00Z"
eventTime: "2020-01-01T00:00:00.000000Z"
series: {count: 2, lastObservedTime: "2020-01-01T00:00:00.000000Z"}
action: a
reportingComponent: a.io/b
reportingInstance: a
---
apiVersion: v1
kind: Event
metadata: {name: minimal}
involvedObject: {namespace: $namespace}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: new}
eventTime: "2020-01-01T00:00:00.000000Z"
regarding: {apiVersion: v1, kind: Pod, namespace: $namespace, name: a, uid: u, resourceVersion: "1", fieldPath: a}
related: {name: a}
reason: R
note: m
type: Normal
action: a
reportingController: a.io/b
reportingInstance: i
deprecatedCount: 0
deprecatedSource: {}
deprecatedFirstTimestamp: null
deprecatedLastTimestamp: null
series: {count: 2, lastObservedTime: "2020-01-01T00:00:00.000000Z"}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: rich}
value: 5
preemptionPolicy: Never
description: a
globalDefault: false
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: minimal}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: rich}
handler: a
overhead: {podFixed: {cpu: "1"}}
scheduling: {nodeSelector: {a: a}, tolerations: [{key: a, operator: Exists}]}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: minimal}
handler: a
---
apiVersion: v1
kind: LimitRange
metadata: {name: rich}
spec:
  limits:
  - {type: Container, min: {cpu: "1"}, max: {cpu: "4"}, default: {cpu: "3"}, defaultRequest: {cpu: "2"}, maxLimitRequestRatio: {cpu: "2"}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: others}
spec: {limits: [{type: Pod, max: {memory: 1Gi}}, {type: PersistentVolumeClaim, min: {storage: 1Gi}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: rich}
spec: {hard: {requests.cpu: "3", limits.cpu: "2", pods: "1"}, scopes: [NotBestEffort], scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [a]}]}}
status: {hard: {pods: "2"}, used: {pods: "1"}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: minimal}
---
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: rich}
spec:
  request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIR01HNENBUUF3RERFS01BZ0dBMVVFQXd3QllUQlpNQk1HQnlxR1NNNDlBZ0VHQ0NxR1NNNDlBd0VIQTBJQQpCRlJ2eU16SDdDWVFkcS92SGF6SVBzV2gyRmVQRFdta0JCYXA5eHR1RWZkVWdzdHJQKzV6Qis5dEJzc01ENUhBCkVwK1hwd1RCcE1pTkZwaUVLUHhSUE1PZ0FEQUtCZ2dxaGtqT1BRUURBZ05JQURCRkFpRUFyUXExWkRMQm9tbnIKM1pPc0RlQm9uQ3B2ejU2MUNEK05KSTFQUTFIRmhQa0NJRlRLTmozSW1BNmxVa2NDL0sxRlZNaTFUZnFDWUxELwovY3ErUnVjRjFHbWEKLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
  signerName: a.io/b
  expirationSeconds: 700
  usages: [any]
  username: a
  uid: a
  groups: [a]
  extra: {a: [b]}
status: {certificate: "", conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", lastUpdateTime: "2020-01-01T00:00:00Z"}]}
through: {approval: {status: {conditions: [{type: Approved, status: "True"}]}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: rich}
rules: [{verbs: [get], apiGroups: [""], resources: [a], resourceNames: [a]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rich}
rules: [{verbs: [get], nonResourceURLs: [/a]}]
aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: minimal}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rich}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}
subjects: [{kind: ServiceAccount, name: a, namespace: a}, {kind: User, name: a, apiGroup: rbac.authorization.k8s.io}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rich}
roleRef: {kind: ClusterRole, name: a}
subjects: [{kind: ServiceAccount, name: a, namespace: a}, {kind: Group, name: a}]
