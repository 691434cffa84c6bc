apiVersion: v1
kind: Service
metadata: {name: both}
spec: {clusterIP: 10.96.0.30, clusterIPs: [10.96.0.30, "fd00::30"], ipFamilies: [IPv4, IPv6], ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: six}
spec: {clusterIP: "fd00::31", ipFamilies: [IPv6], ipFamilyPolicy: SingleStack, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: headless-both}
spec: {clusterIP: None, selector: {a: b}, ipFamilyPolicy: PreferDualStack}
