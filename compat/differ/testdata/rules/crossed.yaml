# Rules that tie fields together, or bound a size, and that the files of each area don't reach.
Pod/minimal:
  create:
  - {/spec/containers/0/lifecycle: {preStop: {sleep: {seconds: 0}}, postStart: {sleep: {seconds: 31}}}}
  - {/spec/containers/0/lifecycle: {preStop: {exec: {command: [a]}, httpGet: {port: 1}, tcpSocket: {port: 1}, sleep: {}}}}
  - {/spec/containers/0/lifecycle: {stopSignal: SIGUSR1}, /spec/os: {name: windows}}
  - {/spec/containers/0/livenessProbe: {exec: {command: [a]}, grpc: {port: 1}, tcpSocket: {port: "1"}}}
  - {/spec/containers/0/livenessProbe: {httpGet: {port: "80", path: "a b", host: "a b", httpHeaders: [{name: "a b"}, {}]}}}
  - {/spec/containers/0/readinessProbe: {exec: {command: [""]}, terminationGracePeriodSeconds: 0, successThreshold: 2}}
  - {/spec/containers/0/startupProbe: {grpc: {port: 0, service: "a b"}, successThreshold: 2}}
  - {/spec/containers/0/resizePolicy: [{resourceName: cpu}, {resourceName: cpu, restartPolicy: NotRequired}, {resourceName: a}]}
  - {/spec/containers/0/resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}], /spec/restartPolicy: Never}
  - {/spec/initContainers: [{name: d, image: i, restartPolicy: Always, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}], /spec/restartPolicy: Never}
  - {/spec/initContainers: [{name: d, image: i, restartPolicy: Always, ports: [{containerPort: 1, hostPort: 1}, {containerPort: 2, hostPort: 1}]}]}
  - {/spec/initContainers: [{name: d, image: i, restartPolicy: OnFailure, livenessProbe: {exec: {command: [a]}}}]}
  - {/spec/initContainers: [{name: d, image: i, restartPolicy: ""}]}
  - {/spec/initContainers: [{name: d, image: i}, {name: d, image: i}, {image: i}, {image: i}]}
  - {/spec/containers/0/restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}
  - {/spec/containers/0/resources: {claims: [{name: a}, {name: a}, {name: a, request: b}, {name: b}]}, /spec/resourceClaims: [{name: a, resourceClaimName: a}]}
  - {/spec/containers/0/resources: {claims: [{name: a, request: b}, {name: a, request: b}, {name: a, request: c}, {name: a}]}, /spec/resourceClaims: [{name: a, resourceClaimName: a}]}
  - {/spec/containers/0/resources: {requests: {hugepages-2Mi: 2Mi, cpu: 1}}}
  - {/spec/containers/0/resources: {limits: {hugepages-2Mi: 3Mi, hugepages-0: 1, hugepages-1m: 1, memory: 1}}}
  - {/spec/containers/0/resources: {limits: {a.io/b: 1500m, a.kubernetes.io/b: 1500m, attachable-volumes-a: 1, requests.cpu: 1}}}
  - {/spec/containers/0/env: [{name: a, valueFrom: {fieldRef: {fieldPath: "metadata.labels['']"}}}, {name: b, valueFrom: {fieldRef: {fieldPath: "metadata.labels[a]"}}}, {name: c, valueFrom: {fieldRef: {fieldPath: status.phase}}}]}
  - {/spec/containers/0/env: [{name: a, value: a, valueFrom: {secretKeyRef: {name: a, key: ..}, configMapKeyRef: {key: a}}}]}
  - {/spec/containers/0/env: [{name: a, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1000m}}}, {name: b, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024}}}, {name: c, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1000}}}]}
  - {/spec/containers/0/envFrom: [{configMapRef: {name: a}, secretRef: {name: a}}, {}]}
  - {/spec/volumes: [{name: a}], /spec/containers/0/volumeMounts: [{name: a, mountPath: /a, subPath: /a}, {name: a, mountPath: /a/, subPathExpr: a/../b}, {name: a, mountPath: b, subPath: a, subPathExpr: a}]}
  - {/spec/volumes: [{name: a}], /spec/containers/0/volumeMounts: [{name: a, mountPath: /a, mountPropagation: Bidirectional}], /spec/containers/0/securityContext: {privileged: true}}
  - {/spec/volumes: [{name: a}], /spec/containers/0/volumeMounts: [{name: a, mountPath: /a, recursiveReadOnly: IfPossible, mountPropagation: HostToContainer}]}
  - {/spec/volumes: [{name: a}], /spec/containers/0/volumeDevices: [{name: a, devicePath: /a}, {name: a, devicePath: /a}], /spec/containers/0/volumeMounts: [{name: a, mountPath: /a}]}
  - {/spec/volumes: [{name: a, hostPath: {path: a/..}}, {name: b, hostPath: {path: a..b}}, {name: c, hostPath: {path: 'c:\..\a'}}, {name: d, gitRepo: {repository: a, directory: .}}]}
  - {/spec/volumes: [{name: a, emptyDir: {medium: HugePages-2Mi, sizeLimit: 100u}}, {name: b, emptyDir: {medium: a}}]}
  - {/spec/volumes: [{name: a, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: spec.nodeName}}, {path: b, fieldRef: {fieldPath: "metadata.labels['a']"}}, {path: c, resourceFieldRef: {resource: a}}]}}]}
  - {/spec/volumes: [{name: a, projected: {sources: [{serviceAccountToken: {path: ../a, expirationSeconds: 4294967297}}, {secret: {name: a}, configMap: {name: a}}]}}]}
  - {/spec/volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOncePod, ReadWriteOnce], resources: {requests: {storage: 1}}, dataSourceRef: {kind: K, apiGroup: a, name: a, namespace: a}}}}}]}
  - {/spec/volumes: [{name: "a*63", ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}}}], /metadata/name: "a*200"}
  - {/spec/volumes: [{name: a, csi: {driver: A.io, nodePublishSecretRef: {name: A}}}, {name: b, iscsi: {targetPortal: "a*64", iqn: "iqn.2001-04.a:b", initiatorName: "iqn.2001-04.a:b"}}]}
  - {/spec/volumes: [{name: a, iscsi: {targetPortal: a, iqn: "iqn.2001-04.a"}}, {name: b, iscsi: {targetPortal: a, iqn: naa.0123456789abcdef}}, {name: c, iscsi: {targetPortal: a, iqn: naa.0123456789abcdef0123456789abcdef}}]}
  - {/spec/volumes: [{name: a, emptyDir: {}, secret: {secretName: a}, configMap: {name: a}, downwardAPI: {}, projected: {}, csi: {driver: a}, ephemeral: {}, nfs: {}, persistentVolumeClaim: {}}]}
  - {/spec/securityContext: {sysctls: [{name: a.b}, {name: a/b}, {name: a.b}, {name: "a*254"}, {name: "net.*"}]}}
  - {/spec/securityContext: {sysctls: [{name: kernel/shmmax}, {name: kernel.msgmax}, {name: kernel.sem}, {name: kernel.domainname}, {name: net}, {name: fs/mqueue/a}]}, /spec/hostIPC: true, /spec/hostNetwork: true}
  - {/spec/securityContext: {seLinuxChangePolicy: MountOption, runAsUser: 0, runAsNonRoot: true}}
  - {/spec/securityContext: {appArmorProfile: {type: Localhost, localhostProfile: " a"}, seccompProfile: {type: Localhost, localhostProfile: ""}}}
  - {/spec/containers/0/securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [SYS_ADMIN]}}}
  - {/spec/hostPID: true, /spec/shareProcessNamespace: true}
  - {/spec/setHostnameAsFQDN: true, /spec/hostname: "a*63", /spec/subdomain: "a*63", /spec/hostnameOverride: "A_"}
  - {/spec/dnsPolicy: None, /spec/dnsConfig: {searches: [a]}}
  - {/spec/dnsConfig: {searches: [.., "", a.., _, -a, a._b.c]}}
  - {/spec/affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}, {matchExpressions: [{key: a, operator: Gt, values: [a]}, {key: a, operator: Lt, values: ["-1"]}]}]}}}}
  - {/spec/affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k, labelSelector: {}, matchLabelKeys: [a, a], mismatchLabelKeys: [a]}]}}, /metadata/labels: {a: b}}
  - {/spec/affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k, labelSelector: {matchLabels: {a: b}}, mismatchLabelKeys: [a]}]}}, /metadata/labels: {a: b}}
  - {/spec/topologySpreadConstraints: {repeat: 3, of: {maxSkew: 1, topologyKey: "a b", whenUnsatisfiable: DoNotSchedule, labelSelector: {}}}}
  - {/spec/tolerations: [{effect: NoExecute, operator: Exists, tolerationSeconds: -1}, {key: node.kubernetes.io/not-ready, operator: Exists}]}
  - {/spec/preemptionPolicy: Never}
  - {/spec/runtimeClassName: absent}
  - {/metadata/annotations: {controller.kubernetes.io/pod-deletion-cost: ""}}
  - {/metadata/annotations: {controller.kubernetes.io/pod-deletion-cost: "2147483648"}}
  - {/metadata/annotations: {container.seccomp.security.alpha.kubernetes.io/c: localhost/a}, /spec/containers/0/securityContext: {seccompProfile: {type: Localhost, localhostProfile: b}}}
  update:
  - {/spec/activeDeadlineSeconds: 0}
  - {/spec/activeDeadlineSeconds: 9, /spec/containers/0/image: j}
  - {/spec/containers/0/image: ""}
  - {/spec/containers/1: {name: d, image: i}}
  - {/spec/ephemeralContainers: [{name: e, image: i}]}
  - {/spec/schedulingGates: [{name: a}]}
  - {/spec/nodeName: a}
  - {/spec/serviceAccountName: null, /spec/serviceAccount: null, /spec/priority: null, /spec/preemptionPolicy: null}
  - {/spec/tolerations: null}
  - {/metadata/annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined, controller.kubernetes.io/pod-deletion-cost: a}}
