apiVersion: v1
kind: List
items:
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingAdmissionPolicy
  metadata: {name: stamp.static.k8s.io}
  spec:
    reinvocationPolicy: Never
    matchConstraints:
      objectSelector: {matchLabels: {static: stamped}}
      resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
    mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{data: {'from': 'a file'}}"}}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingAdmissionPolicyBinding
  metadata: {name: stamp.static.k8s.io}
  spec: {policyName: stamp.static.k8s.io}
