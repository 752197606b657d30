apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trefoil.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "trefoil.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "trefoil.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "trefoil.serviceAccount" . }}
      # Otherwise a Service called trefoil-namespace would set TREFOIL_NAMESPACE_PORT and the like.
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: trefoil
          image: {{ include "trefoil.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - --http-addr=[::]:8080
            - --log-format={{ .Values.logFormat }}
            - --controllers={{ include "trefoil.controllers" . | fromYaml | keys | sortAlpha | join "," }}
            - --job-image={{ include "trefoil.image" . }}
            {{- with .Values.controlPlane.defaults }}
            - {{ toJson . | replace "$" "$$" | printf "--control-plane-defaults=%s" | quote }}
            {{- end }}
            {{- with .Values.apiGroup }}
            - --api-group={{ . }}
            {{- end }}
            {{- with .Values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- if .Values.controlPlane.allowCrossNamespaceJoinTokens }}
            - --allow-cross-namespace-join-tokens
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: RUST_LOG
              value: {{ .Values.logLevel | quote }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
