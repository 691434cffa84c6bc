apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: deny.static.k8s.io}
webhooks:
- name: deny.example.com
  clientConfig: {url: "${url}/deny", caBundle: ${caBundle}}
  objectSelector: {matchLabels: {static: denied}}
  rules: [{operations: [CREATE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]
  sideEffects: None
  admissionReviewVersions: [v1]
