apiVersion: v1
kind: Service
metadata: {name: internal}
spec:
  clusterIP: 10.96.0.20
  selector: {a: b}
  externalIPs: [1.2.3.4]
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}
  trafficDistribution: PreferClose
  publishNotReadyAddresses: true
  type: ClusterIP
  ports: [{name: a, port: 80, targetPort: http, appProtocol: x, protocol: TCP}]
status: {conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}]}
---
apiVersion: v1
kind: Service
metadata: {name: balancer}
spec:
  type: LoadBalancer
  clusterIP: 10.96.0.21
  clusterIPs: [10.96.0.21]
  ipFamilies: [IPv4]
  ipFamilyPolicy: PreferDualStack
  externalTrafficPolicy: Local
  internalTrafficPolicy: Local
  healthCheckNodePort: 30010
  allocateLoadBalancerNodePorts: true
  loadBalancerClass: a.io/b
  loadBalancerIP: 1.2.3.4
  loadBalancerSourceRanges: [10.0.0.0/8]
  ports: [{port: 80, nodePort: 30011}]
status: {loadBalancer: {ingress: [{ip: 1.2.3.4, ipMode: VIP, hostname: a.b, ports: [{port: 1, protocol: TCP, error: a}]}]}}
---
apiVersion: v1
kind: Service
metadata: {name: node-port}
spec: {type: NodePort, clusterIP: 10.96.0.22, ports: [{name: a, port: 53, nodePort: 30012}, {name: b, port: 53, protocol: UDP, nodePort: 30012}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: a.b.}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, type: ClusterIP}
---
apiVersion: v1
kind: Endpoints
metadata: {name: rich}
subsets:
- addresses: [{ip: 1.2.3.9, hostname: a, nodeName: b, targetRef: {name: a}}, {ip: 1.2.3.5}]
  notReadyAddresses: [{ip: 1.2.3.6}]
  ports: [{name: b, port: 81, protocol: UDP, appProtocol: x}, {name: a, port: 80}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: minimal}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: rich}
addressType: IPv4
endpoints:
- {addresses: [1.2.3.4], conditions: {ready: true, serving: true, terminating: true}, hostname: a, nodeName: b, zone: a, targetRef: {name: a}, deprecatedTopology: {a: b},
   hints: {forZones: [{name: a}], forNodes: [{name: a}]}}
ports: [{name: a, port: 80, protocol: TCP, appProtocol: x}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: minimal}
addressType: IPv6
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: rich}
spec:
  ingressClassName: a
  defaultBackend: {resource: {apiGroup: a.io, kind: K, name: n1}}
  tls: [{hosts: [a.b], secretName: s}]
  rules: [{host: "*.a.b", http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: s, port: {number: 80}}}}]}}]
status: {loadBalancer: {ingress: [{ip: 1.2.3.4, hostname: a.b, ports: [{port: 1, protocol: TCP, error: a}]}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: minimal}
spec: {defaultBackend: {service: {name: s, port: {name: a}}}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: rich}
spec: {controller: a.io/b, parameters: {apiGroup: a.io, kind: K, name: n1, scope: Namespace, namespace: a}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: minimal}
spec: {controller: a.io/b}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: rich}
spec:
  podSelector: {matchLabels: {a: b}}
  policyTypes: [Ingress, Egress]
  ingress: [{ports: [{port: 80, endPort: 90, protocol: UDP}], from: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
  egress: [{ports: [{port: a}], to: [{namespaceSelector: {matchLabels: {a: b}}, podSelector: {}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: minimal}
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: 10.9.9.9}
spec: {parentRef: {group: a.io, resource: r, namespace: a, name: b}}
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: rich}
spec: {cidrs: [10.200.0.0/24]}
status: {conditions: [{type: A, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}]}
