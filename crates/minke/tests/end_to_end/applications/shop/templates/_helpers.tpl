{{- define "shop.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 999
  runAsGroup: 999
  fsGroup: 999
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "shop.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "shop.password" -}}
- name: PGPASSWORD
  valueFrom: {secretKeyRef: {name: {{ .Release.Name }}-db, key: password}}
{{- end }}

{{- define "shop.nginx" -}}
load_module /usr/lib/nginx/modules/ngx_stream_module.so;
daemon off;
pid /tmp/nginx.pid;
events {}
http {
  access_log /dev/stdout;
  {{- range list "client_body" "proxy" "fastcgi" "uwsgi" "scgi" }}
  {{ . }}_temp_path /tmp;
  {{- end }}
  server { listen 8080; return 200 {{ .Values.greeting | quote }}; }
}
stream {
  resolver kube-dns.kube-system.svc.cluster.local valid=1s ipv6=off;
  server {
    listen 5432;
    set $database {{ .Release.Name }}-db-0.{{ .Release.Name }}-db.{{ .Release.Namespace }}.svc.cluster.local:5432;
    proxy_pass $database;
  }
}
{{- end }}
