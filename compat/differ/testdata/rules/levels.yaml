# Rules that differ between the API levels.
Pod/minimal:
  create:
  - {/spec/hostnameOverride: a, /spec/hostNetwork: true, /spec/setHostnameAsFQDN: true}
  - {/spec/initContainers: [{name: d, image: i, restartPolicy: Always, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]}
  - {/spec/initContainers: [{name: d, image: i, restartPolicyRules: [{action: x}]}]}
  - {/spec/containers/0/restartPolicy: Never, /spec/containers/0/restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: {repeat: 256, of: 1}}}]}
  - {/spec/containers/0/restartPolicy: Never, /spec/containers/0/restartPolicyRules: {repeat: 21, of: {action: Restart, exitCodes: {operator: In}}}}
  - {/spec/containers/0/env: [{name: a, valueFrom: {fileKeyRef: {volumeName: a, path: a, key: a}}}], /spec/volumes: [{name: a, hostPath: {path: /a}}]}
  - {/spec/containers/0/resources: {limits: {cpu: 1, memory: 1Gi}}, /spec/resources: {requests: {memory: 2Gi}}}
  - {/spec/containers/0/resources: {requests: {cpu: 1}}, /spec/resources: {requests: {memory: 2Gi}}}
  - {/spec/securityContext: {seLinuxChangePolicy: MountOption}}
  - {/spec/tolerations: [{key: a, operator: Gt, value: "1"}]}
  - {/spec/hostAliases: [{ip: 01.1.1.1, hostnames: [a]}], /spec/dnsConfig: {nameservers: ["::ffff:1.1.1.1"]}}
  - {/spec/volumes: [{name: a, image: {reference: "a:1"}}, {name: b, image: {}}]}
  - {/spec/volumes: [{name: a, projected: {sources: [{clusterTrustBundle: {name: "a.io:b:c", path: a}}, {podCertificate: {signerName: a.io/b, keyType: ED25519, keyPath: a/b}}]}}]}
  - {/spec/volumes: [{name: a, projected: {sources: [{clusterTrustBundle: {name: "a:B_", path: a, labelSelector: {}}}, {clusterTrustBundle: {name: "", path: a}}]}}]}
  - {/spec/volumes: [{name: a, projected: {sources: [{podCertificate: {signerName: kubernetes.io/a, keyType: ED25519, maxExpirationSeconds: 90000, userAnnotations: {a: b}}}]}}]}
Pod/restarting:
  status:
  - {/status/nominatedNodeName: a}
  status again:
  - {/status/containerStatuses/0/state: {running: {}}}
  - {/status/containerStatuses/1/state: {running: {}}}
  - {/status/initContainerStatuses/0/state: {running: {}}}
  - {/status/containerStatuses: [{name: e, state: {running: {}}}]}
Pod/running:
  status:
  - {/status/containerStatuses/0/allocatedResourcesStatus/0/name: "claim:a/a"}
  - {/status/containerStatuses/0/user/linux/uid: 3000000000}
  - {/status/podIP: 01.1.1.1, /status/podIPs: null}
  - {/status/ephemeralContainerStatuses: [{name: e, allocatedResourcesStatus: [{name: a}]}]}
  status again:
  - {/status/resourceClaimStatuses: null, /status/extendedResourceClaimStatus: null}
  resize:
  - {/spec/initContainers/0/resources: {requests: {cpu: 1}}}
  - {/spec/initContainers/0/resources: {requests: {ephemeral-storage: 1}}}
  - {/spec/initContainers/0/resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}
  - {/spec/resources: {requests: {cpu: 2}}}
  - {/spec/resources: {}}
Pod/sized:
  update:
  - {/spec/resources: null}
  resize:
  - {/spec/resources/limits/hugepages-2Mi: 2Mi}
  - {/spec/resources/requests: {cpu: 4, memory: 2Gi}}
Node/minimal:
  create:
  - {/status: {declaredFeatures: [A, A/b, B]}}
  - {/status: {declaredFeatures: [B, A, A, a, A/1, A*254]}}
  - {/spec/podCIDR: 10.0.0.1/24}