Pod/gated:
  update:
  - {/spec/affinity: null}
  - {/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {}}]}
  - {/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/1: {}}
  - {/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/0/values: [b, c]}
  - {/spec/schedulingGates: null, /spec/nodeName: a}
Pod/spread:
  update: [{/metadata/labels: {a: z}}, {/metadata/labels: {a: z}, /spec/containers/0/image: j}]
Pod/sidecar:
  status again:
  - {/status/containerStatuses/1/state: {running: {}}}
  - {/status/containerStatuses/1: null}
  - {/status/phase: a, /status/conditions: [{type: "a b"}, {type: ""}, {type: DisruptionTarget}, {type: a, status: b}, {type: a}]}
  - {/status/containerStatuses/0/name: absent, /status/resize: a}
  - {/status/hostIP: a, /status/podIP: a}
  - {/status/hostIPs: [{ip: "1::1"}, {ip: 1.1.1.1}], /status/hostIP: "1::1"}
  - {/status/resourceClaimStatuses: [{name: a}]}
  resize:
  - {/spec/containers/0/resources: {limits: {cpu: 1, memory: 512Mi}}}
  - {/spec/containers/0/resources: {limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1}}}
  - {/spec/containers/0/resources: {}}
  - {/spec/containers/0/resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}
  - {/spec/containers/0/image: j}
  - {/spec/containers/0/name: e, /spec/containers/1/name: c}
  - {/spec/containers/1: null}
  - {/spec/initContainers/1/resources: {limits: {cpu: 2, memory: 1Gi}}}
  - {/spec/initContainers/0/restartPolicy: null}
