# Each control-plane pod serves the metrics of its API server, scheduler, controller manager and etcd on port 8090.
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: watched
spec:
  monitoring: {enabled: true}
