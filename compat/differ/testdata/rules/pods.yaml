Pod/minimal:
  create:
  - {/spec/containers/0/image: " i"}
  - {/spec/containers/0/image: "i:latest"}
  - {/spec/containers/0/image: "a.io:1/i@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
  - {/spec/containers/0/image: "I"}
  - {/spec/containers/0/image: "Host/i"}
  - {/spec/containers/0/restartPolicy: Always}
  - {/spec/containers/0/restartPolicy: Never}
  - {/spec/initContainers: [{name: d, image: i, restartPolicy: Never}]}
  - {/spec/initContainers: [{name: d, image: i, restartPolicy: x}]}
  - {/spec/initContainers: [{name: c, image: i}]}
  - {/spec/initContainers: [{name: d, image: i, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}
  - {/spec/initContainers: [{name: d, image: i, lifecycle: {}, livenessProbe: {}}]}
  - {/spec/initContainers: [{name: d, image: i, ports: [{containerPort: 1, hostPort: 2}]}], /spec/hostNetwork: true}
  - {/spec/initContainers: [{name: d, image: i, ports: [{containerPort: 1, hostPort: 1}]}], /spec/containers/0/ports: [{containerPort: 1, hostPort: 1}]}
  - {/spec/containers/0/ports: [{containerPort: 1, name: a}], /spec/containers/1: {name: d, image: i, ports: [{containerPort: 1, name: a}]}}
  - {/spec/containers/0/ports: [{containerPort: 1, hostPort: 1, hostIP: 1.1.1.1}, {containerPort: 1, hostPort: 1}, {containerPort: 1, hostIP: 1.1.1.1}]}
  - {/spec/containers/0/ports: [{containerPort: 1, name: "1"}, {containerPort: 2, name: a--b}]}
  - {/spec/containers/0/resources: {limits: {hugepages-2Mi: 2Mi}}}
  - {/spec/containers/0/resources: {limits: {hugepages-2Mi: 2Mi, hugepages-1Gi: 1Gi, cpu: 1}}}
  - {/spec/containers/0/resources: {limits: {hugepages-x: 2Mi, memory: 100m}}}
  - {/spec/containers/0/resources: {requests: {a.io/b: 1, kubernetes.io/a: 1, requests.a.io/b: 1, storage: 1, pods: 1}}}
  - {/spec/containers/0/resources: {limits: {cpu: 1, memory: 1Gi}}}
  - {/spec/containers/0/resources: {limits: {cpu: 1, memory: 1Gi}}, /spec/resources: {}}
  - {/spec/containers/0/resources: {limits: {cpu: 1, memory: 1Gi}}, /spec/resources: {limits: {hugepages-2Mi: 2Mi}}}
  - {/spec/containers/0/resources: {limits: {cpu: 1, memory: 1Gi}}, /spec/resources: {requests: {cpu: 2}}}
  - {/spec/resources: {limits: {cpu: 1, memory: 1Gi}}}
  - {/spec/resources: {limits: {cpu: 1}}, /spec/initContainers: [{name: d, image: i, resources: {limits: {cpu: 2}, requests: {cpu: 1}}}]}
  - {/spec/resources: {limits: {ephemeral-storage: 1}, claims: [{name: a}]}}
  - {/spec/overhead: {cpu: 1}}
  - {/spec/priority: 0}
  - {/spec/priorityClassName: system-node-critical}
  - {/spec/terminationGracePeriodSeconds: 1, /spec/containers/0/lifecycle: {preStop: {sleep: {seconds: 2}}}}
  - {/spec/containers/0/env: [{name: "a=b"}, {name: "1 é"}, {name: a}, {name: a}]}
  - {/spec/containers/0/env: [{name: a, valueFrom: {fileKeyRef: {volumeName: a, path: a, key: a}}}]}
  - {/spec/containers/0/env: [{name: a, valueFrom: {fieldRef: {fieldPath: spec.host}}}]}
  - {/spec/containers/0/env: [{name: a, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}, {name: b, valueFrom: {fieldRef: {fieldPath: "spec.nodeName['a']"}}}]}
  - {/spec/containers/0/env: [{name: a, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['A/B']"}}}, {name: b, valueFrom: {fieldRef: {fieldPath: status.hostIPs}}}]}
  - {/spec/containers/0/env: [{name: a, valueFrom: {resourceFieldRef: {resource: limits.hugepages-2Mi, divisor: 2}}}, {name: b, valueFrom: {resourceFieldRef: {resource: requests.ephemeral-storage, divisor: 1m}}}]}
  - {/spec/containers/0/envFrom: [{prefix: "a=", configMapRef: {name: a-}}]}
  - {/spec/containers/0/securityContext: {privileged: true, allowPrivilegeEscalation: false, capabilities: {add: [CAP_SYS_ADMIN]}}}
  - {/spec/containers/0/securityContext: {procMount: Unmasked}}
  - {/spec/hostUsers: false, /spec/hostNetwork: true, /spec/hostPID: true, /spec/hostIPC: true}
  - {/spec/hostUsers: false, /spec/volumes: [{name: a, persistentVolumeClaim: {claimName: a}}], /spec/containers/0/volumeDevices: [{name: a, devicePath: /a}]}
  - {/spec/hostNetwork: true, /spec/hostIPC: true, /spec/securityContext: {sysctls: [{name: net/a, value: a}, {name: kernel.shmmax, value: a}, {name: kernel.shm_next_id, value: a}, {name: kernel.msg_next_id, value: a}, {name: fs.mqueue.a, value: a}]}}
  - {/spec/dnsConfig: {nameservers: [1.1.1.1, 01.1.1.2, "::ffff:1.1.1.3", "1::A"]}}
  - {/spec/dnsConfig: {nameservers: [01.1.1.2, "::ffff:1.1.1.3", "1::A"], searches: [., a_b., _a.b]}}
  - {/spec/dnsConfig: {searches: {repeat: 33, of: "a#"}}}
  - {/spec/dnsConfig: {searches: {repeat: 30, of: "a.*40"}}}
  - {/spec/hostAliases: [{ip: 01.1.1.1}, {ip: 01.1.1.1}], /spec/imagePullSecrets: [{name: a}, {name: a}, {name: " a"}]}
  - {/spec/nodeSelector: {beta.kubernetes.io/os: a, node-role.kubernetes.io/master: ""}}
  - {/spec/nodeName: a, /spec/schedulingGates: [{name: a}]}
  - {/spec/tolerations: [{operator: Exists}]}
  - {/spec/tolerations: [{key: a, operator: Gt, value: "1"}]}
  - {/spec/volumes: [{name: a, image: {reference: a}}], /spec/containers/0/volumeMounts: [{name: a, mountPath: /a}]}
  - {/spec/volumes: [{name: a, projected: {sources: [{clusterTrustBundle: {name: a, path: a}}]}}]}
  - {/spec/volumes: [{name: a, projected: {sources: [{serviceAccountToken: {path: a}}, {secret: {name: a, items: [{key: a, path: a}]}}]}}]}
  - {/spec/volumes: [{name: a, configMap: {name: a, items: [{key: a, path: a}, {key: b, path: a/b}, {key: c, path: a/}, {key: d, path: ..a}]}}]}
  - {/spec/volumes: [{name: a, configMap: {name: a, items: [{key: a, path: a}, {key: b, path: a/b}, {key: c, path: a/}]}}]}
  - {/spec/volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100m}}}}}}, {name: b, persistentVolumeClaim: {claimName: minimal-a}}]}
  - {/spec/volumes: [{name: a}], /spec/containers/0/volumeMounts: [{name: a, mountPath: "a:b", mountPropagation: Bidirectional}, {name: a, mountPath: "a:b"}]}
  - {/metadata/annotations: {kubernetes.io/config.mirror: a}}
  - {/metadata/annotations: {kubernetes.io/config.mirror: a}, /spec/nodeName: a}
  - {/metadata/annotations: {kubernetes.io/config.mirror: a}, /spec/nodeName: a, /spec/resourceClaims: [{name: a, resourceClaimName: a}]}
  - {/metadata/annotations: {kubernetes.io/config.mirror: a}, /spec/nodeName: a, /spec/volumes: [{name: a, configMap: {name: a}}]}
  - {/metadata/annotations: {controller.kubernetes.io/pod-deletion-cost: "+1"}}
  - {/metadata/annotations: {controller.kubernetes.io/pod-deletion-cost: "-01"}}
  - {/metadata/annotations: {scheduler.alpha.kubernetes.io/tolerations: '[{"key":"a b"}]'}}
  - {/metadata/annotations: {scheduler.alpha.kubernetes.io/critical-pod: "", seccomp.security.alpha.kubernetes.io/pod: docker/default, security.alpha.kubernetes.io/sysctls: a}}
  - {/metadata/annotations: {seccomp.security.alpha.kubernetes.io/pod: localhost/../a, container.seccomp.security.alpha.kubernetes.io/c: a}}
  - {/metadata/annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}, /spec/securityContext: {seccompProfile: {type: RuntimeDefault}}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: localhost/a}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}, /spec/securityContext: {appArmorProfile: {type: RuntimeDefault}}}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/d: a}}
  - {/metadata/annotations: {a: "a*262145"}}
  - {/status: {phase: Running, podIP: 1.1.1.1}}
  update:
  - {/spec/terminationGracePeriodSeconds: -1}
  - {/spec/containers/0/image: "j "}
  - {/spec/tolerations/2: {key: a, operator: Exists}}
  - {/spec/tolerations/0/tolerationSeconds: 1}
  - {/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}}
  - {/metadata/annotations: {kubernetes.io/config.mirror: a}}