Pod/debugged:
  ephemeralcontainers:
  - {/spec/ephemeralContainers/0/restartPolicy: Always}
  - {/spec/ephemeralContainers/0/securityContext: {privileged: true, windowsOptions: {hostProcess: true}}}
  - {/spec/ephemeralContainers/0/ports: [], /spec/ephemeralContainers/0/resources: {limits: {}}, /spec/ephemeralContainers/0/resizePolicy: []}
  - {/spec/ephemeralContainers/0/lifecycle: {}, /spec/ephemeralContainers/0/env: [{name: a}, {name: a}]}
  - {/spec/containers/0/image: j}
Deployment/rich:
  create:
  - {/spec/strategy/rollingUpdate: {maxSurge: 0%, maxUnavailable: 0%}}
  - {/spec/strategy/rollingUpdate: {maxSurge: "0", maxUnavailable: "1"}}
  - {/spec/strategy/rollingUpdate: {maxSurge: -1%, maxUnavailable: 1.5%}}
  - {/spec/selector: {matchExpressions: [{key: c, operator: DoesNotExist}]}, /spec/template/metadata: null}
  - {/spec/progressDeadlineSeconds: 1}
  - {/metadata/annotations: {deprecated.deployment.rollback.to: "-1"}}
  status: [{/status/updatedReplicas: 3, /status/readyReplicas: 0}]
