# Deployments, ReplicaSets, ReplicationControllers and PodTemplates.
- post: &deployments /apis/apps/v1/namespaces/$NS/deployments
  body:
    metadata: {name: a}
    spec: &base
      selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: NotIn, values: [e, d]}]}
      template: &template
        metadata: {labels: {a: b}}
        spec:
          hostNetwork: true
          serviceAccount: a
          terminationGracePeriodSeconds: -1
          hostnameOverride: a
          containers: [{name: c, image: i, ports: [{containerPort: 1}], resources: {limits: {cpu: 0.0001}}}, {name: d, image: " j"}]
    status: {replicas: 3}
- {get: *deployments, accept: table, ignore: &age ["rows.*.cells.4"]}
- {post: *deployments, body: &empty {metadata: {name: b}}}
- {post: *deployments, body: &unselective {metadata: {name: b}, spec: {selector: {}, template: *template}}}
- {post: *deployments, body: &senseless {metadata: {name: b}, spec: {selector: {matchExpressions: [{key: a, operator: Gt}]}, template: {spec: {restartPolicy: Never}}}}}
- post: *deployments
  body: &ending
    metadata: {name: b}
    spec:
      selector: {matchLabels: {a: b}}
      minReadySeconds: -1
      template:
        metadata: {labels: {a b: c}, annotations: {a b: c, container.apparmor.security.beta.kubernetes.io/x: unconfined}}
        spec: {restartPolicy: Never, activeDeadlineSeconds: 1, containers: [{name: c}], ephemeralContainers: [{name: e, image: i}]}
- {post: *deployments, body: {metadata: {name: b}, spec: {<<: *base, replicas: -1, revisionHistoryLimit: -1, minReadySeconds: 600, strategy: {type: x}}}}
- {post: *deployments, body: {metadata: {name: b}, spec: {<<: *base, strategy: {type: Recreate, rollingUpdate: {}}}}}
- {post: *deployments, body: {metadata: {name: b}, spec: {<<: *base, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}}}
- {post: *deployments, body: {metadata: {name: b}, spec: {<<: *base, strategy: {rollingUpdate: {maxSurge: "1", maxUnavailable: 101%}}}}}
- {post: *deployments, body: {metadata: {name: b.c}, spec: {<<: *base, replicas: 0, strategy: {rollingUpdate: {maxSurge: 200%}}}}}
- {merge: &deployment /apis/apps/v1/namespaces/$NS/deployments/a, body: {metadata: {labels: {a: b}}}}
- {merge: *deployment, body: {metadata: {annotations: {a: b}}}}
- {merge: *deployment, body: {spec: {paused: true, strategy: {type: Recreate, rollingUpdate: null}}}}
- {merge: *deployment, body: &reselected {spec: {selector: {matchExpressions: null}}}}
# Who manages metadata that the server sets or puts back differs.
- ignoreBelow: ["**.f:metadata"]
- merge: &status /apis/apps/v1/namespaces/$NS/deployments/a/status
  body: {metadata: {labels: {c: d}, annotations: {c: d}}, status: {replicas: 2, readyReplicas: 1, collisionCount: 1, terminatingReplicas: 1}}
- {merge: *status, body: {status: {updatedReplicas: 3, availableReplicas: 2, unavailableReplicas: -1, collisionCount: null}}}
- get: /apis/apps/v1/namespaces/$NS/deployments/a/scale
- {merge: /apis/apps/v1/namespaces/$NS/deployments/a/scale, body: {spec: {replicas: 4}}}
- {get: *deployment, accept: table, ignore: *age}

- {post: &sets /apis/apps/v1/namespaces/$NS/replicasets, body: {metadata: {name: a}, spec: *base}}
- {post: *sets, body: *empty}
- {post: *sets, body: *unselective}
- {post: *sets, body: *senseless}
- {post: *sets, body: *ending}
- {merge: /apis/apps/v1/namespaces/$NS/replicasets/a, body: *reselected}
- {merge: /apis/apps/v1/namespaces/$NS/replicasets/a/status, body: &too_many {status: {replicas: 1, fullyLabeledReplicas: 2, readyReplicas: -1, observedGeneration: -1}}}
- {merge: /apis/apps/v1/namespaces/$NS/replicasets/a/status, body: {status: {replicas: 2, readyReplicas: 1}}}
- {get: "/apis/apps/v1/namespaces/$NS/replicasets?fieldSelector=status.replicas=2", accept: table, ignore: *age}
- get: /apis/apps/v1/namespaces/$NS/replicasets/a/scale

- {post: &controllers /api/v1/namespaces/$NS/replicationcontrollers, body: {metadata: {name: a}, spec: {template: *template}}}
- {post: *controllers, body: *empty}
- {post: *controllers, body: {metadata: {name: b}, spec: {replicas: -1, minReadySeconds: -1, selector: {a: c}, template: {spec: {restartPolicy: Never}}}}}
- {merge: /api/v1/namespaces/$NS/replicationcontrollers/a, body: {spec: {selector: {c: d}, template: {metadata: {labels: {c: d}}}}}}
- {merge: /api/v1/namespaces/$NS/replicationcontrollers/a/status, body: *too_many}
- {get: "/api/v1/namespaces/$NS/replicationcontrollers?fieldSelector=status.replicas=0", accept: table, ignore: *age}
- get: /api/v1/namespaces/$NS/replicationcontrollers/a/scale

- {post: &templates /api/v1/namespaces/$NS/podtemplates, body: {metadata: {name: a}, template: *template}}
- {post: *templates, body: *empty}
- {merge: /api/v1/namespaces/$NS/podtemplates/a, body: {template: {spec: {restartPolicy: Never}}}}
- {get: *templates, accept: table}
- delete: /api/v1/namespaces/$NS/podtemplates/a
