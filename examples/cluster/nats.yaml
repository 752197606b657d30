# One pod that keeps its data in the NATS server inside kine. Experimental, and without backups.
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: trial
spec:
  storage:
    type: nats
    nats:
      persistence: {size: 2Gi}
