apiVersion: v1
kind: Pod
metadata: {name: minimal}
spec: {containers: [{name: c, image: i}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host, labels: {a: b}, annotations: {a: b}}
from: {"1.35": {/spec/hostnameOverride: null}}
spec:
  containers:
  - {name: c, image: "i:1", command: [a], args: [b], workingDir: /a, stdin: true, stdinOnce: true, tty: true, imagePullPolicy: Never,
     terminationMessagePath: /a, terminationMessagePolicy: File, ports: [{name: http, containerPort: 80, hostPort: 80, protocol: TCP, hostIP: 1.2.3.4}]}
  restartPolicy: OnFailure
  activeDeadlineSeconds: 5
  terminationGracePeriodSeconds: 5
  hostNetwork: true
  hostPID: true
  hostIPC: true
  shareProcessNamespace: false
  hostname: h
  subdomain: s
  setHostnameAsFQDN: true
  hostnameOverride: x
  nodeName: n1
  nodeSelector: {a: b}
  readinessGates: [{conditionType: a}]
  os: {name: linux}
  imagePullSecrets: [{name: a}]
  schedulerName: a
  enableServiceLinks: false
  automountServiceAccountToken: false
  serviceAccount: default
  dnsPolicy: None
  dnsConfig: {nameservers: [1.1.1.1], searches: [a], options: [{name: a, value: b}]}
  hostAliases: [{ip: 1.1.1.1, hostnames: [a]}]
---
apiVersion: v1
kind: Pod
metadata: {name: running}
from: {"1.36": {/status/extendedResourceClaimStatus/requestMappings/0/resourceName: cpu, /status/containerStatuses/0/allocatedResourcesStatus/0/resources/0/message: m}}
spec:
  containers:
  - {name: c, image: i, resources: {limits: {cpu: "2", memory: 2Gi}, requests: {cpu: "1", memory: 1Gi}}, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}
  initContainers: [{name: d, image: i}]
  resourceClaims: [{name: r, resourceClaimTemplateName: x}]
status:
  phase: Running
  reason: a
  message: a
  startTime: "2020-01-01T00:00:00Z"
  podIP: 1.1.1.1
  podIPs: [{ip: 1.1.1.1}, {ip: "1::1"}]
  hostIP: 1.1.1.1
  hostIPs: [{ip: 1.1.1.1}]
  qosClass: Burstable
  nominatedNodeName: a
  resize: InProgress
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", observedGeneration: 1, reason: a, message: a, lastProbeTime: "2020-01-01T00:00:00Z", lastTransitionTime: "2020-01-01T00:00:00Z"}]
  resourceClaimStatuses: [{name: r, resourceClaimName: a}]
  extendedResourceClaimStatus: {resourceClaimName: a, requestMappings: [{containerName: c, requestName: a, resourceName: a.io/b}]}
  initContainerStatuses: [{name: d, state: {terminated: {exitCode: 0}}}]
  ephemeralContainerStatuses: []
  containerStatuses:
  - name: c
    image: i
    imageID: i
    containerID: a
    ready: true
    started: true
    restartCount: 1
    state: {running: {startedAt: "2020-01-01T00:00:00Z"}}
    lastState: {waiting: {reason: a, message: a}, terminated: {exitCode: 1, signal: 1, reason: a, message: a, containerID: a, startedAt: "2020-01-01T00:00:00Z", finishedAt: "2020-01-01T00:00:00Z"}}
    user: {linux: {uid: 1, gid: 1, supplementalGroups: [1]}}
    stopSignal: SIGTERM
    allocatedResources: {cpu: "1"}
    resources: {requests: {cpu: "1"}}
    allocatedResourcesStatus: [{name: cpu, resources: [{resourceID: a, health: Healthy}]}]
    volumeMounts: [{name: a, mountPath: /a, readOnly: true, recursiveReadOnly: Disabled}]
through:
  resize:
    spec:
      containers:
      - {name: c, image: i, resources: {limits: {cpu: "3", memory: 2Gi}, requests: {cpu: "1", memory: 1Gi}}, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}
---
apiVersion: v1
kind: Pod
metadata: {name: debugged}
spec: {containers: [{name: c, image: i}], volumes: [{name: a, emptyDir: {}}]}
through:
  ephemeralcontainers:
    spec:
      ephemeralContainers:
      - {name: e, image: i, targetContainerName: c, command: [a], args: [a], workingDir: /a, stdin: true, stdinOnce: true, tty: true, imagePullPolicy: Never,
         terminationMessagePath: /a, terminationMessagePolicy: File, env: [{name: a}], envFrom: [], volumeDevices: [], securityContext: {runAsUser: 1}, volumeMounts: [{name: a, mountPath: /a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: resources}
spec:
  containers:
  - {name: c, image: i, resources: {limits: {cpu: "1", a.io/b: "1", hugepages-2Mi: 2Mi}, requests: {cpu: 500m, a.io/b: "1", memory: 1Mi}, claims: [{name: r, request: q}]}}
  resourceClaims: [{name: r, resourceClaimName: x}]
  resources: {limits: {cpu: "2"}, requests: {memory: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: gated, labels: {a: b, c: d}}
spec:
  containers: [{name: c, image: i}]
  schedulingGates: [{name: a}]
  nodeSelector: {a: b}
  tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 1}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [b]}], matchFields: [{key: metadata.name, operator: In, values: [b]}]}]
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Gt, values: ["1"]}]}}]
---
apiVersion: v1
kind: Pod
metadata: {name: spread, labels: {a: b, c: d}}
spec:
  containers: [{name: c, image: i}]
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: k, namespaces: [a], namespaceSelector: {matchLabels: {a: b}}, labelSelector: {matchExpressions: [{key: x, operator: In, values: [b]}]}, matchLabelKeys: [a], mismatchLabelKeys: [c]}
      preferredDuringSchedulingIgnoredDuringExecution: []
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: []
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: k}}]
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: k, whenUnsatisfiable: DoNotSchedule, minDomains: 1, nodeTaintsPolicy: Honor, nodeAffinityPolicy: Honor, matchLabelKeys: [a], labelSelector: {matchLabels: {x: z}}}
---
apiVersion: v1
kind: Pod
metadata: {name: linux}
spec:
  hostUsers: false
  securityContext: {runAsUser: 1, runAsGroup: 1, runAsNonRoot: true, fsGroup: 1, supplementalGroups: [1], supplementalGroupsPolicy: Merge, fsGroupChangePolicy: Always,
    seLinuxChangePolicy: Recursive, seLinuxOptions: {user: a, role: a, type: a, level: a}, sysctls: [{name: net.a, value: b}],
    seccompProfile: {type: Localhost, localhostProfile: a}, appArmorProfile: {type: Localhost, localhostProfile: a}}
  containers:
  - name: c
    image: i
    securityContext: {procMount: Unmasked, privileged: false, allowPrivilegeEscalation: false, capabilities: {add: [A], drop: [ALL]}, readOnlyRootFilesystem: true,
      runAsUser: 1, runAsGroup: 1, runAsNonRoot: true, seLinuxOptions: {}, seccompProfile: {type: RuntimeDefault}, appArmorProfile: {type: Unconfined}}
