apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: rich}
spec: {extendedResourceName: a.io/b, selectors: [{cel: {expression: "true"}}], config: [{opaque: {driver: a.io, parameters: {a: 1}}}]}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: minimal}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: rich}
from: {"1.37": {/spec/devices/requests/0/exactly/derivedAttributes: [], /spec/devices/requests/1/firstAvailable/0/derivedAttributes: [], /status/allocation/devices/results/0/skipNodeOperations: []}}
spec:
  devices:
    requests:
    - {name: a, exactly: {deviceClassName: c, allocationMode: ExactCount, count: 2, adminAccess: true, selectors: [{cel: {expression: "true"}}], capacity: {requests: {a: "1"}},
       tolerations: [{key: a, operator: Equal, value: a, effect: NoExecute, tolerationSeconds: 1}]}}
    - {name: b, firstAvailable: [{name: c, deviceClassName: c, allocationMode: ExactCount, count: 1, selectors: [{cel: {expression: "true"}}], tolerations: [], capacity: {}}]}
    constraints: [{requests: [b/c], matchAttribute: a.io/b, distinctAttribute: null}]
    config: [{requests: [a], opaque: {driver: a.io, parameters: {a: 1}}}]
status:
  allocation:
    nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]}
    allocationTimestamp: "2020-01-01T00:00:00Z"
    devices:
      results: [{request: a, driver: a.io, pool: p, device: d, adminAccess: true, tolerations: [], bindingConditions: [a], bindingFailureConditions: [b], shareID: null, consumedCapacity: {a: "1"}}]
      config: [{source: FromClaim, requests: [a], opaque: {driver: a.io, parameters: {a: 1}}}]
  reservedFor: [{apiGroup: a, resource: pods, name: a, uid: u}]
  devices:
  - {driver: a.io, pool: p, device: d, shareID: null, data: {a: 1}, networkData: {interfaceName: a, hardwareAddress: a, ips: [1.2.3.4/8]},
     conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: minimal}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: rich}
spec: {metadata: {labels: {a: b}, annotations: {a: b}}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: c}}]}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: rich}
from: {"1.36": {/spec/sharedCounters: null, /spec/devices/0/capacity/e/requestPolicy/validRange: null,
    /spec/devices/0/attributes/c: {int: 1, ints: [1], bools: [true], strings: [a], versions: [1.0.0]}},
  "1.37": {/spec/partitionTypeAttribute: a.io/b, /spec/skipNodeOperations: [], /spec/devices/0/nodeAllocatableResources: {}, /spec/devices/0/consumesCounters/0/compatibilityGroups: [a]}}
spec:
  driver: a.io
  nodeName: a
  pool: {name: a, generation: 1, resourceSliceCount: 1}
  sharedCounters: [{name: a, counters: {a: {value: "1"}}}]
  devices:
  - name: a
    attributes: {a: {version: 1.0.0}, b: {string: a}, c: {int: 1}, a.io/d: {bool: true}}
    capacity: {e: {value: "1", requestPolicy: {default: "1", validValues: ["1"], validRange: {min: "1", max: "1", step: "1"}}}}
    consumesCounters: [{counterSet: a, counters: {a: {value: "1"}}}]
    taints: [{key: a, value: a, effect: NoSchedule, timeAdded: "2020-01-01T00:00:00Z"}]
    bindsToNode: true
    bindingConditions: [a]
    bindingFailureConditions: [b]
    allowMultipleAllocations: true
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: selecting}
spec:
  driver: a.io
  pool: {name: a/b, resourceSliceCount: 1}
  nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: everywhere}
from: {"1.36": {/spec/perDeviceNodeSelection: null, /spec/devices: [{name: a}]}}
spec: {driver: a.io, pool: {name: a, resourceSliceCount: 1}, allNodes: true, perDeviceNodeSelection: true,
  devices: [{name: a, nodeName: a, allNodes: true, nodeSelector: {nodeSelectorTerms: []}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: counters}
since: "1.36"
spec: {driver: a.io, pool: {name: a, resourceSliceCount: 1}, allNodes: true, sharedCounters: [{name: a, counters: {a: {value: "1"}}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: partitioned}
since: "1.36"
spec:
  driver: a.io
  pool: {name: a, resourceSliceCount: 1}
  perDeviceNodeSelection: true
  devices:
  - {name: a, nodeName: a, allowMultipleAllocations: true, capacity: {a: {value: "10", requestPolicy: {default: "4", validRange: {min: "2", max: "8", step: "2"}}}}}
  - {name: b, allNodes: true}
  - {name: c, nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: shared}
since: "1.36"
spec: {devices: {requests: [{name: a, exactly: {deviceClassName: c}}], constraints: [{distinctAttribute: a.io/b}]}}
status:
  allocation:
    devices:
      results: [{request: a, driver: a.io, pool: p, device: d, shareID: 0000000a-0000-0000-0000-000000000000, tolerations: [{key: a, operator: Exists}]}]
  devices: [{driver: a.io, pool: p, device: d, shareID: 0000000a-0000-0000-0000-000000000000}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceTaintRule
metadata: {name: rich}
since: "1.37"
spec: {deviceSelector: {driver: a.io, pool: p, device: d}, taint: {key: a, value: b, effect: NoSchedule, timeAdded: "2020-01-01T00:00:00Z"}}
status: {conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}]}
---
apiVersion: resource.k8s.io/v1
kind: DeviceTaintRule
metadata: {name: minimal}
since: "1.37"
spec: {taint: {key: a, effect: None}}
