- post: /api/v1/namespaces/$NS/events
  body:
    metadata: {name: "Old:1"}
    involvedObject: {kind: Pod, namespace: $NS, name: p, fieldPath: spec}
    source: {component: kubelet, host: a}
    reason: Pulled
    message: " done "
    count: 3
- post: /apis/events.k8s.io/v1/namespaces/$NS/events
  body:
    metadata: {name: new}
    regarding: {kind: Pod, namespace: $NS}
    eventTime: "2020-01-01T00:00:00.000001Z"
    series: {count: 2, lastObservedTime: "2020-01-01T00:00:01.000000Z"}
    reportingController: example.com/a
    reportingInstance: a-1
    action: Bind
    reason: Bound
    note: bound
    type: Normal
- get: /api/v1/namespaces/$NS/events
- get: /apis/events.k8s.io/v1/namespaces/$NS/events
- get: /api/v1/namespaces/$NS/events
  accept: table
- get: /apis/events.k8s.io/v1/namespaces/$NS/events
  accept: table
- get: /api/v1/namespaces/$NS/events?fieldSelector=involvedObject.name%3Dp,involvedObject.uid%3D,source%3Dkubelet
- get: /api/v1/namespaces/$NS/events?fieldSelector=source%3Dexample.com/a,type%3DNormal
- get: /apis/events.k8s.io/v1/namespaces/$NS/events?fieldSelector=regarding.kind%3DPod,reportingController%3Dexample.com/a
- get: /apis/events.k8s.io/v1/namespaces/$NS/events?fieldSelector=involvedObject.kind%3DPod
- get: /api/v1/namespaces/$NS/events?fieldSelector=message%3Da
- patch: /apis/events.k8s.io/v1/namespaces/$NS/events/new
  body: {series: {count: 3}}
- patch: /apis/events.k8s.io/v1/namespaces/$NS/events/new
  body: {series: {count: 1, lastObservedTime: null}, note: other, reportingController: b, deprecatedCount: 1}
- patch: /api/v1/namespaces/$NS/events/new
  body: {message: other}
  ignore: [metadata.managedFields]
- post: /api/v1/namespaces/$NS/events
  body: {metadata: {name: a}, involvedObject: {namespace: other}}
- post: /api/v1/namespaces/$NS/events
  body: {metadata: {name: a}, eventTime: "2020-01-01T00:00:00.000000Z"}
- post: /apis/events.k8s.io/v1/namespaces/$NS/events
  body: {metadata: {name: A}, regarding: {namespace: $NS}, deprecatedCount: 1, deprecatedSource: {host: a}}
- put: /api/v1/namespaces/$NS/events/put
  body: {metadata: {name: put}, involvedObject: {namespace: $NS}}
- delete: /apis/events.k8s.io/v1/namespaces/$NS/events/put
