# A web server from a registry. While it runs, `curl localhost:8080`. Ctrl-C stops it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: site
data:
  index.html: |
    <h1>Hello from minke</h1>
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: nginx
          image: nginx:1.29-alpine
          ports:
            - name: http
              containerPort: 80
              hostPort: 8080
              hostIP: 127.0.0.1
          readinessProbe:
            httpGet:
              path: /
              port: http
          volumeMounts:
            - name: site
              mountPath: /usr/share/nginx/html
      volumes:
        - name: site
          configMap:
            name: site
