apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migration
  annotations:
    helm.sh/hook: post-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      {{- include "shop.podSecurity" . | nindent 6 }}
      restartPolicy: Never
      containers:
      - name: migrate
        image: postgres:debian
        {{- include "shop.containerSecurity" . | nindent 8 }}
        command: [psql, -h, {{ .Release.Name }}-db, postgres, -c, {{ .Values.migration | quote }}]
        env: {{- include "shop.password" . | nindent 8 }}
