apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: guarded.static.k8s.io}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {static: guarded}}
    resourceRules: [{operations: [DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]
  validations: [{expression: "false", message: it is guarded}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: guarded.static.k8s.io}
spec: {policyName: guarded.static.k8s.io, validationActions: [Deny]}
