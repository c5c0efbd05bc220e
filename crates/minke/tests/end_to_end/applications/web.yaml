apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: http, nodePort: 30080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: nginx
        image: nginx:debian
        env: [{name: VERSION, value: one}]
        # It is slow to listen, so a request that came before it was ready would fail.
        command: [sh, -ec]
        args:
        - |
          mkdir -p /var/lib/nginx
          echo "daemon off; user app; pid /tmp/pid; events {}
            http { access_log off; server { listen 8080; return 200 $VERSION; } }" >/tmp/nginx.conf
          sleep .3
          exec nginx -e stderr -c /tmp/nginx.conf
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {httpGet: {port: http}, periodSeconds: 1, timeoutSeconds: 20}
        lifecycle: {preStop: {exec: {command: [sleep, "3"]}}}
