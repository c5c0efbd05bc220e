# Server-side apply, and the fields that each manager holds.
- apply: &one /apis/apps/v1/namespaces/$NS/deployments/web?fieldManager=one
  body: &web
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, labels: {a: "1"}}
    spec:
      replicas: 2
      selector: &selector {matchLabels: {app: web}}
      template: &template
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "app:1", args: [a], ports: [{containerPort: 80}], env: [{name: A, value: a}]}]}
- {apply: *one, body: *web}
- {apply: /apis/apps/v1/namespaces/$NS/deployments/web, body: *web}
- {apply: *one, body: {metadata: {name: web}}}
- {apply: *one, body: {<<: &head {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}, spec: {colour: red}}}
- {apply: *one, body: {<<: *head, spec: {replicas: two}}}
- {apply: *one, body: {<<: *head, metadata: {name: other}}}
- {apply: *one, body: {<<: *head, metadata: {name: web, managedFields: [{manager: x}]}}}
- {apply: &two "/apis/apps/v1/namespaces/$NS/deployments/web?fieldManager=two", body: {<<: *head, spec: {replicas: 2}}}
- {apply: *two, body: {<<: *head, spec: {replicas: 3}}}
- {apply: "/apis/apps/v1/namespaces/$NS/deployments/web?fieldManager=two&force=true", body: {<<: *head, spec: {replicas: 3}}}
- apply: *two
  body: {<<: *head, spec: {template: {spec: {containers: [{name: side, image: side}, {name: main, env: [{name: B, value: b}]}]}}}}
- {patch: &plain /apis/apps/v1/namespaces/$NS/deployments/web, body: {spec: {template: {spec: {containers: [{name: main, image: "app:2"}]}}}}}
- {apply: *one, body: *web}
- {apply: *two, body: *head}
- {apply: "/apis/apps/v1/namespaces/$NS/deployments/web?fieldManager=one&force=true", body: *web}
- {apply: "/apis/apps/v1/namespaces/$NS/deployments/web/status?fieldManager=three", body: {<<: *head, spec: {paused: true}, status: {replicas: 1}}}

# Through the scale.
- {get: &scale /apis/apps/v1/namespaces/$NS/deployments/web/scale}
- {get: *scale, accept: table, ignore: [columnDefinitions.0.format]}
- {get: *scale, accept: metadata}
- {merge: *scale, body: {spec: {replicas: 4}}}
- {get: *plain}
- {put: *scale, body: {metadata: {name: web}, spec: {replicas: 1}}}
- {put: *scale, body: {metadata: {name: web}, spec: {replicas: -1}}}
- {put: *scale, body: {metadata: {name: web, resourceVersion: "1"}, spec: {replicas: 1}}}
- apply: "/apis/apps/v1/namespaces/$NS/deployments/web/scale?fieldManager=four"
  body: &five {apiVersion: autoscaling/v1, kind: Scale, metadata: {name: web}, spec: {replicas: 5}}
- {apply: "/apis/apps/v1/namespaces/$NS/deployments/web/scale?fieldManager=four&force=true", body: *five}
- {get: *plain}
- {put: *scale, body: {metadata: {name: web}, spec: {replicas: 0}}}
- {get: /apis/apps/v1/namespaces/$NS/deployments/absent/scale}

# The record can be cleared, and the next apply then meets an owner of all that is there.
- {merge: *plain, body: {metadata: {managedFields: [{}]}}}
- {apply: *two, body: {<<: *head, spec: {replicas: 6}}}
- {apply: *two, body: {<<: *head, spec: {minReadySeconds: 1}}}

# kubectl's apply may take over what its client-side apply set.
- post: /api/v1/namespaces/$NS/configmaps?fieldManager=kubectl-client-side-apply
  body:
    metadata:
      name: old
      annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"old"},"data":{"k":"v"}}'}
    data: {k: v}
- {apply: "/api/v1/namespaces/$NS/configmaps/old?fieldManager=other", body: &old {apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {k: w}}}
- {apply: "/api/v1/namespaces/$NS/configmaps/old?fieldManager=kubectl", body: *old}
