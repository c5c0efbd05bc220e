{{- $name := printf "%s-db" .Release.Name }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $earlier }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  clusterIP: None
  selector: {app: {{ $name }}}
  ports: [{name: sql, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}}
spec:
  serviceName: {{ $name }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec:
      {{- include "shop.podSecurity" . | nindent 6 }}
      initContainers:
      - name: create
        image: postgres:debian
        {{- include "shop.containerSecurity" . | nindent 8 }}
        command: [sh, -ec]
        args:
        - |
          [ ! -e /data/sql ] || exit 0
          rm -rf /data/new
          echo "$PGPASSWORD" | initdb --auth scram-sha-256 --pwfile /dev/stdin /data/new
          echo 'host all all all scram-sha-256' >/data/new/pg_hba.conf
          mv /data/new /data/sql
          sync /data /data/sql/pg_hba.conf
        env: {{- include "shop.password" . | nindent 8 }}
        volumeMounts: [{name: data, mountPath: /data}]
      containers:
      - name: postgres
        image: postgres:debian
        {{- include "shop.containerSecurity" . | nindent 8 }}
        command: [postgres, -D, /data/sql, -h, "*", -k, ""]
        env:
        - {name: PGHOST, value: {{ .Release.Name }}}
        - {name: PGCONNECT_TIMEOUT, value: "10"}
        - {name: PGDATABASE, value: postgres}
        {{- include "shop.password" . | nindent 8 }}
        ports: [{name: sql, containerPort: 5432}]
        readinessProbe: {exec: {command: [pg_isready, -h, localhost]}, periodSeconds: 1, timeoutSeconds: 20}
        lifecycle: {preStop: {exec: {command: [pg_ctl, -D, /data/sql, stop, --no-wait]}}}
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 100Mi}}
