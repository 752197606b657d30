# Stands in for the CRD that k0s installs in a hosted cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterconfigs.k0s.k0sproject.io
spec:
  group: k0s.k0sproject.io
  names: {kind: ClusterConfig, plural: clusterconfigs}
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                telemetry:
                  type: object
                  properties:
                    enabled: {type: boolean}
                images:
                  type: object
                  properties:
                    coredns:
                      type: object
                      required: [image, version]
                      properties:
                        image: {type: string}
                        version: {type: string}
