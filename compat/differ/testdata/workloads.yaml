apiVersion: apps/v1
kind: Deployment
metadata: {name: rich}
spec:
  replicas: 1
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
  minReadySeconds: 1
  revisionHistoryLimit: 1
  progressDeadlineSeconds: 9
  paused: true
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}
status: {observedGeneration: 1, replicas: 2, readyReplicas: 2, availableReplicas: 1, unavailableReplicas: 1, updatedReplicas: 1, collisionCount: 1, terminatingReplicas: 1,
  conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", lastUpdateTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: minimal}
spec:
  selector: {matchExpressions: [{key: a, operator: In, values: [b]}]}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: rich}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
  minReadySeconds: 1
  revisionHistoryLimit: 1
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}
status: {observedGeneration: 1, numberReady: 1, collisionCount: 1, currentNumberScheduled: 1, desiredNumberScheduled: 1, numberMisscheduled: 1,
  updatedNumberScheduled: 1, numberAvailable: 1, numberUnavailable: 1, conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: minimal}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rich}
spec:
  replicas: 1
  serviceName: s
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
  minReadySeconds: 1
  revisionHistoryLimit: 1
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Retain}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1, maxUnavailable: 1}}
  volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
status: {observedGeneration: 1, replicas: 2, readyReplicas: 2, availableReplicas: 1, currentReplicas: 1, updatedReplicas: 1, currentRevision: a, updateRevision: a,
  collisionCount: 1, conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: minimal}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: rich}
spec:
  replicas: 1
  minReadySeconds: 1
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
status: {observedGeneration: 1, replicas: 2, fullyLabeledReplicas: 1, readyReplicas: 1, availableReplicas: 1, terminatingReplicas: 1,
  conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: minimal}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: rich}
spec:
  replicas: 1
  minReadySeconds: 1
  selector: {a: b}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
status: {observedGeneration: 1, replicas: 2, fullyLabeledReplicas: 1, readyReplicas: 1, availableReplicas: 1,
  conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: minimal}
spec:
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: rich}
revision: 1
data: {a: b}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}
  parallelism: 2
  completions: 5
  completionMode: Indexed
  backoffLimit: 3
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  managedBy: a.io/b
  podReplacementPolicy: Failed
  activeDeadlineSeconds: 9
  ttlSecondsAfterFinished: 9
  suspend: false
  successPolicy: {rules: [{succeededIndexes: "0-2", succeededCount: 2}]}
  podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {containerName: c, operator: In, values: [1, 2]}}, {action: Ignore, onPodConditions: [{type: A, status: "True"}]}]}
status: {active: 0, ready: 0, terminating: 0, succeeded: 2, failed: 1, completedIndexes: "0-1", failedIndexes: "3", startTime: "2020-01-01T00:00:00Z", completionTime: "2020-01-02T00:00:00Z",
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: minimal}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}
status: {active: 2, ready: 1, startTime: "2020-01-01T00:00:00Z", uncountedTerminatedPods: {succeeded: [a], failed: [b]},
  conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", lastProbeTime: "2020-01-01T00:00:00Z"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: suspended}
spec:
  suspend: true
  manualSelector: true
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {restartPolicy: OnFailure, nodeSelector: {a: b}, containers: [{name: c, image: i}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: rich}
spec:
  schedule: "* * * * *"
  timeZone: Europe/Paris
  concurrencyPolicy: Allow
  startingDeadlineSeconds: 1
  suspend: true
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate: {metadata: {labels: {a: b}}, spec: {manualSelector: false, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}
status: {active: [{name: a}], lastScheduleTime: "2020-01-01T00:00:00Z", lastSuccessfulTime: "2020-01-01T00:00:00Z"}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: minimal}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: rich}
spec:
  minAvailable: 10%
  selector: {matchLabels: {a: b}}
  unhealthyPodEvictionPolicy: AlwaysAllow
status: {disruptionsAllowed: 1, observedGeneration: 1, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1, disruptedPods: {a: "2020-01-01T00:00:00Z"},
  conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: minimal}
spec: {maxUnavailable: 1}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: rich}
from: {"1.37": {/status/conditions/0/observedGeneration: 1}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  minReplicas: 2
  maxReplicas: 3
  metrics:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 5}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: a, target: {type: AverageValue, averageValue: "5"}}}
  - {type: Object, object: {describedObject: {apiVersion: v1, kind: K, name: a}, metric: {name: m}, target: {type: Value, value: "1"}}}
  - {type: Pods, pods: {metric: {name: m, selector: {matchLabels: {a: b}}}, target: {type: AverageValue, averageValue: "1"}}}
  - {type: External, external: {metric: {name: m}, target: {type: Value, value: "1"}}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 1, selectPolicy: Min, tolerance: "1", policies: [{type: Pods, value: 1, periodSeconds: 1}]}
    scaleUp: {}
status:
  observedGeneration: 1
  lastScaleTime: "2020-01-01T00:00:00Z"
  currentReplicas: 1
  desiredReplicas: 1
  conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]
  currentMetrics:
  - {type: Resource, resource: {name: cpu, current: {averageUtilization: 3, averageValue: "1"}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: a, current: {averageValue: "1"}}}
  - {type: Object, object: {describedObject: {kind: K, name: a}, metric: {name: m}, current: {value: "1"}}}
  - {type: Pods, pods: {metric: {name: m}, current: {averageValue: "1"}}}
  - {type: External, external: {metric: {name: m}, current: {value: "1"}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: minimal}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, minReplicas: 1, maxReplicas: 3, targetCPUUtilizationPercentage: 5}
status: {observedGeneration: 1, lastScaleTime: "2020-01-01T00:00:00Z", currentReplicas: 1, desiredReplicas: 1, currentCPUUtilizationPercentage: 1}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: annotated
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: '[{"type":"Pods","pods":{"metricName":"m","targetAverageValue":"1"}}]'
    autoscaling.alpha.kubernetes.io/behavior: '{"ScaleUp":{"SelectPolicy":"Max","Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":1}]}}'
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}
---
apiVersion: batch/v1
kind: Job
metadata: {name: resumed}
from: {"1.37": {/spec/scheduling: {}}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}
status: {startTime: "2020-01-01T00:00:00Z", conditions: [{type: Suspended, status: "True"}]}
