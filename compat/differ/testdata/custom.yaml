apiVersion: example.org/v1
kind: Gizmo
metadata: {name: rich, labels: {a: b}, finalizers: [a.io/b], ownerReferences: [{apiVersion: v1, kind: K, name: a, uid: u}]}
spec:
  color: red
  id: ab
  replicas: 2
  most: 9
  even: 2
  ratio: 0.5
  paused: true
  note: a
  port: http
  tags: [a, b]
  ports: [{port: 1, weight: 1}, {port: 1, protocol: UDP}]
  limits: {a: 1Gi}
  source: {git: a}
  options: {depth: 1}
  free: {a: {b: 1}, known: {a: b}}
  any: [1]
  embedded: {apiVersion: v1, kind: K, metadata: {name: a, labels: {a: b}}, spec: {a: b}}
  formats: {time: "2020-01-01T00:00:00Z", date: "2020-01-01", wait: 1m, bytes: YQ==, uuid: 123e4567-e89b-12d3-a456-426614174000, ip: 1.2.3.4,
    cidr: 1.0.0.0/8, host: a.example.org, uri: "https://a", mail: a@b.c, short: a, long: a.b}
status: {replicas: 1, selector: a=b, phase: Up, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: example.org/v1
kind: Gizmo
metadata: {name: minimal}
spec: {color: green}