StatefulSet/rich:
  create:
  - {/spec/volumeClaimTemplates/1: {metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}}
  - {/spec/volumeClaimTemplates/0/metadata: {name: "a.b", labels: {"a b": c}}}
  - {/spec/volumeClaimTemplates/0/kind: K, /spec/volumeClaimTemplates/0/apiVersion: a, /spec/volumeClaimTemplates/0/status: {phase: Bound}}
  - {/spec/template/spec/containers/0/volumeDevices: [{name: v, devicePath: /v}]}
  - {/spec/updateStrategy: {type: RollingUpdate}}
  - {/spec/updateStrategy: {rollingUpdate: {maxUnavailable: 0}}}
  update:
  - {/spec/volumeClaimTemplates/0/spec/resources/requests/storage: 1024Mi}
  - {/spec/volumeClaimTemplates/0/apiVersion: null, /spec/volumeClaimTemplates/0/kind: null, /spec/volumeClaimTemplates/0/status: null}
  - {/spec/template/spec/containers/0/volumeMounts: [{name: w, mountPath: /w}]}
Job/minimal:
  create:
  - {/spec/manualSelector: true}
  - {/spec/manualSelector: true, /spec/selector: {}}
  - {/spec/selector: {matchExpressions: [{key: a, operator: DoesNotExist}]}}
  - {/spec/template/metadata/labels: {batch.kubernetes.io/controller-uid: a}}
  - {/spec/completionMode: Indexed}
  - {/spec/completionMode: Indexed, /spec/parallelism: 2}
  - {/spec/completionMode: Indexed, /spec/completions: 2, /metadata/name: a.b}
  - {/spec/completionMode: Indexed, /spec/completions: 2, /spec/backoffLimitPerIndex: 1, /spec/template/spec/restartPolicy: OnFailure}
  - {/spec/podFailurePolicy: {}}
  - {/spec/podFailurePolicy: {}, /spec/podReplacementPolicy: TerminatingOrFailed}
  - {/spec/podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: NotIn, values: [0]}, onPodConditions: []}]}}
  - {/spec/podFailurePolicy: {rules: [{action: Count, onExitCodes: {operator: In, values: {repeat: 256, of: 1}}}]}}
  - {/spec/managedBy: kubernetes.io/job-controller}
  update: [{/spec/suspend: true, /spec/template/spec/nodeSelector: {a: b}}, {/spec/manualSelector: true}, {/spec/parallelism: 5}, {/spec/podReplacementPolicy: Failed}]
  status again:
  - {/status/conditions: [{type: Suspended, status: "True"}], /status/startTime: null}
  - {/status/completedIndexes: "0", /status/failedIndexes: ""}
  - {/status: {conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}], startTime: "2020-01-01T00:00:00Z", completionTime: "2019-01-01T00:00:00Z"}}
Job/indexed:
  create: [{/spec/successPolicy/rules: [{succeededIndexes: ""}, {succeededCount: 0}, {succeededIndexes: "0,0"}, {succeededIndexes: "0-1,1"}, {succeededIndexes: " 1"}, {succeededIndexes: "a", succeededCount: 1}]}]
  status: [{/status/completedIndexes: "0-3"}, {/status/completedIndexes: "5", /status/failedIndexes: "4-3"}, {/status/conditions: [{type: Complete, status: "True"}]}]
PodDisruptionBudget/rich:
  create: [{/spec/maxUnavailable: 1}, {/spec/selector: {}}, {/spec/minAvailable: "1"}, {/spec/selector: {matchLabels: {pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match: a}}},
    {/spec/selector: {matchExpressions: [{key: pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match, operator: Exists}]}}]
HorizontalPodAutoscaler/rich:
  create:
  - {/spec/metrics/0/resource/target: {type: Value, value: 1}}
  - {/spec/metrics/0/resource/target: {type: AverageValue, averageUtilization: 1}}
  - {/spec/metrics/2/object/target: {type: Value, value: 1, averageValue: 1}}
  - {/spec/metrics/3/pods/metric/selector: {matchExpressions: [{key: "a b", operator: a}]}}
  - {/spec/behavior/scaleUp: {policies: []}}
  - {/spec/behavior: {}}
  - {/spec/behavior/scaleDown/stabilizationWindowSeconds: 3601, /spec/behavior/scaleDown/policies/0/periodSeconds: 1801}
