# Trefoil with the chart's default values. `make crds` generates this file.
# It needs the namespace trefoil-system and the CRDs in crds/. They are not in here, so that deleting this loses no data.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trefoil
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trefoil-system:trefoil
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - apps.kubeblocks.io
    resources:
    - componentdefinitions
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - k0smotron.io
    resources:
    - jointokenrequests
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters/status
    - jointokenrequests/status
    verbs:
    - patch
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters/finalizers
    - jointokenrequests/finalizers
    verbs:
    - update
  - apiGroups:
    - trefoil.dev
    resources:
    - kubeconfigrequests
    verbs:
    - get
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - trefoil.dev
    resources:
    - clusterrestores
    - keyrotations
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - trefoil.dev
    resources:
    - kubeconfigrequests/status
    - clusterrestores/status
    - keyrotations/status
    verbs:
    - patch
  - apiGroups:
    - trefoil.dev
    resources:
    - kubeconfigrequests/finalizers
    verbs:
    - update
  - apiGroups:
    - ""
    resources:
    - services
    - configmaps
    - secrets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingresses
    - networkpolicies
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - tlsroutes
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - batch
    resources:
    - cronjobs
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - list
    - watch
    - create
    - delete
  - apiGroups:
    - ""
    resources:
    - pods/log
    verbs:
    - get
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
    - watch
    - delete
  - apiGroups:
    - ""
    resources:
    - persistentvolumeclaims
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - list
    - watch
  - apiGroups:
    - experimental.kubeblocks.io
    resources:
    - nodecountscalers
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - experimental.kubeblocks.io
    resources:
    - nodecountscalers/status
    verbs:
    - patch
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
    - watch
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - list
    - watch
  - apiGroups:
    - apps.kubeblocks.io
    resources:
    - clusters
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - apps.kubeblocks.io
    resources:
    - components
    verbs:
    - list
    - watch
  - apiGroups:
    - workloads.kubeblocks.io
    resources:
    - instancesets
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments
    - statefulsets
    verbs:
    - list
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments/scale
    - statefulsets/scale
    verbs:
    - get
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments
    verbs:
    - list
    - watch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments/scale
    verbs:
    - get
    - patch
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters
    verbs:
    - list
    - watch
  - apiGroups:
    - k0smotron.io
    resources:
    - clusters/scale
    verbs:
    - get
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments/status
    verbs:
    - patch
  - apiGroups:
    - apps.kruise.io
    resources:
    - uniteddeployments/finalizers
    verbs:
    - update
  - apiGroups:
    - apps
    resources:
    - controllerrevisions
    - deployments
    - statefulsets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - apps.kruise.io
    resources:
    - clonesets
    - statefulsets
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - experimental.kubeblocks.io
    resources:
    - nodecountscalers
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - ""
    resources:
    - services
    verbs:
    - get
    - list
    - watch
    - create
    - patch
    - delete
  - apiGroups:
    - apps.kruise.io
    resources:
    - clonesets/scale
    - statefulsets/scale
    verbs:
    - get
    - patch
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
    - watch
    - patch
    - delete
  - apiGroups:
    - ""
    resources:
    - persistentvolumeclaims
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trefoil-system:trefoil:edit
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [k0smotron.io]
    resources: ["clusters","clusters/scale","jointokenrequests"]
    verbs: ["create","update","patch","delete","deletecollection"]
  - apiGroups: [experimental.kubeblocks.io]
    resources: ["nodecountscalers"]
    verbs: ["create","update","patch","delete","deletecollection"]
  - apiGroups: [apps.kruise.io]
    resources: ["uniteddeployments","uniteddeployments/scale"]
    verbs: ["create","update","patch","delete","deletecollection"]
  - apiGroups: [trefoil.dev]
    resources: [kubeconfigrequests, clusterrestores, keyrotations]
    verbs: ["create","update","patch","delete","deletecollection"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trefoil-system:trefoil:view
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [k0smotron.io]
    resources: ["clusters","clusters/scale","jointokenrequests"]
    verbs: ["get","list","watch"]
  - apiGroups: [experimental.kubeblocks.io]
    resources: ["nodecountscalers"]
    verbs: ["get","list","watch"]
  - apiGroups: [apps.kruise.io]
    resources: ["uniteddeployments","uniteddeployments/scale"]
    verbs: ["get","list","watch"]
  - apiGroups: [trefoil.dev]
    resources: [kubeconfigrequests, clusterrestores, keyrotations]
    verbs: ["get","list","watch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trefoil-system:trefoil
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trefoil-system:trefoil
subjects:
  - kind: ServiceAccount
    name: trefoil
    namespace: "trefoil-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trefoil-election
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - trefoil
    resources:
    - leases
    verbs:
    - get
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trefoil-election
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trefoil-election
subjects:
  - kind: ServiceAccount
    name: trefoil
    namespace: "trefoil-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trefoil
  namespace: "trefoil-system"
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: trefoil
      app.kubernetes.io/instance: "trefoil"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trefoil
        app.kubernetes.io/instance: "trefoil"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/managed-by: kubectl
    spec:
      serviceAccountName: trefoil
      # Otherwise a Service called trefoil-namespace would set TREFOIL_NAMESPACE_PORT and the like.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: trefoil
          image: "trefoil:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --http-addr=[::]:8080
            - --log-format=json
            - --controllers=control-plane,node-count-scaler,united-deployment
            - --job-image=trefoil:0.1.0
            - "--control-plane-defaults={\"etcd\":{\"resources\":{}},\"imagePullSecrets\":[],\"networkPolicy\":{\"enabled\":false},\"nodeSelector\":{},\"registry\":\"\",\"resources\":{},\"tolerations\":[]}"
          env:
            - name: RUST_LOG
              value: "info"
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trefoil-system.trefoil.deletion-protection
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  matchConstraints:
    objectSelector:
      matchLabels:
        trefoil.dev/deletion-protection: "true"
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}
  validations:
    - expression: "false"
      reason: Forbidden
      message: it is protected; to delete it, first remove its label trefoil.dev/deletion-protection
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trefoil-system.trefoil.deletion-protection
  labels:
    app.kubernetes.io/name: trefoil
    app.kubernetes.io/instance: "trefoil"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: kubectl
spec:
  policyName: trefoil-system.trefoil.deletion-protection
  validationActions: [Deny]
