# What the release is given: as many of the fields that end up in a stored hash as one cluster can run.
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: on-etcd
  labels: {team: red}
  annotations: {note: kept}
spec:
  service: {type: NodePort, apiPort: API_PORT, konnectivityPort: AGENT_PORT, labels: {exposed: "no"}}
  controlPlaneFlags: ["--disable-components metrics-server", --debug]
  k0sConfig:
    apiVersion: k0s.k0sproject.io/v1beta1
    kind: ClusterConfig
    spec:
      api: {sans: [api.example.test], extraArgs: {event-ttl: 2h}}
      network: {provider: calico}
  resources: {requests: {cpu: 100m}}
  manifests: [{name: addons, configMap: {name: addons, optional: true}}]
  mounts: [{path: /etc/audit, readOnly: true, emptyDir: {}}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]
  storage:
    etcd:
      members: 3
      args: [--log-level warn]
      resources: {requests: {memory: 64Mi}}
      persistence: {size: 2Gi}
      defragJob: {enabled: true}
  patches:
    - target: {kind: StatefulSet, component: control-plane}
      patch: {type: strategic, content: "spec: {template: {spec: {tolerations: [{key: a, operator: Exists}]}}}"}
    - target: {kind: StatefulSet, component: etcd}
      patch: {type: json, content: '[{"op": "add", "path": "/spec/template/metadata/labels/tier", "value": "data"}]'}
    - target: {kind: ConfigMap, component: entrypoint}
      patch: {type: merge, content: "data: {note: patched}"}
---
apiVersion: k0smotron.io/v1beta1
kind: Cluster
metadata: {name: on-sqlite}
spec:
  version: v1.34.2
  service: {type: ClusterIP}
  storage: {type: kine}
  persistence:
    type: pvc
    persistentVolumeClaim: {spec: {resources: {requests: {storage: 1Gi}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: database}
stringData: {K0SMOTRON_KINE_DATASOURCE_URL: "postgres://127.0.0.1/k0s"}
---
apiVersion: k0smotron.io/v1beta1
kind: Cluster
metadata: {name: on-secret}
spec:
  replicas: 2
  service: {type: ClusterIP}
  kineDataSourceSecretName: database
  persistence: {type: hostPath, hostPath: /srv/k0s}
---
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata: {name: parked}
spec:
  replicas: 0
  externalAddress: 127.0.0.1
  service: {type: LoadBalancer, externalTrafficPolicy: Local}
  storage: {type: kine, kine: {dataSourceURL: "mysql://127.0.0.1/k0s"}}
---
apiVersion: k0smotron.io/v1beta2
kind: JoinTokenRequest
metadata: {name: workers}
spec: {clusterName: on-etcd, expiry: 24h}
---
apiVersion: k0smotron.io/v1beta1
kind: JoinTokenRequest
metadata: {name: for-ever}
spec:
  clusterRef: {name: on-sqlite}
---
apiVersion: apps.kruise.io/v1alpha1
kind: UnitedDeployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    deploymentTemplate:
      metadata: {labels: {app: web}, annotations: {note: kept}}
      spec:
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: "web:1", resources: {requests: {cpu: 0.1}}}]
  topology:
    subsets:
      - name: a
        replicas: 25%
        nodeSelectorTerm: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]}
        patch: {spec: {containers: [{name: main, env: [{name: ZONE, value: a}]}]}}
      - name: b
        tolerations: [{key: spot, operator: Exists}]
        workloadPatch: {metadata: {labels: {tier: edge}}, spec: {revisionHistoryLimit: 3}}
---
apiVersion: apps.kruise.io/v1beta1
kind: UnitedDeployment
metadata: {name: store}
spec:
  replicas: 2
  selector: {matchLabels: {app: store}}
  updateStrategy: {type: Sequential}
  template:
    statefulSetTemplate:
      metadata: {labels: {app: store}}
      spec:
        serviceName: store
        template:
          metadata: {labels: {app: store}}
          spec:
            containers: [{name: main, image: "store:1", volumeMounts: [{name: data, mountPath: /data}]}]
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  topology:
    subsets: [{name: a}, {name: b}]
---
# As Kruise leaves a workload, before its owner below.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: legacy-a-x7k2p
  labels: &labels {app: legacy, apps.kruise.io/subset-name: a, apps.kruise.io/controller-revision-hash: legacy-6f8d9b5c74}
  annotations: {apps.kruise.io/subset-patch: ""}
spec:
  replicas: 2
  selector: {matchLabels: {app: legacy, apps.kruise.io/subset-name: a}}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: main, image: "legacy:1"}]
---
apiVersion: apps.kruise.io/v1alpha1
kind: UnitedDeployment
metadata: {name: legacy}
spec:
  replicas: 2
  selector: {matchLabels: {app: legacy}}
  template:
    deploymentTemplate:
      metadata: {labels: {app: legacy}}
      spec:
        template:
          metadata: {labels: {app: legacy}}
          spec:
            containers: [{name: main, image: "legacy:1"}]
  topology:
    subsets: [{name: a}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers: [{name: main, image: "agent:1"}]
---
apiVersion: experimental.kubeblocks.io/v1alpha1
kind: NodeCountScaler
metadata: {name: agent}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: agent}
  scaleDown: {stabilizationWindowSeconds: 3600}
---
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata: {name: disposable}
spec:
  replicas: 0
  storage:
    etcd: {autoDeletePVCs: true}
