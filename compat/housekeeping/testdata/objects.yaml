{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, colour: blue}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: Event, metadata: {name: e}, involvedObject: {namespace: default}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}
---
# Housekeeping would delete these two.
{apiVersion: v1, kind: Namespace, metadata: {name: ending}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: guarded, ownerReferences: [{apiVersion: v1, kind: Pod, name: gone, uid: u}]}}
---
# Older clusters store this as v1beta1, with the zone and the node in a map.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web}
addressType: IPv4
ports: [{port: 80}]
endpoints:
- {addresses: [10.0.0.1], nodeName: n1, zone: a, conditions: {ready: true, serving: true}, hints: {forZones: [{name: a}]}}
- {addresses: [10.0.0.2]}
