# What is accepted, but with a warning or a default that depends on other fields.
Pod/minimal:
  create:
  - {/spec/containers/0/env: [{name: A, value: a}, {name: A, value: "$(A):b"}]}
  - {/spec/containers/0/env: [{name: A, value: a}, {name: A, value: "$(A)"}]}
  - {/spec/containers/0/env: [{name: A, value: a}, {name: B, value: "$(A)"}, {name: A, value: b}]}
  - {/spec/containers/0/env: [{name: A, value: a}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
  - {/spec/containers/0/ports: [{containerPort: 1}, {containerPort: 1}, {containerPort: 1, protocol: UDP}, {containerPort: 1, hostPort: 2}, {containerPort: 1, hostPort: 3}]}
  - {/spec/containers/0/ports: [{containerPort: 1, hostPort: 1, hostIP: 1.1.1.1}, {containerPort: 1, hostPort: 1, hostIP: 1.1.1.2}, {containerPort: 2, hostPort: 1}]}
  - {/spec/containers/0/ports: [{containerPort: 1, name: a}], /spec/initContainers: [{name: d, image: i, ports: [{containerPort: 1, name: a}]}, {name: e, image: i, restartPolicy: Always, ports: [{containerPort: 1, name: a}]}]}
  - {/spec/containers/0/resources: {requests: {memory: 100m, ephemeral-storage: 1500m}, limits: {memory: "0.5", cpu: 100u}}}
  - {/spec/resources: {requests: {memory: 100m}}, /spec/overhead: null}
  - {/spec/volumes: [{name: a, projected: {sources: [{}]}}, {name: b, projected: {}}]}
  - {/spec/volumes: [{name: a, projected: {sources: [{configMap: {name: a, items: [{key: a, path: a}, {key: a, path: a/b}]}}, {downwardAPI: {items: [{path: a/b/c, fieldRef: {fieldPath: metadata.name}}]}}, {serviceAccountToken: {path: a/}}]}}]}
  - {/spec/volumes: [{name: a, secret: {secretName: a, items: [{key: a, path: a/b}, {key: b, path: a}, {key: c, path: a}, {key: c, path: ./a}, {key: c, path: ab}]}}]}
  - {/spec/volumes: [{name: a, downwardAPI: {items: {repeat: 3, of: {path: a, fieldRef: {fieldPath: metadata.name}}}}}]}
  - {/spec/volumes: [{name: a, projected: {sources: {repeat: 2, of: {serviceAccountToken: {path: a}}}}}]}
  - {/spec/affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: beta.kubernetes.io/arch, operator: In, values: ["a b", "a*64"]}]}}]}}}
  - {/spec/affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: failure-domain.beta.kubernetes.io/zone}]}}}
  - {/spec/topologySpreadConstraints: [{maxSkew: 1, topologyKey: failure-domain.beta.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}
  - {/spec/tolerations: [{key: node-role.kubernetes.io/master, operator: Exists}]}
  - {/spec/imagePullSecrets: [{}, {}]}
  - {/spec/serviceAccount: default, /spec/hostAliases: [{ip: "::ffff:1.1.1.1"}, {ip: "1:0::1"}]}
  - {/metadata/annotations: {container.seccomp.security.alpha.kubernetes.io/c: runtime/default, container.seccomp.security.alpha.kubernetes.io/x: unconfined}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: runtime/default}, /spec/containers/0/securityContext: {appArmorProfile: {type: RuntimeDefault}}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: runtime/default}, /spec/securityContext: {appArmorProfile: {type: RuntimeDefault}}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: ""}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: "localhost/"}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}, /spec/os: {name: windows}}
  - {/metadata/annotations: {scheduler.alpha.kubernetes.io/node-selector: a, scheduler.alpha.kubernetes.io/affinity: a, pod.beta.kubernetes.io/init-containers: a}}
  - {/spec/containers/0/image: "a/b:latest@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
  - {/spec/containers/0/image: "a*247"}
  - {/spec/containers/0/image: "a*248"}
  - {/spec/containers/0/image: "a.a/*64"}
  - {/spec/containers/0/image: "a.a/a*52"}
  - {/spec/containers/0/image: "a.a/a*53"}
  - {/spec/containers/0/image: "a.io/a*70"}
  - {/spec/containers/0/image: "localhost:5000/a"}
  - {/spec/containers/0/image: "a_b.io/c"}
  - {/spec/containers/0/image: "a_b.io:1/c"}
  - {/spec/containers/0/image: "[::1]:1/a"}
  - {/spec/containers/0/image: "a:"}
  - {/spec/containers/0/image: "a*64"}
  - {/spec/containers/0/image: "a/B"}
  - {/spec/containers/0/resources: {requests: {cpu: 0, memory: 0}, limits: {cpu: 1, memory: 1}}}
  - {/spec/containers/0/resources: {limits: {cpu: 1, memory: 1}}, /spec/initContainers: [{name: d, image: i}]}
  - {/spec/containers/0/resources: {requests: {cpu: 1}}, /spec/resources: {limits: {memory: 1Gi}}}
  - {/spec/containers/0/resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}, /spec/resources: {requests: {cpu: 2}}}
  - {/spec/containers/0/resources: {limits: {cpu: 1, hugepages-2Mi: 4Mi}}, /spec/resources: {limits: {cpu: 2, hugepages-2Mi: 2Mi}}}
  - {/spec/containers/0/resources: {requests: {cpu: 1}}, /spec/initContainers: [{name: d, image: i, restartPolicy: Always, resources: {requests: {cpu: 1}}}], /spec/resources: {requests: {cpu: 1500m}}}