HorizontalPodAutoscaler/old:
  create:
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/metrics: a, autoscaling.alpha.kubernetes.io/behavior: a}}
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/metrics: '[{"type":"Resource","resource":{"name":"cpu","targetAverageUtilization":9}}]'}}
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/scale-up-tolerance: "1", autoscaling.alpha.kubernetes.io/scale-down-tolerance: a}}
Service/internal:
  create:
  - {/spec/type: ExternalName, /spec/externalName: a, /spec/clusterIP: null, /spec/ports/0/nodePort: 30060}
  - {/spec/type: ExternalName, /spec/externalName: a}
  - {/spec/type: NodePort, /spec/clusterIP: None}
  - {/spec/type: LoadBalancer, /spec/clusterIP: None}
  - {/spec/type: NodePort, /spec/externalTrafficPolicy: Local, /spec/healthCheckNodePort: 30061}
  - {/spec/type: NodePort, /spec/ports: [{name: a, port: 1, nodePort: 30062}, {name: b, port: 2, nodePort: 30062}]}
  - {/spec/type: NodePort, /spec/ports: [{name: a, port: 1, nodePort: 30062}, {name: b, port: 2, protocol: UDP, nodePort: 30062}]}
  - {/spec/type: NodePort, /spec/ports: [{name: a, port: 1, nodePort: 30062}, {name: b, port: 1, protocol: UDP, nodePort: 30063}]}
  - {/spec/clusterIP: null, /spec/clusterIPs: [10.96.0.20]}
  - {/spec/clusterIPs: [10.96.0.25]}
  - {/spec/clusterIP: 10.111.255.255}
  - {/spec/clusterIP: None, /spec/ports/0/targetPort: 81}
  - {/spec/sessionAffinityConfig/clientIP/timeoutSeconds: 86400}
  - {/spec/ports/0/appProtocol: kubernetes.io/h2c, /spec/ports/0/name: "a*16"}
  update:
  - {/spec/type: NodePort, /spec/ports/0/nodePort: 30064}
  - {/spec/externalIPs: null, /spec/externalTrafficPolicy: Local}
  - {/spec/clusterIP: "", /spec/clusterIPs: [10.96.0.20]}
  - {/spec/ipFamilyPolicy: PreferDualStack}
Service/balancer:
  update:
  - {/spec/type: NodePort}
  - {/spec/type: NodePort, /spec/healthCheckNodePort: 30065, /spec/loadBalancerSourceRanges: null}
  - {/spec/type: ClusterIP, /spec/loadBalancerSourceRanges: null}
  - {/spec/type: ClusterIP, /spec/loadBalancerSourceRanges: null, /spec/externalTrafficPolicy: Cluster, /spec/allocateLoadBalancerNodePorts: false}
  - {/spec/ports/0/nodePort: 30010}
Endpoints/rich:
  create: [{/subsets/0/ports: [{name: a, port: 1}, {name: a, port: 1}]}, {/subsets/0/addresses/0/ip: 255.255.255.255}, {/subsets/0/addresses/0/ip: "fe80::1%a"}]
EndpointSlice/rich:
  create: [{/ports: {repeat: 101, of: {name: "a#"}}}, {/endpoints/0/addresses: [1.1.1.1, 1.1.1.1]}, {/endpoints/0/deprecatedTopology: {repeat: 17, key: "a#", of: a}}]
Ingress/rich:
  create:
  - {/spec/rules/0/host: "*"}
  - {/spec/rules/0/host: "a.b:80", /spec/tls/0/hosts: ["", "*.a"]}
  - {/spec/rules/0/http/paths/0: {pathType: ImplementationSpecific, path: "/a//(", backend: {resource: {kind: K, name: a}}}}
  - {/spec/rules/0/http/paths/0/backend/service/port: {name: a, number: 1}}
  update: [{/spec/rules/0/http/paths/0/backend/service/name: 1a}, {/spec/tls/0/secretName: "A_"}]
NetworkPolicy/rich:
  create: [{/spec/policyTypes: [Ingress, Ingress]}, {/spec/ingress/0/from/0/ipBlock: {cidr: 0.0.0.0/0, except: ["::/1"]}}, {/spec/egress/0/ports: [{endPort: 1}, {port: "1"}, {}]}]
