{{- if and .Values.rbac.create .Values.rbac.aggregate }}
{{- $enabled := include "trefoil.controllers" . | fromYaml }}
{{- $kinds := dict
  "node-count-scaler" (dict "group" "experimental.kubeblocks.io" "resources" (list "nodecountscalers"))
  "united-deployment" (dict "group" "apps.kruise.io" "resources" (list "uniteddeployments" "uniteddeployments/scale"))
  "control-plane" (dict "group" "k0smotron.io" "resources" (list "clusters" "clusters/scale" "jointokenrequests"))
  "cluster-api" (dict "group" "controlplane.cluster.x-k8s.io" "resources" (list "k0smotroncontrolplanes" "k0smotroncontrolplanes/scale" "k0smotroncontrolplanetemplates")) }}
{{- /* Kubernetes itself passes view on to edit, and edit on to admin. */}}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Namespace }}:{{ include "trefoil.name" $ }}:{{ $role }}
  labels:
    {{- include "trefoil.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  {{- range $controller, $kind := $kinds }}
  {{- if hasKey $enabled $controller }}
  - apiGroups: [{{ $.Values.apiGroup | default $kind.group }}]
    resources: {{ toJson $kind.resources }}
    verbs: {{ toJson $verbs }}
  {{- end }}
  {{- end }}
  {{- if hasKey $enabled "control-plane" }}
  - apiGroups: [{{ $.Values.apiGroup | default "trefoil.dev" }}]
    resources: [kubeconfigrequests, clusterrestores, keyrotations]
    verbs: {{ toJson $verbs }}
  {{- end }}
{{- end }}
{{- end }}
