# What may change in a pod, directly and through its subresources.
- post: &pods /api/v1/namespaces/$NS/pods
  body:
    metadata: {name: a, annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}}
    spec:
      automountServiceAccountToken: false
      restartPolicy: OnFailure
      activeDeadlineSeconds: 100
      initContainers: [{name: i, image: i, resources: {limits: {cpu: 1}}}, {name: s, image: i, restartPolicy: Always}]
      containers: [{name: c, image: i, resources: {limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1}}}]
- {patch: &a /api/v1/namespaces/$NS/pods/a, body: {metadata: {labels: {a: b}}}}
- {patch: *a, body: {spec: {activeDeadlineSeconds: 50, containers: [{name: c, image: j}], initContainers: [{name: i, image: j}]}}}
- {patch: *a, body: {spec: {activeDeadlineSeconds: 200, hostname: a}}}
- {patch: *a, body: {spec: {activeDeadlineSeconds: null}}}
- {patch: *a, body: {spec: {activeDeadlineSeconds: -1}}}
- {patch: *a, body: {spec: {schedulingGates: [{name: a}], nodeSelector: {a: b}}}}
- {patch: *a, body: {spec: {containers: [{name: d, image: i}]}}}
- {patch: *a, body: {spec: {containers: [{name: c, image: ""}]}}}
- {patch: *a, body: {spec: {containers: [{name: c, resources: {limits: {cpu: 3}}}]}}}
- {patch: *a, body: {spec: {containers: [{name: c, resources: {limits: {memory: "1073741824"}}}]}}}
- {patch: *a, body: {spec: {ephemeralContainers: [{name: e, image: i}]}}}
- {patch: *a, body: {spec: {nodeName: a}}}
- {jsonpatch: *a, body: [{op: add, path: /spec/tolerations/-, value: {key: a, operator: Exists}}, {op: replace, path: /spec/tolerations/0/tolerationSeconds, value: 1}]}
- {jsonpatch: *a, body: [{op: remove, path: /spec/tolerations/2}]}
- patch: *a
  body: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/c: null, container.apparmor.security.beta.kubernetes.io/i: unconfined, kubernetes.io/config.mirror: a}}}