Namespace/minimal:
  create: [{/metadata/labels: {pod-security.kubernetes.io/enforce: a}}, {/metadata/labels: {pod-security.kubernetes.io/a: b}}, {/metadata/name: kube-a}]
  update: [{/metadata/labels: null}, {/metadata/labels: {kubernetes.io/metadata.name: b}}, {/spec/finalizers: []}]
Node/rich:
  create: [{/spec/taints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}, {key: a, value: b, effect: NoExecute}]}]
  update: [{/spec/podCIDRs: [10.0.0.0/24]}, {/spec/podCIDR: null, /spec/podCIDRs: ["fd00::/64", 10.0.0.0/24]}]
  status: [{/status/capacity: {hugepages-2Mi: 2Mi, hugepages-1Gi: 1Gi, "a b": 1, cpu: 100u}}, {/metadata/annotations: {scheduler.alpha.kubernetes.io/taints: a}}]
Secret/minimal:
  create:
  - {/data: {a: YQ==}, /stringData: {a: b, "a b": c}}
  - {/type: kubernetes.io/tls, /stringData: {tls.crt: "", tls.key: ""}}
  - {/type: kubernetes.io/dockerconfigjson, /stringData: {.dockerconfigjson: "null"}}
  - {/type: kubernetes.io/dockerconfigjson, /stringData: {.dockerconfigjson: ""}}
  update: [{/immutable: true, /stringData: {a: b}}, {/type: null}]
Secret/tls:
  update: [{/stringData: {tls.key: x}}, {/stringData: {tls.key: z}}]
LimitRange/rich:
  create:
  - {/spec/limits: [{type: Container, min: {cpu: 1}}, {type: Pod, maxLimitRequestRatio: {cpu: 500m}}, {type: PersistentVolumeClaim, default: {storage: 1}, max: {cpu: 1, storage: 1}}]}
  - {/spec/limits: [{type: Container, min: {cpu: 1m}, max: {cpu: 3m}, maxLimitRequestRatio: {cpu: 3}}]}
  - {/spec/limits: [{type: Container, min: {memory: -1}, max: {memory: 8Ei}, maxLimitRequestRatio: {memory: 2}}]}
ResourceQuota/minimal:
  create:
  - {/spec: {hard: {requests.ephemeral-storage: 1, limits.hugepages-2Mi: 1, a.storageclass.storage.k8s.io/requests.storage: 100m, count/a.b: 1}}}
  - {/spec: {hard: {requests.a.io/b: 1, requests.hugepages-2Mi: 1}, scopes: [PriorityClass]}}
  - {/spec: {hard: {cpu: 1}, scopes: [BestEffort, BestEffort]}}
  - {/spec: {hard: {services: 1}, scopes: [CrossNamespacePodAffinity]}}
  - {/spec: {hard: {pods: 1}, scopes: [BestEffort], scopeSelector: {matchExpressions: [{scopeName: NotBestEffort, operator: Exists}]}}}
  - {/spec: {hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: In, values: [a]}]}}}
PersistentVolumeClaim/pending:
  create:
  - {/spec/dataSource: {kind: PersistentVolumeClaim, name: b}}
  - {/spec/dataSource: {kind: PersistentVolumeClaim, name: b, apiGroup: ""}, /spec/dataSourceRef: {kind: PersistentVolumeClaim, name: b}}
  - {/spec/dataSourceRef: {kind: K, name: a}}
  - {/spec/resources: {requests: {storage: 2Gi, cpu: -1}, limits: {storage: 1Gi}}}
  - {/spec/volumeAttributesClassName: "", /spec/storageClassName: ""}
  - {/metadata/annotations: {volume.beta.kubernetes.io/storage-class: a}, /spec/storageClassName: b}
  update:
  - {/spec/volumeName: a, /spec/storageClassName: a}
  - {/spec/storageClassName: a, /metadata/annotations: {volume.beta.kubernetes.io/storage-class: a}}
  - {/spec/resources/requests/storage: 2048Mi}
  - {/spec/dataSource: null}
PersistentVolumeClaim/bound:
  update: [{/spec/resources/limits/storage: 4Gi}, {/spec/volumeAttributesClassName: z}, {/spec/dataSourceRef: null}, {/spec/resources/requests/cpu: 1}]
PersistentVolume/local:
  update: [{/spec/nodeAffinity/required/nodeSelectorTerms/0/matchExpressions/0/values: [a, b]}, {/spec/capacity/storage: 2Gi, /spec/accessModes: [ReadWriteMany]}]
