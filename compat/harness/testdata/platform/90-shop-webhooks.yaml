apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: shop}
webhooks:
- name: orders.shop.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: web, namespace: shop, port: 80, path: /validate}
  rules: [{apiGroups: [shop.example.com], apiVersions: [v1], operations: [CREATE], resources: [orders]}]
