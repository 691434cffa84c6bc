apiVersion: v1
kind: List
items:
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, colour: blue}
- {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2}}
- {apiVersion: v1, kind: Event, metadata: {name: e}, involvedObject: {namespace: default}}
- {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}
# Housekeeping would delete these two.
- {apiVersion: v1, kind: Namespace, metadata: {name: ending}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, ownerReferences: [{apiVersion: v1, kind: Pod, name: gone, uid: u}]}}
