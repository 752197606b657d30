# Chart values for a site with a mirror and a pool of nodes for control planes.
image:
  repository: mirror.example/k8s/trefoil
imagePullSecrets: [{name: mirror}]
controlPlane:
  defaults:
    registry: mirror.example/k8s
    imagePullSecrets: [{name: mirror}]
    resources:
      requests: {cpu: 250m, memory: 768Mi}
    etcd:
      resources:
        requests: {cpu: 100m, memory: 256Mi}
    tolerations:
      - {key: dedicated, value: control-planes}