CSINode/rich:
  update: [{/spec/drivers/1: {name: b.io, nodeID: a}}, {/spec/drivers/1: {name: A.io, nodeID: a}}]
CSIDriver/minimal:
  create: [{/metadata/name: A.io}, {/metadata/name: "a*64"}]
VolumeAttachment/inline:
  create: [{/spec/source/inlineVolumeSpec/volumeAttributesClassName: ""}, {/spec/source/inlineVolumeSpec/volumeAttributesClassName: "A_"}]
RoleBinding/rich:
  create: [{/subjects: [{kind: User, name: a, namespace: "A_"}, {kind: ServiceAccount, name: a}, {kind: Group, name: "a/%"}]}, {/roleRef/name: a/b}]
ClusterRole/rich:
  create: [{/rules: [{verbs: ["*"], nonResourceURLs: [a, ""], apiGroups: []}]}, {/aggregationRule/clusterRoleSelectors: [{}]}]
CertificateSigningRequest/rich:
  create: [{/spec/signerName: kubernetes.io/kubelet-serving}, {/spec/signerName: kubernetes.io/a}, {/spec/signerName: a.io/}, {/spec/expirationSeconds: 599}]
  approval: [{/status/conditions: [{type: Failed, status: "True"}, {type: Denied, status: "True"}]}, {/status/conditions: [{type: Approved}]}]
Lease/rich:
  update: [{/spec/strategy: "a b", /spec/preferredHolder: b}]
ValidatingWebhookConfiguration/rich:
  create:
  - {/webhooks/0/clientConfig/url: "https://"}
  - {/webhooks/0/clientConfig/url: "https://a/%"}
  - {/webhooks/0/admissionReviewVersions: [v2, v1beta1]}
  - {/webhooks/0/rules/0/resources: [a/b/c, /, a/, /b, "*/status", "*"]}
  - {/webhooks/0/matchConditions/0/expression: "namespaceObject.metadata.name == 'a' && request.userInfo.username == 'a'"}
  - {/webhooks/0/matchConditions/0/expression: "request.absent"}
  - {/webhooks/0/matchConditions/0/expression: object.a}
  - {/webhooks/0/matchConditions/0/expression: "format.dns1123Label().validate('a').hasValue() && ip('1.1.1.1').family() == 4 && url('/a').getHost() == '' && sets.contains([1], [1])"}
  - {/webhooks/0/matchConditions/0/expression: "[1, 'a'].size() == 2"}
  - {/webhooks/0/matchConditions/0/expression: "'a'.matches('(') && duration('a') > duration('1s')"}
  - {/webhooks/0/matchConditions/0/expression: "jsonpatch.escapeKey('a') == 'a'"}
  - {/webhooks/0/matchConditions/0/expression: "[1].includes(1)"}
  - {/webhooks/0/matchConditions/0/expression: "lists.range(2).reverse().distinct().flatten().size() == 2"}
ValidatingAdmissionPolicy/rich:
  create:
  - {/spec/validations/0/expression: object.a}
  - {/spec/validations/0/messageExpression: object.a}
  - {/spec/variables: [{name: v, expression: "1"}]}
  - {/spec/variables: [{name: v, expression: "true"}, {name: v, expression: "true"}]}
  - {/spec/variables: [{name: v, expression: "authorizer.path('a').check('a').allowed()"}]}
  - {/spec/auditAnnotations/0/valueExpression: "authorizer.path('a').check('a').reason()"}
  - {/spec/auditAnnotations/0/valueExpression: "true ? 'a' : null"}
  - {/spec/auditAnnotations/0/key: a/b}
  - {/spec/paramKind: null, /spec/matchConditions/0/expression: params.a}
  - {/spec/paramKind/apiVersion: a/b/c}
  - {/spec/paramKind/apiVersion: a/}
  - {/spec/validations/0/message: "a\n"}
PriorityLevelConfiguration/minimal:
  create: [{/spec: {type: Exempt}}, {/spec/limited/limitResponse: {type: Queue, queuing: {}}}, {/spec/limited/limitResponse: {type: Queue, queuing: {queues: 1}}}, {/spec/limited/nominalConcurrencyShares: 0}]
FlowSchema/rich:
  create: [{/spec/rules/0/resourceRules/0: {verbs: [get], apiGroups: [""], resources: [""], clusterScope: true, namespaces: [""]}}, {/spec/rules/0/nonResourceRules/0/nonResourceURLs: ["*"]},
    {/spec/rules/0/nonResourceRules/0/nonResourceURLs: ["/*"]}, {/spec/rules/0/subjects/0/serviceAccount: {name: "*", namespace: "*"}}]