---
apiVersion: v1
kind: Pod
metadata: {name: windows}
spec:
  os: {name: windows}
  hostNetwork: true
  securityContext: {windowsOptions: {hostProcess: true}}
  containers: [{name: c, image: i, securityContext: {windowsOptions: {runAsUserName: 'a\b', gmsaCredentialSpec: a, gmsaCredentialSpecName: a, hostProcess: true}}}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: environment}
from: {"1.35": {/template/spec/containers/0/env/5/valueFrom/secretKeyRef: null, /template/spec/volumes: [{name: a, emptyDir: {}}]}}
template:
  metadata: {labels: {a: b}, annotations: {a: b}}
  spec:
    overhead: {cpu: "1"}
    serviceAccountName: a
    runtimeClassName: a
    priorityClassName: a
    priority: 1
    preemptionPolicy: Never
    containers:
    - name: c
      image: i
      env:
      - {name: A, value: b}
      - {name: B, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['a']"}}}
      - {name: C, valueFrom: {resourceFieldRef: {containerName: c, resource: limits.cpu, divisor: 1m}}}
      - {name: D, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}
      - {name: E, valueFrom: {configMapKeyRef: {name: s, key: k, optional: true}}}
      - {name: F, valueFrom: {fileKeyRef: {volumeName: a, path: a, key: k, optional: true}, secretKeyRef: {name: s, key: k}}}
      envFrom: [{prefix: p, configMapRef: {name: c, optional: true}}, {secretRef: {name: c, optional: true}}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: probes}
from: {"1.35": {/template/spec/initContainers/0/restartPolicyRules: null}}
template:
  spec:
    containers:
    - name: c
      image: i
      livenessProbe: {httpGet: {host: a, path: /a, port: 80, scheme: HTTP, httpHeaders: [{name: a, value: b}]}, successThreshold: 1, terminationGracePeriodSeconds: 3}
      readinessProbe: {grpc: {port: 80, service: a}, periodSeconds: 3, initialDelaySeconds: 1, timeoutSeconds: 1, failureThreshold: 1}
      startupProbe: {exec: {command: [a]}}
      lifecycle: {preStop: {sleep: {seconds: 3}}, postStart: {exec: {command: [a]}}, stopSignal: SIGTERM}
    initContainers:
    - {name: d, image: i, restartPolicy: Always, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}], startupProbe: {tcpSocket: {host: a, port: http}},
       lifecycle: {preStop: {httpGet: {port: 1}}, postStart: {tcpSocket: {port: 1}}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: mounts}
