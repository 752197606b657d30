# Runs the k0smotron program, with a Service for its webhooks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: k0smotron}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: k0smotron}]
---
apiVersion: v1
kind: Service
metadata: {name: k0smotron}
spec:
  selector: {app: original}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: k0smotron}
spec:
  replicas: 1
  selector: {matchLabels: {app: original}}
  template:
    metadata: {labels: {app: original}}
    spec:
      containers:
        - name: manager
          image: k0smotron:1
          args: [--enable-controller=standalone, --metrics-bind-address=0]
          readinessProbe: {httpGet: {path: /readyz, port: 8081}, periodSeconds: 1}
          volumeMounts: [{name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs}]
      volumes: [{name: certificate, secret: {secretName: k0smotron}}]
