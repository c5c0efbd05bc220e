# StatefulSets, DaemonSets and their ControllerRevisions.
- post: &stateful /apis/apps/v1/namespaces/$NS/statefulsets
  body:
    metadata: {name: a}
    spec:
      <<: &base
        selector: {matchLabels: {a: b}}
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
      volumeClaimTemplates: [&claim {metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
- {get: *stateful, accept: table, ignore: ["rows.*.cells.2"]}
- {post: *stateful, body: {metadata: {name: b}, spec: {<<: *base, updateStrategy: {type: RollingUpdate}, revisionHistoryLimit: -1}}}
- {post: *stateful, body: {metadata: {name: c}, spec: {<<: *base, updateStrategy: {rollingUpdate: {maxUnavailable: 2}}, ordinals: {start: 3}}}}
- {post: *stateful, body: &empty {metadata: {name: d}}}
- {post: *stateful, body: &unselective {metadata: {name: d}, spec: {<<: *base, selector: {}}}}
- {post: *stateful, body: &senseless {metadata: {name: d}, spec: {selector: {matchLabels: {a b: c}}, template: {spec: {restartPolicy: Never, activeDeadlineSeconds: 1}}}}}
- post: *stateful
  body:
    metadata: {name: d.e}
    spec:
      <<: *base
      replicas: -1
      serviceName: a.b
      ordinals: {start: -1}
      podManagementPolicy: x
      updateStrategy: {type: x}
      persistentVolumeClaimRetentionPolicy: {whenScaled: x}
      volumeClaimTemplates: [{metadata: {name: v}}]
- {post: *stateful, body: {metadata: {name: d}, spec: {<<: *base, updateStrategy: {type: OnDelete, rollingUpdate: {}}}}}
- {post: *stateful, body: {metadata: {name: d}, spec: {<<: *base, updateStrategy: {rollingUpdate: {partition: -1}}}}}
- {post: *stateful, body: {metadata: {name: d}, spec: {<<: *base, volumeClaimTemplates: [{<<: *claim, metadata: {name: V}}]}}}
- post: *stateful
  body:
    metadata: {name: d}
    spec:
      <<: *base
      volumeClaimTemplates: [*claim]
      template:
        metadata: {labels: {a: b}}
        spec: {hostname: A, volumes: [{name: W}, {name: v, secret: {}}], containers: [{name: c, volumeMounts: [{name: v, mountPath: /v}, {name: x, mountPath: /x}]}]}
- {merge: &set /apis/apps/v1/namespaces/$NS/statefulsets/a, body: {spec: {replicas: 2, revisionHistoryLimit: 1, minReadySeconds: 1, template: {spec: {hostname: a}}}}}
- {merge: *set, body: {spec: {serviceName: a}}}
- {merge: *set, body: {spec: {volumeClaimTemplates: [*claim]}}}
- {merge: *set, body: {spec: {volumeClaimTemplates: [{<<: *claim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "1073741824"}}}}]}}}
- {merge: *set, body: {spec: {volumeClaimTemplates: null}}}
- {merge: /apis/apps/v1/namespaces/$NS/statefulsets/a/status, body: {status: {currentReplicas: 1, availableReplicas: 1, collisionCount: -1}}}
- {merge: /apis/apps/v1/namespaces/$NS/statefulsets/a/scale, body: {spec: {replicas: 0}}}

# Who manages metadata that the server sets or puts back differs. So do the annotations in a row.
- ignoreBelow: ["**.f:metadata", "rows.*.object.metadata.annotations"]
- {post: &daemons /apis/apps/v1/namespaces/$NS/daemonsets, body: {metadata: {name: a}, spec: *base}}
- {post: *daemons, body: {metadata: {name: b, annotations: {deprecated.daemonset.template.generation: "5"}}, spec: {<<: *base, updateStrategy: {type: OnDelete}}}}
- {post: *daemons, body: *empty}
- {post: *daemons, body: *unselective}
- {post: *daemons, body: *senseless}
- {post: *daemons, body: {metadata: {name: d}, spec: {<<: *base, minReadySeconds: -1, revisionHistoryLimit: -1, updateStrategy: {type: x}}}}
- {post: *daemons, body: {metadata: {name: d}, spec: {<<: *base, updateStrategy: {rollingUpdate: {maxSurge: 1}}}}}
- {post: *daemons, body: {metadata: {name: d}, spec: {<<: *base, updateStrategy: {rollingUpdate: {maxUnavailable: 0}}}}}
- {post: *daemons, body: {metadata: {name: d}, spec: {<<: *base, updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 101%}}}}}
- {merge: &daemon /apis/apps/v1/namespaces/$NS/daemonsets/a, body: {metadata: {annotations: null}, spec: {minReadySeconds: 1}}}
- {merge: *daemon, body: {spec: {template: {spec: {nodeSelector: {c: d, a: b}}}}}}
- {merge: *daemon, body: {spec: {selector: {matchLabels: {a: c}}}}}
- {merge: /apis/apps/v1/namespaces/$NS/daemonsets/a/status, body: {status: {numberReady: -1}}}
- {merge: /apis/apps/v1/namespaces/$NS/daemonsets/a/status, body: {status: {numberReady: 1, desiredNumberScheduled: 2, numberAvailable: 3}}}
- {get: *daemons, accept: table, ignore: ["rows.*.cells.7"]}

- post: &revisions /apis/apps/v1/namespaces/$NS/controllerrevisions
  body: {metadata: {name: a, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: a, uid: a, controller: true}]}, data: {a: b}, revision: 2}
- {post: *revisions, body: {metadata: {name: b}, data: {}}}
- {post: *revisions, body: {metadata: {name: c}, revision: -1}}
- {post: *revisions, body: {metadata: {name: c}, data: [1]}}
- {merge: /apis/apps/v1/namespaces/$NS/controllerrevisions/a, body: {revision: 3}}
- {merge: /apis/apps/v1/namespaces/$NS/controllerrevisions/a, body: {data: {a: c}}}
- {get: *revisions, accept: table, ignore: ["rows.*.cells.3"]}
