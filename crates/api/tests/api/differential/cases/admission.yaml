# What the built-in admission sets and refuses.
- {post: /api/v1/namespaces/absent/configmaps, body: {metadata: {name: a}}}
- {delete: "/api/v1/namespaces/kube-system?dryRun=All"}

- post: /api/v1/namespaces/$NS/serviceaccounts
  body: {metadata: {name: robot}, automountServiceAccountToken: false, imagePullSecrets: [{name: pull}]}
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: absent
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      automountServiceAccountToken: true
      containers: [{name: c, image: i}]
  ignore: [spec.volumes.*.name, spec.containers.*.volumeMounts.*.name]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      priorityClassName: system-node-critical
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      priorityClassName: absent
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      priority: 5
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      preemptionPolicy: Never
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      runtimeClassName: absent
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      overhead: {cpu: 1}
      containers: [{name: c, image: i}]

- post: /apis/node.k8s.io/v1/runtimeclasses
  body:
    metadata: {name: $NS}
    handler: h
    overhead: {podFixed: {cpu: 100m}}
    scheduling: {nodeSelector: {a: b}, tolerations: [{key: k, operator: Exists}]}
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      runtimeClassName: $NS
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      runtimeClassName: $NS
      overhead: {cpu: 1}
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      runtimeClassName: $NS
      nodeSelector: {a: c}
      containers: [{name: c, image: i}]
- delete: /apis/node.k8s.io/v1/runtimeclasses/$NS

- post: /api/v1/namespaces/$NS/limitranges
  body:
    metadata: {name: range}
    spec:
      limits:
      - {type: Container, min: {memory: 10Mi}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 2}}
      - {type: Pod, max: {cpu: 3}}
      - {type: PersistentVolumeClaim, max: {storage: 1Gi}}
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      initContainers: [{name: i, image: i, resources: {limits: {memory: 20Mi}}}]
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i, resources: {limits: {cpu: 3}}}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i, resources: {requests: {memory: 1Mi}}}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      containers: [{name: c, image: i, resources: {requests: {cpu: 100m}}}]
- post: /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      serviceAccountName: robot
      initContainers: [{name: i, image: i, restartPolicy: Always}]
      containers: [{name: c, image: i}]
- post: /api/v1/namespaces/$NS/persistentvolumeclaims
  body: {metadata: {name: c}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
