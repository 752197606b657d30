# A tenant whose Secrets are encrypted at rest, whose requests are logged, and whose inner ports are closed to other pods.
# Read the audit log with: kubectl logs kmc-audited-0 --container audit-log
apiVersion: k0smotron.io/v1beta2
kind: Cluster
metadata:
  name: audited
spec:
  replicas: 3
  encryption: {enabled: true}
  audit: {level: Metadata}
  networkPolicy: {enabled: true}