from: {"1.35": {/template/spec/volumes/4/emptyDir: null}}
template:
  spec:
    containers:
    - name: c
      image: i
      volumeMounts: [{name: a, mountPath: /a, subPath: s, readOnly: true, recursiveReadOnly: Enabled, mountPropagation: None}, {name: h, mountPath: /h, subPathExpr: a}]
      volumeDevices: [{name: b, devicePath: /b}]
    volumes:
    - {name: a, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
    - {name: b, persistentVolumeClaim: {claimName: c, readOnly: true}}
    - {name: h, hostPath: {path: /a, type: File}}
    - {name: c, csi: {driver: d, fsType: a, readOnly: true, volumeAttributes: {a: b}, nodePublishSecretRef: {name: s}}}
    - {name: i, image: {reference: a, pullPolicy: Always}, emptyDir: {}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: files}
from: {"1.35": {/template/spec/volumes/0/projected/sources/5/podCertificate/userAnnotations: {a.io/b: c}}, "1.37": {/template/spec/volumes/0/projected/sources/4/clusterTrustBundle/name: null}}
template:
  spec:
    containers: [{name: c, image: i}]
    volumes:
    - name: a
      projected:
        defaultMode: 1
        sources:
        - secret: {name: s, optional: true, items: [{key: k, path: p, mode: 1}]}
        - configMap: {name: s, optional: true, items: [{key: k, path: q}]}
        - serviceAccountToken: {audience: a, path: t, expirationSeconds: 600}
        - downwardAPI: {items: [{path: d, resourceFieldRef: {containerName: c, resource: limits.memory, divisor: 1Mi}}]}
        - clusterTrustBundle: {name: a, signerName: a.io/b, labelSelector: {}, optional: true, path: b}
        - podCertificate: {signerName: a.io/b, keyType: ED25519, maxExpirationSeconds: 3600, credentialBundlePath: c, keyPath: k, certificateChainPath: l}
    - {name: b, configMap: {name: c, defaultMode: 1, optional: true, items: [{key: k, path: p}]}}
    - {name: c, secret: {secretName: c, defaultMode: 1, optional: true, items: [{key: k, path: p}]}}
    - {name: d, downwardAPI: {defaultMode: 1, items: [{path: a, mode: 1, fieldRef: {fieldPath: metadata.name}}]}}
    serviceAccountName: a
---
apiVersion: v1
kind: PodTemplate
metadata: {name: ephemeral}
template:
  spec:
    containers: [{name: c, image: i}]
    volumes:
    - name: a
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {a: b}}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: a, volumeMode: Block, dataSource: {kind: K, name: n1, apiGroup: g}, dataSourceRef: {kind: K, name: n1, apiGroup: g}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: network-drivers}
template:
  spec:
    containers: [{name: c, image: i}]
    volumes:
    - {name: a, iscsi: {targetPortal: a, iqn: "iqn.2001-04.a:b", lun: 1, initiatorName: "iqn.2001-04.a:b", iscsiInterface: a, fsType: a, readOnly: true, portals: [a], chapAuthDiscovery: true, chapAuthSession: true, secretRef: {name: a}}}
    - {name: b, fc: {targetWWNs: [a], lun: 1, fsType: a, readOnly: true, wwids: []}}
    - {name: c, nfs: {server: s, path: /p, readOnly: true}}
    - {name: d, rbd: {monitors: [a], image: a, fsType: a, pool: a, user: a, keyring: a, secretRef: {name: a}, readOnly: true}}
    - {name: e, cephfs: {monitors: [a], path: a, user: a, secretFile: a, secretRef: {name: a}, readOnly: true}}
    - {name: f, glusterfs: {endpoints: a, path: a, readOnly: true}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: cloud-drivers}
