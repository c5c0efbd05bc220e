# A pod that uses most of what validation looks at, with its ConfigMap and Secret.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  greeting: grüß dich
  script: |
    echo one
    echo two
binaryData: {blob: AAEC}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {user: cm9vdA==}
stringData: {password: hunter2}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: {app.kubernetes.io/name: web, tier: ""}
  annotations: {Example.com/note: any text}
spec:
  hostname: web
  hostAliases: [{ip: 10.0.0.1, hostnames: [db.test]}]
  dnsConfig: {nameservers: ["fd00::53"], searches: [_x.test., "."], options: [{name: ndots, value: "2"}]}
  resources: {limits: {cpu: 2, memory: 1Gi}}
  securityContext:
    fsGroup: 3000
    supplementalGroups: [4000]
    seccompProfile: {type: Localhost, localhostProfile: profiles/web.json}
    sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
  tolerations: [{operator: Exists}, {key: slow, effect: NoExecute, tolerationSeconds: 5}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
  initContainers:
    - &shell
      name: prepare
      image: busybox:1.37
      command: [sh, -c, "true"]
    - <<: *shell
      name: proxy
      restartPolicy: Always
      startupProbe: {tcpSocket: {port: 9000}}
  containers:
    - name: app
      image: nginx
      ports: [{name: http, containerPort: 80, hostPort: 8080}, {containerPort: 80, hostPort: 8080, protocol: UDP}]
      resources:
        requests: {cpu: 0.5}
        limits: {memory: 128Mi, hugepages-2Mi: 4Mi, example.com/dongle: 1}
      envFrom: [{prefix: MAP_, configMapRef: {name: settings}}]
      env:
        - {name: 1st.name, value: $(HOME)}
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}
        - {name: TIER, valueFrom: {fieldRef: {fieldPath: "metadata.labels['tier']"}}}
        - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
      readinessProbe: {httpGet: {port: http, httpHeaders: [{name: X-Probe}]}, successThreshold: 2}
      livenessProbe: {grpc: {port: 81}, periodSeconds: 0}
      lifecycle: {postStart: {exec: {command: [date]}}, preStop: {sleep: {seconds: 0}}}
      volumeMounts:
        - {name: scratch, mountPath: /scratch, subPath: a..b/c}
        - {name: host, mountPath: /host, readOnly: yes, recursiveReadOnly: Enabled}
  volumes:
    - name: scratch
    - {name: host, hostPath: {path: /srv}}
    - {name: login, secret: {secretName: login, defaultMode: 0400}}
    - name: all
      projected:
        sources:
          - configMap: {name: settings, items: [{key: script, path: bin/run, mode: 0755}]}
          - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
          - serviceAccountToken: {path: token}
