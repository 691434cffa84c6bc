metadata:
  labels: {app: shop, tier: web, track: stable}
  annotations: {example.com/scrape: "true", example.com/port: "9090"}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  tolerations: [{key: dedicated, operator: Exists, effect: NoSchedule}]
  volumes:
  - {name: config, configMap: {name: shop, defaultMode: 420}}
  - {name: tls, secret: {secretName: shop, defaultMode: 420}}
  - {name: cache, emptyDir: {}}
  containers:
  - &container
    name: web
    image: example.com/shop:1
    args: [--listen, ":8080"]
    imagePullPolicy: IfNotPresent
    ports: [{name: http, containerPort: 8080, protocol: TCP}, {name: metrics, containerPort: 9090, protocol: TCP}]
    env:
    - {name: MODE, value: production}
    - {name: REGION, value: north}
    - {name: POD, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
    - {name: PASSWORD, valueFrom: {secretKeyRef: {name: shop, key: password}}}
    resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
    livenessProbe: &probe {httpGet: {path: /healthz, port: http, scheme: HTTP}, periodSeconds: 10, failureThreshold: 3}
    readinessProbe: *probe
    volumeMounts: [{name: config, mountPath: /etc/shop}, {name: tls, mountPath: /etc/tls, readOnly: true}]
  - {<<: *container, name: proxy}