CSIDriver/minimal:
  create:
  - {/spec/serviceAccountTokenInSecrets: true}
ResourceQuota/minimal:
  create:
  - {/spec: {hard: {cpu: 2, limits.cpu: 1, requests.memory: 2, limits.memory: 1, requests.ephemeral-storage: 1, limits.ephemeral-storage: 1}}}
ResourceSlice/rich:
  create:
  - {/spec/sharedCounters: [{name: a, counters: {a: {value: "1"}}}]}
  - {/spec/devices: {repeat: 65, of: {name: a#, taints: [{key: a, effect: None}]}}}
  - {/spec/devices/0/taints: {repeat: 17, of: {key: a#, effect: None}}}
  - {/spec/devices/0/bindingFailureConditions: [a]}
  - {/spec/devices/0/bindingConditions: {repeat: 5, of: c#}}
  - {/spec/devices/0/consumesCounters: {repeat: 3, of: {counterSet: a#, counters: {a: {value: "1"}}}}}
  - {/spec/devices/0/consumesCounters/0/counters: {repeat: 33, key: a#, of: {value: "1"}}}
  - {/spec/devices/0/capacity/e/requestPolicy: {default: 200m, validValues: [200m, 100m, 300m]}}
  - {/spec/devices/0/capacity/e/requestPolicy: {default: 200m, validValues: [100m, 200m]}}
  - {/spec/devices/0/capacity/e/requestPolicy: {default: 300m, validRange: {min: 100m, max: 900m, step: 200m}}}
  - {/spec/devices/0/capacity/e/requestPolicy: {default: 200m, validRange: {min: 100m, step: 200m}}}
ResourceSlice/counters:
  create:
  - {/spec/sharedCounters: {repeat: 9, of: {name: a#, counters: {a: {value: "1"}}}}}
ResourceClaim/rich:
  create:
  - {/spec/devices/constraints/0/matchAttribute: a.io/b/c}
  - {/spec/devices/requests/0/exactly/selectors/0/cel/expression: device.allowMultipleAllocations}
  - {/spec/devices/requests/0/exactly/tolerations: {repeat: 17, of: {key: a#, effect: None}}}
StorageVersionMigration/rich:
  status again:
  - {/status/conditions: []}
  - {/status/resourceVersion: "2"}
  - {/status/conditions/1: {type: Failed, status: "True", reason: R, lastTransitionTime: "2020-01-01T00:00:00Z"}}
PodCertificateRequest/denied:
  create:
  - {/spec/signerName: kubernetes.io/a}
  status:
  - {/status/conditions/0/type: Issued}
  - {/status/conditions/0/type: Failed, /status/certificateChain: a}
  status again:
  - {/status/conditions/0/type: Failed}
MutatingAdmissionPolicy/rich:
  create:
  - {/metadata/name: a.static.k8s.io}
  - {/spec/matchConstraints/resourceRules/0/operations: [DELETE]}
  - {/spec/mutations/0/jsonPatch/expression: "1"}
ValidatingWebhookConfiguration/rich:
  create:
  - {/metadata/name: a.static.k8s.io}
  - {/webhooks/0/rules/0/apiGroups: [authentication.k8s.io], /webhooks/0/rules/0/resources: [tokenreviews]}
  update:
  - {/webhooks/0/rules/0/apiGroups: [authentication.k8s.io], /webhooks/0/rules/0/resources: [tokenreviews]}
Job/suspended:
  update:
  - {/spec/template/spec/containers/0/resources: {requests: {cpu: 1}}}
  - {/spec/template/spec/containers/0/resources: {requests: {cpu: 1}}, /spec/template/spec/containers/0/name: other}
Service/minimal:
  create:
  - {/spec/externalIPs: [01.1.1.1]}
  - {/spec/type: LoadBalancer, /spec/loadBalancerSourceRanges: [1.1.1.1/8]}
Job/resumed:
  status again:
  - {/status/startTime: "2021-01-01T00:00:00Z"}
  - {/status/startTime: "2021-01-01T00:00:00Z", /status/conditions/0/status: "False"}