APIService/v1.local.io:
  create: [{/spec/insecureSkipTLSVerify: true, /spec/caBundle: YQ==}, {/spec/groupPriorityMinimum: 20001, /spec/versionPriority: 1001}]
ResourceClaim/rich:
  create:
  - {/spec/devices/requests/0/exactly/allocationMode: All, /spec/devices/requests/0/exactly/count: null}
  - {/spec/devices/requests/0/exactly/count: 33}
  - {/spec/devices/constraints/0/requests: [b, b/c, b/d, a/c]}
  - {/spec/devices/constraints/0/matchAttribute: "a.io/a*33"}
  - {/spec/devices/requests/0/exactly/selectors/0/cel/expression: device.driver}
  - {/spec/devices/requests/0/exactly/selectors/0/cel/expression: "device.attributes['a'].b"}
  - {/spec/devices/requests/0/exactly/selectors/0/cel/expression: "cel.bind(a, device.attributes['a'], a.b.isGreaterThan(semver('1.0.0')))"}
  - {/spec/devices/requests/0/exactly/selectors/0/cel/expression: "device.attributes.all(a, device.attributes.all(b, device.attributes.all(c, device.attributes.all(d, a == d))))"}
  - {/spec/devices/requests/0/exactly/selectors/0/cel/expression: "device.attributes['a'].b.includes(1)"}
  status:
  - {/status/allocation/devices/results: {repeat: 33, of: {request: a, driver: a.io, pool: p, device: d}}}
  - {/status/allocation/devices/results/0/request: b}
  - {/status/allocation/devices/results/0/tolerations: [{operator: a}]}
  - {/status/devices/0/conditions: {repeat: 9, of: {type: "a#", status: "True", reason: R, lastTransitionTime: "2020-01-01T00:00:00Z"}}}
  - {/status/devices/0/networkData/ips: [01.1.1.1/8, "1:0::1/64", 1.1.1.0/24]}
  - {/status/devices/0/data: {a: "a*10241"}}
ResourceSlice/rich:
  create:
  - {/spec/devices/0/attributes: {a: {version: v1.0.0}, b: {version: "1.0"}, c: {version: 1.0.0-01}, d: {version: 1.0.0-a+b}, a.io/a: {int: 1, bool: true}}}
  - {/spec/devices/0/attributes: {e: {int: 1}, a.io/e: {int: 1}, A.IO/f: {int: 1}}}
  - {/spec/pool/name: "a/*127"}
Gizmo/rich:
  create:
  - {/spec/replicas: 1.0, /spec/even: 1e2, /spec/ratio: 1}
  - {/spec/replicas: 1.5}
  - {/spec/ratio: 0.25}
  - {/spec/ratio: 1e300}
  - {/spec/even: 3, /spec/port: 0}
  - {/spec/tags: [a, b, c, d], /spec/limits: {a: a, b: b, c: c}}
  - {/spec/ports: [{port: 1}, {port: 1, protocol: TCP}]}
  - {/spec/source: {git: a, url: a}}
  - {/spec/embedded: {apiVersion: a/b/c, kind: "a b", metadata: {name: a/b, unknown: 1}}}
  - {/spec/embedded/metadata/ownerReferences: [{}]}
  - {/spec/unknown: 1, /spec/free/known/unknown: 1, /unknown: 1, /metadata/unknown: 1}
  - {/spec: {color: red, note: null, replicas: null, paused: null, tags: [null], limits: {a: null}}}
  - {/spec/formats: {time: "1999-01-01T00:00:00Z", wait: 2 days, ip: 01.2.3.4, cidr: 01.0.0.0/8, host: a_b, uri: a, bytes: YQ}}
  - {/metadata/name: xa}
  - {/metadata/name: "a*21"}
  - {/metadata/name: null, /metadata/generateName: "a*18"}
  update: [{/spec/most: 8}, {/spec/ports/0/weight: 0}, {/spec/ports: [{port: 2, weight: -1}]}, {/spec/id: cd, /spec/color: blue}]
  status: [{/status/replicas: 1000}, {/spec/color: blue}, {/status/conditions: [{type: A, status: a}, {type: A, status: b}]}]