- {patch: &resize /api/v1/namespaces/$NS/pods/a/resize, body: {metadata: {labels: {x: z}}, spec: {containers: [{name: c, image: k, resources: {limits: {cpu: 3}}}]}}}
- {patch: *resize, body: {spec: {initContainers: [{name: s, resources: {requests: {cpu: 1}}, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}}
- {patch: *resize, body: {spec: {containers: [{name: c, resources: {limits: null, requests: null}}]}}}
- {patch: *resize, body: {spec: {containers: [{name: c, resources: {limits: {ephemeral-storage: 1}}}]}}}
- {patch: *resize, body: {spec: {containers: [{name: c, resources: {requests: {cpu: 9}}}]}}}
- {patch: *resize, body: {spec: {initContainers: [{name: i, resources: {limits: {cpu: 3}}}]}}}
- {patch: *resize, body: {spec: {containers: [{name: d, image: i}]}}}
- {merge: *resize, body: {spec: {containers: [{name: d, image: i}]}}}

- {patch: &debug /api/v1/namespaces/$NS/pods/a/ephemeralcontainers, body: {metadata: {labels: {x: z}}, spec: {hostname: a, ephemeralContainers: [{name: e, image: i, targetContainerName: c}]}}}
- {patch: *debug, body: {spec: {ephemeralContainers: [{name: e, image: j}]}}}
- {merge: *debug, body: {spec: {ephemeralContainers: null}}}
- patch: *debug
  body: {spec: {ephemeralContainers: [{name: c, targetContainerName: e, ports: [{containerPort: 1}], resources: {limits: {cpu: 1}}, lifecycle: {}, volumeMounts: [{name: v, mountPath: /a, subPath: a}]}]}}

- {patch: &status /api/v1/namespaces/$NS/pods/a/status, body: {spec: {hostname: a}, status: {qosClass: null, podIP: 1.1.1.1, hostIP: 1.1.1.1, observedGeneration: 2}}}
- {patch: *status, body: {status: {podIP: 1.1.1.2, observedGeneration: null, conditions: [{type: a.b/c, status: "True", observedGeneration: 1}]}}}
- {merge: *status, body: {metadata: {labels: {c: d}}, status: {podIP: null, podIPs: [{ip: "::1"}, {ip: 1.1.1.3}], conditions: [{type: a.b/c, status: "False"}]}}}
- {merge: *status, body: {status: {podIPs: [{ip: "::1"}, {ip: "::2"}], hostIPs: [{ip: 1.1.1.2}]}}}
- patch: *status
  body:
    status:
      qosClass: Guaranteed
      nominatedNodeName: A
      observedGeneration: -1
      conditions: [{type: a b, observedGeneration: -1}]
      resourceClaimStatuses: [{name: a, resourceClaimName: A}]
      containerStatuses: [{name: c, user: {linux: {uid: -1, supplementalGroups: [-1]}}}]
- {merge: *status, body: {status: {containerStatuses: [{name: c, state: {running: {}}, stopSignal: SIGINT}]}}, ignore: [status.containerStatuses.0.stopSignal]}
- {patch: *resize, body: {spec: {containers: [{name: c, resources: {limits: {cpu: 4}}}]}}}
- merge: *status
  body:
    status:
      initContainerStatuses: [{name: i, state: &done {terminated: {exitCode: 0}}}, {name: s, state: *done}]
      containerStatuses: [{name: c, state: *done}]
      ephemeralContainerStatuses: [{name: e, state: {terminated: {exitCode: 1}}}]
- {merge: *status, body: {status: {initContainerStatuses: [{name: i}, {name: s}], containerStatuses: [{name: c}], ephemeralContainerStatuses: [{name: e}]}}}

- post: *pods
  body: {metadata: {name: plain}, spec: {<<: &base {automountServiceAccountToken: false, containers: [{name: c, image: i}]}}}
- {patch: /api/v1/namespaces/$NS/pods/plain/resize, body: &bigger {spec: {containers: [{name: c, resources: {limits: {cpu: 1}}}]}}}
- {post: *pods, body: {metadata: {name: own}, spec: {<<: *base, resources: {limits: {cpu: 2}}}}}
- {patch: /api/v1/namespaces/$NS/pods/own/resize, body: *bigger}
- {post: *pods, body: {metadata: {name: mirror, annotations: {kubernetes.io/config.mirror: a}}, spec: {<<: *base, nodeName: a}}}
- {patch: /api/v1/namespaces/$NS/pods/mirror/resize, body: *bigger}
- {patch: /api/v1/namespaces/$NS/pods/mirror/ephemeralcontainers, body: {spec: {ephemeralContainers: [{name: e, image: i}]}}}

# A gated pod's placement can be narrowed.
- post: *pods
  body:
    metadata: {name: gated}
    spec:
      <<: *base
      schedulingGates: [{name: a}, {name: b}]
      nodeSelector: {a: b}
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [&a_exists {key: a, operator: Exists}]}]}}}
- {merge: &gated /api/v1/namespaces/$NS/pods/gated, body: {spec: {nodeSelector: {a: c}, affinity: null}}}
- {merge: *gated, body: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [&b_exists {key: b, operator: Exists}]}]}}}}}}
- {merge: *gated, body: {spec: {affinity: {podAffinity: {}}}}}
- merge: *gated
  body:
    spec:
      schedulingGates: null
      nodeSelector: {c: d}
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [*a_exists, *b_exists]}]}}}
- {merge: *gated, body: {spec: {nodeSelector: {e: f}}}}

# Only a pod that is bound and unfinished has a grace period.
- delete: /api/v1/namespaces/$NS/pods/plain
- get: /api/v1/namespaces/$NS/pods/plain
- {post: *pods, body: {metadata: {name: bound}, spec: {<<: *base, nodeName: a, terminationGracePeriodSeconds: 500}}}
- delete: /api/v1/namespaces/$NS/pods/bound
- delete: /api/v1/namespaces/$NS/pods/bound?gracePeriodSeconds=900
- delete: /api/v1/namespaces/$NS/pods/bound?gracePeriodSeconds=100
- delete: /api/v1/namespaces/$NS/pods/mirror?gracePeriodSeconds=-4
- {post: *pods, body: {metadata: {name: done}, spec: {<<: *base, nodeName: a}}}
- {merge: /api/v1/namespaces/$NS/pods/done/status, body: {status: {phase: Failed}}}
- delete: /api/v1/namespaces/$NS/pods/done?gracePeriodSeconds=100
- get: /api/v1/namespaces/$NS/pods/done

- get: /api/v1/namespaces/$NS/pods?fieldSelector=spec.nodeName=a,spec.hostNetwork=false,status.phase=Pending,spec.schedulerName=default-scheduler
- get: /api/v1/namespaces/$NS/pods?fieldSelector=spec.restartPolicy=OnFailure,spec.serviceAccountName=default,status.podIP!=,status.nominatedNodeName=
- get: /api/v1/namespaces/$NS/pods?fieldSelector=spec.host=a,status.podIPs=
- get: /api/v1/namespaces/$NS/pods?fieldSelector=spec.hostname=a
