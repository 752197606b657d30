{{- /* The API server drops an empty spec.replicas from every request but a server-side apply, which it refuses. */}}
{{- $api := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}{{ $api = . }}{{ end }}
{{- end }}
{{- if and $api .Values.unitedDeployment.enabled .Values.unitedDeployment.installCRDs }}
{{- $name := printf "%s.%s.empty-replicas" .Release.Namespace (include "trefoil.name" .) }}
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "trefoil.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [{{ .Values.apiGroup | default "apps.kruise.io" }}]
        apiVersions: ["*"]
        resources: [uniteddeployments]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: replicas-is-empty
      expression: has(object.spec) && has(object.spec.replicas) && object.spec.replicas == null
  failurePolicy: Ignore
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # An empty key leaves the count to others, so the present one stays.
        expression: >-
          oldObject != null && has(oldObject.spec.replicas)
          ? [JSONPatch{op: "add", path: "/spec/replicas", value: oldObject.spec.replicas}]
          : [JSONPatch{op: "remove", path: "/spec/replicas"}]
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "trefoil.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
