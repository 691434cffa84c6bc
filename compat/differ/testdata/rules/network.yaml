Service/internal:
  create:
  - {/spec/clusterIP: 10.96.0.1}
  - {/spec/clusterIP: 10.96.0.0}
  - {/spec/clusterIP: 1.2.3.4}
  - {/spec/clusterIP: 010.96.0.30}
  - {/spec/clusterIP: "fd00::1"}
  - {/spec/clusterIP: None}
  - {/spec/clusterIPs: [10.96.0.20, "fd00::1"], /spec/ipFamilyPolicy: PreferDualStack}
  - {/spec/ipFamilies: [IPv6, IPv4], /spec/ipFamilyPolicy: PreferDualStack, /spec/clusterIP: null}
  - {/spec/externalIPs: [127.0.0.1, 0.0.0.0, 169.254.0.1, 224.0.0.1, "fe80::1"]}
  - {/spec/externalIPs: [01.2.3.4]}
  - {/spec/ports/1: {name: b, port: 80}}
  - {/spec/ports/0/targetPort: "80"}
  - {/spec/type: NodePort, /spec/ports/0/nodePort: 80}
  - {/spec/trafficDistribution: PreferSameNode}
  - {/metadata/annotations: {service.kubernetes.io/topology-aware-hints: a, service.kubernetes.io/topology-mode: b}}
  - {/metadata/annotations: {service.kubernetes.io/topology-aware-hints: a}}
  - {/metadata/annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: a}}
  update: [{/spec/type: ExternalName, /spec/externalName: a}, {/spec/clusterIP: None, /spec/clusterIPs: [None]}, {/spec/clusterIP: 10.96.0.40}]
Service/balancer:
  create:
  - {/spec/loadBalancerSourceRanges: [" 10.0.0.1/8 "]}
  - {/spec/ports: [{name: a, port: 10250}, {name: b, port: 1, protocol: UDP}]}
  - {/spec/allocateLoadBalancerNodePorts: false, /spec/ports/0/nodePort: null}
  update:
  - {/spec/type: ExternalName, /spec/externalName: a}
  - {/spec/allocateLoadBalancerNodePorts: false, /spec/ports/0/nodePort: null}
  - {/spec/type: ClusterIP, /spec/ports/0/nodePort: 30050}
Service/alias:
  update: [{/spec/type: ClusterIP, /spec/ports: [{port: 1}]}, {/spec/type: ClusterIP, /spec/clusterIP: None}]
Service/headless:
  create: [{/spec/ipFamilies: [IPv6]}, {/spec/ipFamilies: [IPv6], /spec/ipFamilyPolicy: SingleStack}, {/spec/selector: {a: b}, /spec/ipFamilyPolicy: RequireDualStack}]
  update: [{/spec/ipFamilies: [IPv6, IPv4]}, {/spec/ipFamilyPolicy: SingleStack}, {/spec/clusterIP: null, /spec/clusterIPs: null}]
Endpoints/rich:
  create:
  - {/subsets/0/addresses: [{ip: 127.0.0.1}, {ip: 0.0.0.0}, {ip: 169.254.0.1}, {ip: "ff02::1"}]}
  - {/subsets/0/addresses: [{ip: 01.2.3.4}, {ip: "1::A"}]}
EndpointSlice/rich:
  create:
  - {/endpoints: {repeat: 1001, of: {addresses: [1.1.1.1]}}}
  - {/endpoints/0/addresses: {repeat: 101, of: "1.1.1.#"}}
  - {/endpoints/0/hints/forZones: {repeat: 9, of: {name: "a#"}}, /endpoints/0/hints/forNodes: {repeat: 9, of: {name: "a#"}}}
  - {/endpoints/0/addresses: [127.0.0.1, "1::1", 01.2.3.4]}
  - {/endpoints/0/addresses: [01.2.3.4]}
  - {/addressType: IPv6, /endpoints/0/addresses: ["1::A", "::ffff:1.2.3.4"]}
  - {/addressType: FQDN, /endpoints/0/addresses: [a.b., a]}
  - {/addressType: FQDN, /endpoints/0/addresses: [a.b]}
  - {/endpoints/0/nodeName: null, /endpoints/0/deprecatedTopology: {kubernetes.io/hostname: a}}
Ingress/rich:
  create:
  - {/spec/rules/0/host: 1.2.3.4, /spec/tls/0/hosts: ["a.*.b", 1.2.3.4]}
  - {/spec/rules/0/http/paths/0/path: /a//b/./%2f/..}
  - {/spec/rules/0/http/paths/0/backend/service/name: 1a}
  - {/metadata/annotations: {kubernetes.io/ingress.class: b}}
  - {/metadata/annotations: {kubernetes.io/ingress.class: b}, /spec/ingressClassName: null}
  status: [{/status/loadBalancer/ingress/0: {ip: 01.2.3.4}}, {/status/loadBalancer/ingress/0: {hostname: 1.2.3.4}}]
NetworkPolicy/rich:
  create:
  - {/spec/ingress/0/from/0/ipBlock: {cidr: 10.0.0.1/8, except: [010.1.0.0/16]}}
  - {/spec/ingress/0/from/0/ipBlock/except: [10.0.0.0/8, 11.0.0.0/16, "1::/64"]}
  - {/spec/ingress/0/ports/0/endPort: 79}
IPAddress/10.9.9.9:
  create: [{/metadata/name: "1::1"}, {/metadata/name: "1:0::1"}, {/metadata/name: 010.1.1.1}]
ServiceCIDR/rich:
  create: [{/spec/cidrs: [10.200.0.0/24, a]}, {/spec/cidrs: [10.200.0.1/24]}, {/spec/cidrs: [10.200.0.0/24, "fd00::/48"]}, {/spec/cidrs: [10.200.0.0/24, 10.201.0.0/24, "fd00::/48"]}, {/status: {conditions: [{type: a}]}}]
  update: [{/spec/cidrs: [10.200.0.0/24, "fd00::/64"]}, {/spec/cidrs: ["fd00::/64", 10.200.0.0/24]}, {/spec/cidrs: [10.200.0.0/24, a]}, {/status/conditions: null}]
Service/both:
  create:
  - {/spec/clusterIP: null, /spec/clusterIPs: null}
  - {/spec/clusterIPs: [10.96.0.30, "fd01::30"]}
  - {/spec/clusterIPs: [10.96.0.30, "fd00:0::30"]}
  - {/spec/ipFamilies: null, /spec/ipFamilyPolicy: null}
  update:
  - {/spec/ipFamilyPolicy: SingleStack, /spec/clusterIPs: [10.96.0.30]}
  - {/spec/ipFamilyPolicy: SingleStack, /spec/ipFamilies: [IPv6]}
  - {/spec/clusterIPs: [10.96.0.30, "fd00::40"]}
  - {/spec/clusterIP: "fd00::30", /spec/clusterIPs: ["fd00::30", 10.96.0.30], /spec/ipFamilies: [IPv6, IPv4]}
  - {/spec/type: ExternalName, /spec/externalName: a}
Service/six:
  update:
  - {/spec/ipFamilyPolicy: RequireDualStack, /spec/clusterIPs: ["fd00::31", 10.96.0.41]}
  - {/spec/ipFamilies: [IPv6, IPv4]}
Service/headless-both:
  update: [{/spec/ipFamilies: [IPv6, IPv4]}, {/spec/ipFamilyPolicy: SingleStack, /spec/ipFamilies: [IPv6]}]
