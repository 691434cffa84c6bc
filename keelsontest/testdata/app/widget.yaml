apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
