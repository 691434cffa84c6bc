Deployment/rich:
  create:
  - {/spec/strategy: {type: Recreate}}
  - {/spec/strategy/rollingUpdate: {maxSurge: 200%, maxUnavailable: 0}}
  - {/spec/template/spec/activeDeadlineSeconds: 1, /spec/template/spec/restartPolicy: Never}
  - {/metadata/annotations: {deprecated.deployment.rollback.to: "1"}}
  - {/metadata/annotations: {deprecated.deployment.rollback.to: a}}
  status again: [{/status/collisionCount: 0}, {/status/collisionCount: null}]
DaemonSet/rich:
  create:
  - {/spec/updateStrategy: {type: OnDelete, rollingUpdate: {}}}
  - {/spec/updateStrategy/rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}
  - {/spec/template/spec/activeDeadlineSeconds: 1, /spec/template/spec/restartPolicy: Never}
  - {/spec/template/spec/volumes: [{name: a, gcePersistentDisk: {pdName: a}}]}
  - {/metadata/annotations: {deprecated.daemonset.template.generation: "5"}}
  status again: [{/status/collisionCount: 0}]
StatefulSet/rich:
  create:
  - {/spec/template/spec/containers/0/volumeMounts: [{name: v, mountPath: /v}, {name: w, mountPath: /w}]}
  - {/spec/template/spec/volumes: [{name: v, hostPath: {}}, {name: w, hostPath: {}}]}
  - {/spec/template/spec/activeDeadlineSeconds: 1, /spec/template/spec/restartPolicy: Never}
  - {/spec/template/spec/hostname: A_}
  - {/spec/volumeClaimTemplates/0/spec/dataSourceRef: {kind: K, apiGroup: a, name: a, namespace: a}}
  - {/spec/volumeClaimTemplates/0/spec/dataSource: {kind: K, name: a}}
  status again: [{/status/collisionCount: 0}]
ReplicationController/rich:
  create: [{/spec/template/spec/activeDeadlineSeconds: 1, /spec/template/spec/restartPolicy: Never}]
  update: [{/spec/selector: {c: d}, /spec/template/metadata/labels: {c: d}}]
ControllerRevision/rich:
  create: [{/data: []}, {/data: 1}]
Job/indexed:
  create:
  - {/spec/completions: 100001, /spec/parallelism: 10001, /spec/maxFailedIndexes: 10001}
  - {/spec/completions: 100001, /spec/maxFailedIndexes: null}
  - {/spec/completions: 100001, /spec/parallelism: 10001, /spec/maxFailedIndexes: null, /spec/backoffLimitPerIndex: null, /spec/podFailurePolicy: null}
  - {/spec/successPolicy/rules: [{succeededIndexes: "1-1"}, {succeededIndexes: "2,1"}, {succeededIndexes: "1-2-3"}, {succeededIndexes: "5"}, {succeededIndexes: "+1"}]}
  - {/spec/successPolicy/rules: {repeat: 21, of: {succeededCount: 1}}}
  - {/spec/podFailurePolicy/rules: {repeat: 21, of: {action: Count, onPodConditions: [{type: a}]}}}
  - {/spec/podFailurePolicy/rules/0/onExitCodes/values: [2, 1, 1]}
  - {/spec/template/spec/restartPolicy: OnFailure, /spec/podFailurePolicy: null}
  - {/metadata/name: "a*62"}
  update: [{/spec/completions: 6, /spec/parallelism: 6}, {/spec/completions: 2}]
  status again:
  - {/status/conditions: null}
  - {/status/completionTime: null}
  - {/status/completionTime: "2020-01-03T00:00:00Z"}
  - {/status/startTime: "2020-01-01T01:00:00Z"}
  - {/status/succeeded: 1, /status/failed: 0}
  - {/status/failedIndexes: "1"}
Job/minimal:
  create:
  - {/spec/template/metadata/labels: {job-name: a}}
  - {/spec/template/metadata/labels: {a: b}}
  - {/spec/selector: {matchLabels: {a: b}}}
  - {/spec/parallelism: 2}
  - {/spec/template/spec/activeDeadlineSeconds: 1}
  status:
  - {/status: {conditions: [{type: Failed, status: "True"}]}}
  - {/status: {conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}], startTime: "2020-01-01T00:00:00Z"}}
  - {/status: {conditions: [{type: Complete, status: "True"}, {type: Failed, status: "True"}, {type: FailureTarget, status: "True"}, {type: SuccessCriteriaMet, status: "True"}]}}
  - {/status: {conditions: [{type: SuccessCriteriaMet, status: "True"}]}}
  - {/status: {conditions: [{type: Complete, status: "True"}], active: 1, terminating: 1, ready: 2, uncountedTerminatedPods: {failed: [a]}}}
  status again: [{/status/startTime: null}, {/status/startTime: "2021-01-01T00:00:00Z"}]
Job/suspended:
  update:
  - {/spec/template/spec/tolerations: [{operator: Exists}], /spec/template/spec/schedulingGates: [{name: a}], /spec/suspend: false}
  - {/spec/template/spec/affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}}
  - {/spec/template/spec/affinity: {podAffinity: {}}}
CronJob/rich:
  create:
  - {/spec/schedule: "TZ=UTC * * * * *"}
  - {/spec/schedule: "CRON_TZ=UTC * * * * *", /spec/timeZone: null}
  - {/spec/schedule: "@every 1h"}
  - {/spec/schedule: "* * * * * *"}
  - {/spec/schedule: "*/0 1-3,5 ? JAN mon"}
  - {/spec/timeZone: Local}
  - {/spec/timeZone: Etc/GMT+1}
  - {/spec/jobTemplate/spec/completionMode: Indexed, /spec/jobTemplate/spec/completions: 2}
  - {/spec/jobTemplate/spec/podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: a}]}]}}
PodDisruptionBudget/rich:
  create: [{/spec/selector: {matchExpressions: [{key: a, operator: In, values: ["a b"]}]}}]
HorizontalPodAutoscaler/rich:
  create:
  - {/spec/minReplicas: 0}
  - {/spec/scaleTargetRef: {kind: ReplicationController, name: a}}
  - {/spec/scaleTargetRef: {apiVersion: v1, kind: Deployment, name: a}}
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/metrics: "[]"}}
HorizontalPodAutoscaler/old:
  create:
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/metrics: '[{"type":"Object","object":{"target":{"kind":"K","name":"a"},"metricName":"m","averageValue":"1"}}]'}}
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/metrics: '[{"type":"External","external":{"metricName":"m"}},{"type":"Resource","resource":{"name":"a"}}]'}}
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/conditions: '[{"type":"A"}]'}}
  - {/metadata/annotations: {autoscaling.alpha.kubernetes.io/behavior: '{"ScaleUp":{}}'}}
