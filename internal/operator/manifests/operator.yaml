{{- $namespace := printf "%q" .Namespace -}}
{{if not (eq .Namespace "default" "kube-system") -}}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{$namespace}}}
{{end -}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: keelson-operator, namespace: {{$namespace}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: keelson-operator}
rules:
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters, etcdbackups, etcdrestores]
  verbs: [get, list, watch]
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters/status, etcdbackups/status, etcdrestores/status]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, update]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, update]
# TLS Secrets, by name. Secrets cannot be listed.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, update]
# To tell a member that is gone from one that is out of sight.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: keelson-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-operator}
subjects:
- {kind: ServiceAccount, name: keelson-operator, namespace: {{$namespace}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: keelson-operator, namespace: {{$namespace}}}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [keelson-operator]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: keelson-operator, namespace: {{$namespace}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keelson-operator}
subjects:
- {kind: ServiceAccount, name: keelson-operator, namespace: {{$namespace}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keelson-operator
  namespace: {{$namespace}}
  labels: {app.kubernetes.io/name: keelson-operator}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: keelson-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: keelson-operator}
    spec:
      serviceAccountName: keelson-operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # The operator is needed most when a node fails, so it leaves one sooner than the default five minutes.
      tolerations:
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
      containers:
      - name: operator
        image: {{printf "%q" .Image}}
        command: [keelson, operator]
        args: [--image, {{printf "%q" .Image}}, "--metrics-listen=:8080", "--health-listen=:8081"]
        # The heap is small and mostly still, so collecting it sooner costs little.
        env:
        - {name: GOGC, value: "40"}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 10
          failureThreshold: 6
        resources:
          requests: {cpu: 20m, memory: 100Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
