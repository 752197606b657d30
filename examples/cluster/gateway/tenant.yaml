# A tenant behind a Gateway that has a TLS listener in mode Passthrough.
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: blue
spec:
  ingress:
    apiHost: api.blue.example
    konnectivityHost: konnectivity.blue.example
    gateway:
      parentRefs:
        - {name: tenants, namespace: gateways}
