# Three API servers and three etcd members behind a load balancer.
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: production
spec:
  replicas: 3
  version: v1.35.7-k0s.0
  service:
    type: LoadBalancer
    apiPort: 443
    konnectivityPort: 8132
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  storage:
    etcd:
      members: 3
      persistence: {size: 8Gi}
      defragJob: {enabled: true}
  k0sConfig:
    apiVersion: k0s.k0sproject.io/v1beta1
    kind: ClusterConfig
    spec:
      telemetry: {enabled: false}
  patches:
    - target: {kind: StatefulSet, component: control-plane}
      patch:
        type: strategic
        content: |
          spec:
            template:
              spec:
                tolerations:
                  - {key: dedicated, value: control-planes, effect: NoSchedule}
