# Replaces three keys of the Cluster `audited`, once. Every copy of its admin kubeconfig stops working.
# To replace them again, use another name.
apiVersion: trefoil.dev/v1alpha1
kind: KeyRotation
metadata:
  name: audited-2027-01
spec:
  clusterName: audited
  keys: [admin, etcd, encryption]