Deployment/minimal:
  create: &templates
  - {/spec/template/spec/nodeSelector: {beta.kubernetes.io/os: a}, /spec/template/spec/containers/0/env: [{name: a}, {name: a}], /spec/template/spec/terminationGracePeriodSeconds: -1}
  - {/spec/template/metadata/annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined, container.apparmor.security.beta.kubernetes.io/c: runtime/default}, /spec/template/spec/securityContext: {appArmorProfile: {type: RuntimeDefault}}}
  - {/spec/template/spec/hostNetwork: true, /spec/template/spec/containers/0/ports: [{containerPort: 1}], /spec/template/spec/containers/0/resources: {limits: {cpu: 1, a.io/b: 1}}}
  - {/spec/template/spec/containers/0/resources: {requests: {a.io/b: 1}}, /spec/template/spec/ephemeralContainers: [{name: e, image: i}]}
  - {/spec/template/spec/volumes: [{name: a, gcePersistentDisk: {pdName: a}}], /spec/replicas: 2}
  - {/spec/template/spec/volumes: [{name: a, image: {reference: a}}, {name: b, projected: {sources: [{serviceAccountToken: {path: a}}]}}]}
  - {/spec/template/spec/nodeName: a, /spec/template/spec/schedulingGates: [{name: a}]}
  - {/spec/template/metadata/annotations: {kubernetes.io/config.mirror: a, controller.kubernetes.io/pod-deletion-cost: a}}
  - {/spec/template/metadata/name: "A_", /spec/template/metadata/finalizers: ["a b"], /spec/template/metadata/creationTimestamp: "2020-01-01T00:00:00Z"}
  update: *templates
DaemonSet/minimal: {create: *templates, update: *templates}
StatefulSet/minimal: {create: *templates, update: *templates}
ReplicaSet/minimal: {create: *templates, update: *templates}
ReplicationController/minimal: {create: *templates, update: *templates}
Job/suspended: {create: *templates, update: *templates}
CronJob/minimal:
  create: &schedules
  - {/spec/jobTemplate/spec/template/spec/nodeSelector: {beta.kubernetes.io/os: a}}
  - {/spec/jobTemplate/spec/completionMode: Indexed, /spec/jobTemplate/spec/completions: 100001, /spec/jobTemplate/spec/parallelism: 10001}
  - {/spec/jobTemplate/metadata: {name: "A_", labels: {"a b": c}, annotations: {"a b": c}}}
  - {/spec/jobTemplate/spec/backoffLimitPerIndex: 1, /spec/jobTemplate/spec/successPolicy: {rules: [{succeededCount: 1}]}}
  - {/spec/jobTemplate/spec/selector: {}, /spec/jobTemplate/spec/manualSelector: true}
  - {/spec/schedule: "TZ=UTC"}
  - {/spec/schedule: "TZ=Nowhere 0 0 * * *"}
  - {/spec/schedule: "0 0 31 2 *"}
  - {/spec/schedule: "0 0 * * 7"}
  - {/spec/schedule: " "}
  - {/spec/timeZone: utc}
  - {/spec/timeZone: America/Argentina/ComodRivadavia}
  - {/spec/timeZone: Europe}
  update: *schedules