Pod/running:
  status again:
  - {/status/initContainerStatuses/0/state: {running: {}}}
  - {/status/qosClass: null, /status/observedGeneration: null}
  - {/status/podIP: 2.2.2.2}
  - {/status/podIP: null, /status/podIPs: [{ip: 01.1.1.1}]}
  - {/status/podIPs: [{ip: 1.1.1.1}, {ip: 1.1.1.2}]}
  - {/status/hostIPs: [{ip: 1.1.1.1}, {ip: 1.1.1.1}]}
  - {/status/hostIP: null}
  - {/spec/nodeName: a}
  resize:
  - {/spec/containers/0/resources/limits: {cpu: 1, memory: 1Gi}}
  - {/spec/containers/0/resources/limits/memory: 1500Mi}
  - {/spec/containers/0/resources/limits/ephemeral-storage: 1}
  - {/spec/initContainers/0/resources: {requests: {cpu: 1}}}
  - {/spec/initContainers/0/resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}
  - {/spec/initContainers: null}
  - {/spec/resources: {limits: {cpu: 9}}}
  - {/spec/activeDeadlineSeconds: 1, /status/phase: Failed}
Pod/debugged:
  ephemeralcontainers again:
  - {/spec/ephemeralContainers/0/image: j}
  - {/spec/ephemeralContainers: null}
  - {/spec/ephemeralContainers/1: {name: c, image: i, targetContainerName: e}}
  - {/spec/ephemeralContainers/1: {name: f, image: " i", volumeMounts: [{name: a, mountPath: /a, subPath: a}]}}