template:
  spec:
    containers: [{name: c, image: i}]
    volumes:
    - {name: a, azureDisk: {diskName: a, diskURI: "https://a", kind: Shared, cachingMode: None, fsType: a, readOnly: true}}
    - {name: b, azureFile: {secretName: a, shareName: a, readOnly: true}}
    - {name: c, gcePersistentDisk: {pdName: a, partition: 1, fsType: a, readOnly: true}}
    - {name: d, awsElasticBlockStore: {volumeID: a, partition: 1, fsType: a, readOnly: true}}
    - {name: e, cinder: {volumeID: a, fsType: a, readOnly: true, secretRef: {name: a}}}
    - {name: f, vsphereVolume: {volumePath: a, fsType: a, storagePolicyName: a, storagePolicyID: a}}
    - {name: g, photonPersistentDisk: {pdID: a, fsType: a}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: other-drivers}
template:
  spec:
    containers: [{name: c, image: i}]
    volumes:
    - {name: a, gitRepo: {repository: a, directory: a, revision: a}}
    - {name: b, quobyte: {registry: "a:1", volume: a, tenant: a, user: a, group: a, readOnly: true}}
    - {name: c, storageos: {volumeName: a, volumeNamespace: a, fsType: a, readOnly: true, secretRef: {name: a}}}
    - {name: d, flexVolume: {driver: a, fsType: a, secretRef: {name: a}, readOnly: true, options: {a: b}}}
    - {name: e, flocker: {datasetName: a, datasetUUID: ""}}
    - {name: f, portworxVolume: {volumeID: a, fsType: a, readOnly: true}}
    - {name: g, scaleIO: {gateway: a, system: a, secretRef: {name: a}, sslEnabled: true, protectionDomain: a, storagePool: a, storageMode: a, volumeName: a, fsType: a, readOnly: true}}
---
apiVersion: v1
kind: Pod
metadata: {name: sidecar, finalizers: [a.io/b]}
from: {"1.36": {/spec/nodeName: null}} # A resize would need the Node.
spec:
  nodeName: n1
  restartPolicy: Never
  readinessGates: [{conditionType: a}]
  initContainers:
  - {name: s, image: i, restartPolicy: Always, resources: {limits: {cpu: "1", memory: 1Gi}}, readinessProbe: {tcpSocket: {port: 1}}}
  - {name: d, image: i, resources: {limits: {cpu: "1", memory: 1Gi}}}
  containers:
  - {name: c, image: i, resources: {limits: {cpu: "1", memory: 1Gi}}}
  - {name: e, image: i, resources: {limits: {cpu: "1", memory: 1Gi}}}
