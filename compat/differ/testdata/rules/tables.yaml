# States that only show in a table.
Pod/sidecar:
  status:
  - {/status/conditions: null, /status/initContainerStatuses/0/started: false}
  - {/status/conditions: null, /status/initContainerStatuses/1/state: {terminated: {exitCode: 1, signal: 9}}}
  - {/status/conditions: null, /status/initContainerStatuses/1/state: {terminated: {exitCode: 1}}, /status/initContainerStatuses/1/restartCount: 3}
  - {/status/conditions: null, /status/initContainerStatuses/1/state: {waiting: {reason: PodInitializing}}}
  - {/status/conditions: null, /status/initContainerStatuses/1/state: {waiting: {reason: CrashLoopBackOff}}}
  - {/status/initContainerStatuses/0: {name: s, state: {waiting: {reason: CrashLoopBackOff}}, restartCount: 1, lastState: {terminated: {finishedAt: "2020-01-01T00:00:00Z"}}}}
  - {/status/initContainerStatuses/0/state: {terminated: {exitCode: 137, reason: Error}}, /status/initContainerStatuses/0/started: false, /status/phase: Succeeded}
  - {/status/conditions/1: {type: Ready, status: "True"}}
  - {/status/containerStatuses/0/state: {terminated: {exitCode: 0, reason: Completed}}, /status/containerStatuses/1/state: {terminated: {exitCode: 1, reason: Error}}, /status/phase: Failed}
  - {/status/containerStatuses/0/state: {terminated: {exitCode: 2}}}
  - {/status/containerStatuses/0/state: {waiting: {}}, /status/reason: Evicted}
  - {/status/containerStatuses: null, /status/conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]}
  - {/status/podIPs: [{ip: "1::1"}, {ip: 1.1.1.1}], /status/nominatedNodeName: a}
Job/minimal:
  create: [{/spec/parallelism: 0}, {/spec/parallelism: 3, /spec/completions: 0}, {/spec/completions: 4}]
  status:
  - {/status/conditions: [{type: Suspended, status: "True"}]}
  - {/status/conditions: [{type: FailureTarget, status: "True"}, {type: Suspended, status: "True"}]}
  - {/status: {}}
Service/balancer:
  status: [{/status/loadBalancer/ingress: {repeat: 9, of: {hostname: "a-long-name-#.example.org"}}}]
Ingress/rich:
  create:
  - {/spec/rules: {repeat: 5, of: {host: "a#"}}}
  - {/spec/rules: [{host: a}, {}, {host: b}, {host: c}, {}]}
  - {/spec/rules: [{}, {}, {}, {}, {host: a}]}
  status: [{/status/loadBalancer/ingress: {repeat: 9, of: {hostname: "a-long-name-#.example.org"}}}]
Endpoints/rich:
  create:
  - {/subsets: [{addresses: {repeat: 5, of: {ip: "1.1.1.1#"}}}]}
  - {/subsets: [{addresses: [{ip: "1::1"}], ports: [{port: 1}]}, {addresses: [{ip: 1.1.1.1}]}, {notReadyAddresses: [{ip: 1.1.1.2}], ports: [{port: 1}]}]}
EndpointSlice/rich:
  create: [{/ports: {repeat: 5, of: {name: "a#"}}, /endpoints: {repeat: 5, of: {addresses: ["1.1.1.1#"]}}}, {/ports: [{}]}]
Node/rich:
  status:
  - {/status/conditions: [{type: Ready, status: Unknown}, {type: DiskPressure, status: "True"}]}
  - {/status/conditions: [{type: Ready, status: "True"}, {type: Ready, status: "False"}]}
StorageClass/minimal:
  create: [{/metadata/annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, {/metadata/annotations: {storageclass.beta.kubernetes.io/is-default-class: "true"}}]
IngressClass/minimal:
  create: [{/metadata/annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}]
PersistentVolume/host:
  create: [{/spec/accessModes: [ReadWriteMany, ReadOnlyMany, ReadWriteOnce, ReadWriteMany]}]
ResourceQuota/rich:
  status: [{/status/hard: {limits.cpu: 1, requests.cpu: 2, count/pods: 3, limits.a.io/b: 1, a.limits.io/b: 1}}]
HorizontalPodAutoscaler/minimal:
  create:
  - {/spec/metrics: [{type: External, external: {metric: {name: m}, target: {type: AverageValue, averageValue: 1}}}, {type: Object, object: {describedObject: {kind: K, name: a}, metric: {name: m}, target: {type: AverageValue, averageValue: 1}}}]}
  - {/spec/metrics: [{type: Pods, pods: {metric: {name: m}, target: {type: AverageValue, averageValue: 1}}}, {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]}
  - {/spec/metrics: [{type: ContainerResource, containerResource: {name: cpu, container: a, target: {type: Utilization, averageUtilization: 1}}}]}
ControllerRevision/rich:
  create: [{/metadata/ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: a, uid: u, controller: true}]}]
CSIDriver/rich:
  create: [{/spec/volumeLifecycleModes: [Persistent, Ephemeral, Persistent], /spec/tokenRequests: [{audience: ""}, {audience: b}]}]
ValidatingAdmissionPolicyBinding/rich:
  create: [{/spec/paramRef/namespace: null}]