Pod/gated:
  update:
  - {/spec/schedulingGates: null, /spec/nodeSelector/c: d}
  - {/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions/1: {key: b, operator: Exists}}
  - {/spec/affinity/podAffinity: {}}
Pod/spread:
  create:
  - {/spec/topologySpreadConstraints/0/labelSelector: {matchLabels: {a: b}}}
  - {/spec/topologySpreadConstraints/0/matchLabelKeys: [x]}
  - {/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/matchLabelKeys: [x, c]}
  - {/spec/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution/0/labelSelector: {matchLabels: {a: b}}}
Pod/windows:
  create:
  - {/spec/hostPID: true, /spec/hostIPC: true, /spec/hostUsers: true, /spec/shareProcessNamespace: false, /spec/resources: {}}
  - {/spec/containers/0/securityContext/windowsOptions/runAsUserName: 'a\b\c'}
  - {/spec/containers/0/securityContext/windowsOptions/runAsUserName: '.a\. '}
  - {/spec/containers/0/securityContext/windowsOptions/gmsaCredentialSpec: "a*65537"}
PodTemplate/probes:
  create:
  - {/template/spec/topologySpreadConstraints: [{maxSkew: 1, topologyKey: k, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [a], labelSelector: {matchLabels: {a: z}}}]}
  - {/template/spec/affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k, matchLabelKeys: [a], labelSelector: {matchLabels: {a: z}}}]}}}
  - {/template/spec/containers/0/image: " i"}
  - {/template/spec/hostNetwork: true, /template/spec/containers/0/ports: [{containerPort: 1}, {containerPort: 2, hostPort: 3}]}
  - {/template/spec/serviceAccount: a, /template/spec/serviceAccountName: b}
  - {/template/spec/terminationGracePeriodSeconds: -1, /template/spec/containers/0/lifecycle: null}
  - {/template/metadata/annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}}
  - {/template/spec/resources: {limits: {cpu: 1}}}
  - {/template/spec/initContainers/0/restartPolicy: null}