Service/internal:
  create:
  - {/spec/type: ExternalName, /spec/externalName: a, /spec/clusterIP: null}
  - {/spec/externalName: a, /spec/loadBalancerIP: 01.2.3.4}
  - {/spec/clusterIP: None, /spec/loadBalancerIP: 1.2.3.4, /spec/externalTrafficPolicy: Local}
  - {/spec/externalIPs: ["::ffff:1.2.3.4", "1:0::1", "1::A"]}
Service/balancer:
  create:
  - {/spec/loadBalancerSourceRanges: [10.0.0.1/8, 010.0.0.0/8, "1:0::/64", "::ffff:1.2.3.0/120", 10.0.0.0/08]}
  - {/spec/loadBalancerSourceRanges: null, /metadata/annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "10.0.0.1/8, 010.0.0.0/8"}}
  - {/spec/loadBalancerSourceRanges: null, /metadata/annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "10.0.0.0/8,,a"}}
  status: [{/status/loadBalancer/ingress: [{ip: 01.2.3.4}, {ip: "1::A"}, {hostname: b}, {hostname: a}, {}]}]
EndpointSlice/rich:
  create:
  - {/endpoints/0/addresses: [01.2.3.4], /metadata/labels: {endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io}}
  - {/endpoints/0/addresses: ["::ffff:1.2.3.4"]}
  - {/endpoints/0/deprecatedTopology: {topology.kubernetes.io/zone: a, kubernetes.io/hostname: "A_"}, /endpoints/0/zone: null}
  update: [{/endpoints/0/addresses: [01.2.3.4]}, {/metadata/labels: {a: b}}, {/metadata/annotations: {a: b}}]
Endpoints/rich:
  update: [{/subsets/0/addresses: [{ip: 01.2.3.4}]}, {/subsets/0/addresses: [{ip: 01.2.3.4}], /metadata/labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}]
NetworkPolicy/rich:
  update: [{/spec/egress/0/to: [{ipBlock: {cidr: "1:0::1/64", except: ["1::1/80"]}}]}]
Node/minimal:
  create: [{/spec/podCIDRs: ["1:0::/64"]}, {/metadata/labels: {beta.kubernetes.io/os: a, kubernetes.io/role: b, node-role.kubernetes.io/c: d}}]
  update: [{/spec/podCIDR: 10.0.0.1/24}, {/spec/podCIDRs: [10.0.0.0/24, "fd00::/64"]}, {/spec/providerID: a}, {/spec/externalID: a}]
RuntimeClass/rich:
  create: &runtimes [{/scheduling/nodeSelector: {beta.kubernetes.io/os: a}}, {/overhead/podFixed: {cpu: 100u, hugepages-2Mi: 1, a.io/b: 1500m}}, {/overhead/podFixed: {hugepages-2Mi: 2Mi}}]
  update: *runtimes
PersistentVolume/host:
  update:
  - {/spec/persistentVolumeReclaimPolicy: Recycle, /metadata/annotations: {volume.beta.kubernetes.io/storage-class: a}}
  - {/spec/nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: beta.kubernetes.io/os, operator: In, values: [a]}]}]}}}
  - {/spec/nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: ["a b"]}]}]}}}
StorageClass/rich:
  update: [{/allowedTopologies/0/matchLabelExpressions/0/key: failure-domain.beta.kubernetes.io/zone}]
StatefulSet/rich:
  create: [{/spec/volumeClaimTemplates/0/spec/resources/requests/storage: 100m, /spec/volumeClaimTemplates/0/metadata/annotations: {volume.beta.kubernetes.io/storage-class: a}}]
ServiceAccount/minimal:
  create: &enforced [{/metadata/annotations: {kubernetes.io/enforce-mountable-secrets: "false"}}]
  update: *enforced
Ingress/minimal:
  update: [{/metadata/annotations: {kubernetes.io/ingress.class: b}}, {/metadata/annotations: {kubernetes.io/ingress.class: b}, /spec/ingressClassName: a}]
ResourceQuota/minimal:
  create: &quotas
  - {/spec/hard: {requests.memory: 2Gi, limits.memory: 1Gi, requests.ephemeral-storage: 2, limits.ephemeral-storage: 1, requests.storage: 100m}}
  - {/spec/hard: {cpu: 2, limits.cpu: 1}}
  update: *quotas
Gizmo/minimal:
  create: &finalizers [{/metadata/finalizers: [a, a.b, a.b/c, orphan, kubernetes]}]
  update: *finalizers
