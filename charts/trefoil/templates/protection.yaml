{{- /* An upgrade with --reuse-values from a release without this value has none. */}}
{{- if dig "enabled" true (.Values.protection | default dict) }}
{{- $name := printf "%s.%s.deletion-protection" .Release.Namespace (include "trefoil.name" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "trefoil.labels" . | nindent 4 }}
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
  name: {{ $name }}
  labels:
    {{- include "trefoil.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
