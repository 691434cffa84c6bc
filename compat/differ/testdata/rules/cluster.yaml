Namespace/rich:
  create: [{/metadata/labels: {kubernetes.io/metadata.name: a}}, {/spec/finalizers: [orphan, kubernetes]}]
Node/rich:
  create:
  - {/spec/podCIDR: null, /spec/podCIDRs: [10.0.0.1/24, 10.1.0.0/24]}
  - {/spec/podCIDR: 010.0.0.1/24}
  - {/metadata/annotations: {scheduler.alpha.kubernetes.io/taints: '[{"key":"a"}]', scheduler.alpha.kubernetes.io/preferAvoidPods: '{"preferAvoidPods":[{}]}'}}
  - {/status: {capacity: {pods: 1500m, a.io/b: 1500m, hugepages-2Mi: 1, hugepages-1Gi: 1}, nodeInfo: {swap: {capacity: 0}}}}
  - {/status: {capacity: {cpu: 1}, config: {error: a}, addresses: [{type: a, address: a}, {type: a, address: a}]}}
ConfigMap/minimal:
  create:
  - {/data: {a: "a*1048577"}}
  - {/data: {a: a, .: a, ..a: a}, /binaryData: {a: YQ==}}
  - {/metadata/finalizers: [orphan, foregroundDeletion]}
  - {/metadata/ownerReferences: [{apiVersion: v1, kind: Event, name: a, uid: a}]}
  - {/metadata/ownerReferences: {repeat: 2, of: {apiVersion: v1, kind: K, name: a, uid: "a#", controller: true}}}
  - {/metadata/ownerReferences: {repeat: 2, of: {apiVersion: v1, kind: K, name: a, uid: a}}}
  - {/metadata/name: null, /metadata/generateName: "a*253"}
  - {/metadata/managedFields: [{}]}
  - {/metadata/managedFields: [{manager: a, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {}}}]}
  - {/metadata/managedFields: [{manager: "a*129", operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {}}}]}
  - {/metadata/managedFields: [{manager: a, operation: a, apiVersion: v1, fieldsType: FieldsV1}]}
  update: [{/metadata/managedFields: [{}]}, {/metadata/managedFields: []}]
Secret/minimal:
  create:
  - {/stringData: {a: "a*1048577"}}
  - {/type: kubernetes.io/service-account-token}
  - {/type: kubernetes.io/service-account-token, /metadata/annotations: {kubernetes.io/service-account.name: a}}
  - {/type: kubernetes.io/dockercfg, /stringData: {.dockercfg: "[]"}}
  - {/type: kubernetes.io/basic-auth}
  - {/type: kubernetes.io/basic-auth, /stringData: {password: ""}}
  - {/type: kubernetes.io/ssh-auth, /stringData: {ssh-privatekey: ""}}
  - {/type: bootstrap.kubernetes.io/token}
PriorityClass/rich:
  create: [{/metadata/name: system-a}, {/metadata/name: system-node-critical}, {/value: 1000000001}]
LimitRange/rich:
  create:
  - {/spec/limits: [{type: Container, max: {a.io/b: 2, hugepages-2Mi: 2}, defaultRequest: {a.io/b: 1, hugepages-2Mi: 1}}]}
  - {/spec/limits: [{type: a.io/b, min: {storage: 1, a: 1}}]}
  - {/spec/limits: [{type: Container, min: {cpu: 0}, max: {cpu: 0}, maxLimitRequestRatio: {cpu: 2}}]}
ResourceQuota/rich:
  create:
  - {/spec: {hard: {count/pods: 1500m, requests.a.io/b: 1500m, a.io/b: 1, hugepages-2Mi: 1, requests.hugepages-2Mi: 1, services.nodeports: 1500m, storage: 1}}}
  - {/spec: {hard: {count/pods: 1, hugepages-2Mi: 1, ephemeral-storage: 1}, scopes: [Terminating, NotTerminating]}}
  - {/spec: {hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: BestEffort, operator: Exists}, {scopeName: NotBestEffort, operator: Exists}]}}}
  - {/spec: {hard: {requests.cpu: 2, limits.cpu: 1, memory: 2, limits.memory: 1}}}
  - {/spec: {hard: {requests.storage: 2}, scopes: [VolumeAttributesClass]}}
CertificateSigningRequest/rich:
  create:
  - {/spec/signerName: kubernetes.io/legacy-unknown}
  - {/spec/signerName: kubernetes.io/kube-apiserver-client}
  - {/spec/signerName: a/b_}
  - {/spec/signerName: a.io/b/c}
  status: [{/status/conditions: [{type: Approved, status: "True"}]}, {/status/certificate: YQ==}]
  approval: [{/status/conditions: [{type: Approved, status: "True"}, {type: Denied, status: "True"}]}, {/status/certificate: YQ==}]
  approval again: [{/status/conditions: [{type: Denied, status: "True"}]}, {/status/conditions/0/status: "False"}]
Event/minimal:
  create: [{/message: "a*2000", /reason: "a*200", /series: {count: 1}}, {/involvedObject: {}, /eventTime: "2020-01-01T00:00:00.000000Z"}]
Event/new:
  create: [{/deprecatedCount: 1, /deprecatedFirstTimestamp: "2020-01-01T00:00:00Z", /deprecatedLastTimestamp: "2020-01-01T00:00:00Z"}, {/type: Warning}]
Role/rich:
  create: [{/rules/0/verbs: [""], /rules/0/resources: ["*/a"]}]
