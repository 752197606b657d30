# A tenant behind an ingress controller that many share. Point both names at that controller.
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: red
spec:
  ingress:
    apiHost: api.red.example
    konnectivityHost: konnectivity.red.example
    className: haproxy
    annotations:
      haproxy.org/ssl-passthrough: "true"
