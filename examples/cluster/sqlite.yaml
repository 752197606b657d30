# The smallest control plane that keeps its data: one pod, with SQLite on a claim.
# Without `persistence`, the claim has 1Gi.
# k0s applies the manifests in the ConfigMap to the hosted cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sandbox-addons
data:
  namespace.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata: {name: apps}
---
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: sandbox
spec:
  storage: {type: kine}
  persistence:
    type: pvc
    persistentVolumeClaim:
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
  manifests:
    - name: addons
      configMap: {name: sandbox-addons}