status:
  phase: Running
  conditions: [{type: Initialized, status: "True"}, {type: a, status: "True"}]
  initContainerStatuses: [{name: s, started: true, ready: true, restartCount: 2, state: {running: {}}}, {name: d, state: {terminated: {exitCode: 0}}}]
  containerStatuses: [{name: c, ready: true, state: {running: {}}, resources: {}}, {name: e, state: {terminated: {exitCode: 0, reason: Completed}}}]
through:
  resize:
    spec:
      initContainers:
      - {name: s, image: i, restartPolicy: Always, resources: {limits: {cpu: "2", memory: 1Gi}}}
      - {name: d, image: i, resources: {limits: {cpu: "1", memory: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: restarting}
since: "1.35"
from: {"1.36": {/spec/initContainers/1: {name: s, image: i, restartPolicy: Always, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}}}
spec:
  restartPolicy: Never
  hostnameOverride: a.b
  nodeName: n1
  initContainers: [{name: d, image: i, restartPolicy: OnFailure, restartPolicyRules: [{action: Restart, exitCodes: {operator: NotIn, values: [1]}}]}]
  containers:
  - {name: c, image: i, restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}], volumeMounts: [{name: i, mountPath: /i, subPath: a}]}
  - {name: e, image: i}
  volumes: [{name: i, image: {reference: a}}]
status:
  initContainerStatuses: [{name: d, state: {terminated: {exitCode: 0}}}]
  containerStatuses: [{name: c, state: {terminated: {exitCode: 42, reason: Completed}}}, {name: e, state: {terminated: {exitCode: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: sized}
since: "1.35"
from: {"1.36": {/through: {resize: {spec: {resources: {limits: {cpu: "4", memory: 2Gi}, requests: {cpu: "2", memory: 1Gi}}}}}}}
spec:
  resources: {limits: {cpu: "3", memory: 2Gi}, requests: {cpu: "2", memory: 1Gi}}
  initContainers: [{name: d, image: i, resources: {requests: {cpu: "1"}}}]
  containers: [{name: c, image: i, resources: {requests: {cpu: "1"}}}]
status: {allocatedResources: {cpu: "2"}, resources: {requests: {cpu: "2"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: alpha}
since: "1.36"
from:
  "1.37":
    /spec/evictionResponders: [{name: a.io/b, priority: 2000}]
    /spec/containers/0/volumeMounts: [{name: a, mountPath: /a, bindMountOptions: [noexec]}]
    /spec/containers/0/livenessProbe: {httpGet: {port: 1, protocol: HTTP2}}
    /spec/containers/0/startupProbe: {grpc: {port: 1, mode: TLS}}
    /spec/volumes:
    - {name: a, emptyDir: {mode: 1}}
    - {name: b, secret: {secretName: a, defaultUser: 1, items: [{key: a, path: a, user: 1}]}}
    - {name: c, configMap: {name: a, defaultUser: 1}}
    - {name: d, downwardAPI: {defaultUser: 1, items: [{path: a, user: 1, fieldRef: {fieldPath: metadata.name}}]}}
    - name: e
      projected:
        defaultUser: 1
        sources:
        - serviceAccountToken: {path: a, user: 1}
        - clusterTrustBundle: {name: a, path: b, user: 1}
        - podCertificate: {signerName: a.io/b, keyType: ED25519, keyPath: c, user: 1}
    /status/volumeHealth: []
spec: {containers: [{name: c, image: i}], schedulingGroup: {podGroupName: a}}
status:
  nodeAllocatableResourceClaimStatuses: []
  containerStatuses: [{name: c, volumeMounts: [{name: a, mountPath: /a, volumeStatus: {image: {imageRef: a}}}]}]
