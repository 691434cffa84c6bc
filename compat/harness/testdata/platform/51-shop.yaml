apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shop-controller}
rules:
- {apiGroups: [shop.example.com], resources: ["*"], verbs: [get, list, watch, patch]}
- {apiGroups: [apps], resources: [deployments, deployments/scale], verbs: [get, update]}
- {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shop-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shop-controller}
subjects: [{kind: ServiceAccount, name: web, namespace: shop}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader, namespace: shop}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [web], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader}
subjects: [{kind: ServiceAccount, name: web, namespace: shop}, {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shopkeepers}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop}
data: {greeting: hello}
---
apiVersion: v1
kind: Secret
metadata: {name: web, namespace: shop}
data: {password: ZmlsbGVy}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      containers:
      - name: web
        image: example.com/shop/web:1
        ports: [{name: http, containerPort: 8080}]
        envFrom: [{configMapRef: {name: web}}, {secretRef: {name: web}}]
        readinessProbe: {httpGet: {path: /ready, port: http}}
        resources: {requests: {cpu: 10m, memory: 32Mi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: stock, namespace: shop}
spec:
  serviceName: stock
  selector: {matchLabels: {app: stock}}
  template:
    metadata: {labels: {app: stock}}
    spec:
      containers: [{name: stock, image: "example.com/shop/stock:1"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      containers: [{name: logs, image: "example.com/shop/logs:1"}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: shop.example.com/v1
kind: Catalog
metadata: {name: spring, namespace: shop}
spec:
  currency: EUR
  hosts: [shop.example.com]
  shelves: [{name: tools, tags: {floor: "1"}}]
---
apiVersion: shop.example.com/v1
kind: Warehouse
metadata: {name: north}
spec: {capacity: 10k}
