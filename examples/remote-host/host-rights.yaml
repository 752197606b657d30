# Apply this in the host, in the namespace that has the same name as the remote Clusters' own:
#   kubectl apply --namespace NAMESPACE -f host-rights.yaml
# The management cluster's kubeconfig for the host needs these rights and no others.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trefoil-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trefoil-manager
rules:
  - apiGroups: [k0smotron.io]
    resources: [clusters]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [trefoil.dev]
    resources: [clusterrestores]
    verbs: [get, create, delete]
  - apiGroups: [trefoil.dev]
    resources: [keyrotations]
    verbs: [get, create, patch, delete]
  # To copy each Cluster's kubeconfig, and to recognise a control plane that k0smotron made.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trefoil-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trefoil-manager}
subjects:
  - {kind: ServiceAccount, name: trefoil-manager}
---
# The UID of kube-system tells one host from another, and the Lease shows that the host's Trefoil runs.
# Neither is a secret, so every service account may read them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trefoil-host-id
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [trefoil]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trefoil-host-id
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trefoil-host-id}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}
