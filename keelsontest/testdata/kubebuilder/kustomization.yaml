resources:
- manifests.yaml
- service.yaml
