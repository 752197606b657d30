# Three members, of which neither a rollout nor a node drain takes more than one.
apiVersion: apps.kruise.io/v1beta1
kind: UnitedDeployment
metadata:
  name: ledger
spec:
  selector:
    matchLabels: {app: ledger}
  updateStrategy:
    type: Sequential
    sequential:
      soakSeconds: 120
      pauseAfter: [zone-a]
      onFailure: Abort
  template:
    statefulSetTemplate:
      metadata:
        labels: {app: ledger}
      spec:
        serviceName: ledger
        template:
          metadata:
            labels: {app: ledger}
          spec:
            containers:
              # Give yours a readiness probe that passes only once the member has caught up.
              - name: main
                image: redis:7.4
                volumeMounts:
                  - {name: data, mountPath: /data}
        volumeClaimTemplates:
          - metadata: {name: data}
            spec:
              accessModes: [ReadWriteOnce]
              resources:
                requests: {storage: 1Gi}
  topology:
    subsets:
      - name: zone-a
        replicas: 1
        nodeSelectorTerm:
          matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}
      - name: zone-b
        replicas: 1
        nodeSelectorTerm:
          matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [zone-b]}
      - name: zone-c
        replicas: 1
        nodeSelectorTerm:
          matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [zone-c]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ledger
spec:
  minAvailable: 2
  selector:
    matchLabels: {app: ledger}
