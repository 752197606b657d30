image:
  # No image is published: build one, push it, and name it here.
  repository: trefoil
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Serve every kind under this group instead of its original's, to run beside the originals.
apiGroup: ""
# Serve only this namespace, with a Role in place of most of the ClusterRole.
watchNamespace: ""

# `installCRDs: false` leaves a controller's CRDs to whoever installed them.
nodeCountScaler:
  enabled: true
  installCRDs: true
  # Further kinds that a scaler may target, each as {apiGroup: argoproj.io, resource: rollouts}.
  extraTargets: []
unitedDeployment:
  enabled: true
  installCRDs: true
controlPlane:
  enabled: true
  installCRDs: true
  # Lets anyone who may create a JoinTokenRequest get a token for a Cluster in any namespace.
  allowCrossNamespaceJoinTokens: false
  # Fills in what a Cluster leaves out. A change reaches a running Cluster with its next rollout.
  defaults:
    # Replaces the registry of the default images, as in mirror.example/k8s.
    registry: ""
    # Secrets in each Cluster's own namespace, each as {name: mirror}.
    imagePullSecrets: []
    # Of the k0s container.
    resources: {}
    etcd:
      resources: {}
    nodeSelector: {}
    tolerations: []
    networkPolicy:
      # Closes each Cluster's etcd, NATS, join API and metrics sidecar to other pods.
      enabled: false
# Serves K0smotronControlPlane for Cluster API. It needs controlPlane.
clusterAPI:
  enabled: false
  installCRDs: true
  # The resources in infrastructure.cluster.x-k8s.io that get the endpoint, such as [awsclusters, remoteclusters].
  infrastructure: []

protection:
  # Refuses the deletion of any object with the label trefoil.dev/deletion-protection=true, which Trefoil's CRDs have.
  enabled: true

# One replica works; the others stand by.
replicaCount: 1
# text or json.
logFormat: json
# A RUST_LOG filter.
logLevel: info
extraArgs: []
extraEnv: []

resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 256Mi

serviceAccount:
  create: true
  # Defaults to the release's full name.
  name: ""
  annotations: {}
rbac:
  create: true
  # Let holders of the built-in roles view, edit and admin use Trefoil's kinds.
  aggregate: true

commonLabels: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podDisruptionBudget:
  enabled: false
# Admits nothing but scrapes of the metrics port, from these peers or else from anywhere.
networkPolicy:
  enabled: false
  from: []
# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
