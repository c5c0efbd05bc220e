apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  nginx.conf: | {{- include "shop.nginx" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  type: LoadBalancer
  selector: {app: {{ .Release.Name }}}
  ports:
  - {name: http, port: 80, targetPort: http}
  - {name: sql, port: 5432, targetPort: sql}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 2
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {checksum/config: {{ include "shop.nginx" . | sha256sum }}}
    spec:
      {{- include "shop.podSecurity" . | nindent 6 }}
      containers:
      - name: nginx
        image: nginx:debian
        {{- include "shop.containerSecurity" . | nindent 8 }}
        command: [nginx, -e, stderr, -c, /config/nginx.conf]
        ports: [{name: http, containerPort: 8080}, {name: sql, containerPort: 5432}]
        readinessProbe: {httpGet: {port: http}, periodSeconds: 1, timeoutSeconds: 20}
        lifecycle: {preStop: {sleep: {seconds: 2}}}
        volumeMounts: [{name: config, mountPath: /config}, {name: scratch, mountPath: /tmp}]
      volumes:
      - {name: config, configMap: {name: {{ .Release.Name }}}}
      - {name: scratch, emptyDir: {}}
