apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- level: Metadata
  namespaces: [audited]
  resources: [{group: "", resources: [secrets]}]
- level: RequestResponse
  namespaces: [audited]
  omitStages: [RequestReceived]
  omitManagedFields: true
- level: None
