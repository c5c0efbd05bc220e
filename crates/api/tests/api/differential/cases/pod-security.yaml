# The Pod Security labels.
- post: /api/v1/namespaces/$NS/serviceaccounts
  body: {metadata: {name: robot}, automountServiceAccountToken: false}
- post: /api/v1/namespaces/$NS/pods
  body:
    metadata: {name: early}
    spec:
      serviceAccountName: robot
      hostPID: true
      containers: [{name: c, image: i}]
- merge: /api/v1/namespaces/$NS
  body: {metadata: {labels: {pod-security.kubernetes.io/enforce: strict, pod-security.kubernetes.io/warn-version: "1.30"}}}
- merge: /api/v1/namespaces/$NS
  body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}
- {merge: /api/v1/namespaces/$NS/pods/early, body: {metadata: {labels: {a: b}}}}
- {patch: /api/v1/namespaces/$NS/pods/early, body: {spec: {containers: [{name: c, image: new}]}}}
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      hostNetwork: true
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      volumes: [{name: v, hostPath: {path: /}}]
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}]}
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      securityContext: {sysctls: [{name: net.core.somaxconn, value: "1"}]}
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      securityContext: {seLinuxOptions: {type: container_engine_t}}
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i, securityContext: {privileged: true}}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i, securityContext: {capabilities: {add: [MKNOD]}}}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i, securityContext: {capabilities: {add: [NET_RAW]}}}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i, livenessProbe: {tcpSocket: {host: h, port: 1}}}]
- merge: /api/v1/namespaces/$NS
  body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers: [{name: c, image: i, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: v, nfs: {server: s, path: /}}]
      containers: [{name: c, image: i, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
- merge: /api/v1/namespaces/$NS
  body: {metadata: {labels: {pod-security.kubernetes.io/enforce-version: v1.18}}}
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      securityContext: {runAsNonRoot: true}
      containers: [{name: c, image: i, securityContext: {allowPrivilegeEscalation: false}}]
