# The row of a pod, as it goes through its states.
- post: /api/v1/namespaces/$NS/pods
  body:
    metadata: {name: a}
    spec:
      automountServiceAccountToken: false
      nodeName: a
      readinessGates: [{conditionType: a}, {conditionType: b}]
      initContainers: [{name: i, image: i}, {name: s, image: i, restartPolicy: Always}]
      containers: [{name: c, image: i}, {name: d, image: i}]
- &row {get: "/api/v1/namespaces/$NS/pods/a?includeObject=None", accept: table, ignore: ["rows.*.cells.4"]}
- merge: &status /api/v1/namespaces/$NS/pods/a/status
  body: {status: {initContainerStatuses: [{name: i, state: {waiting: {reason: PodInitializing}}}, {name: s, restartCount: 4}], podIP: 1.1.1.1}}
- *row
- merge: *status
  body: {status: {initContainerStatuses: [{name: i, restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}, lastState: &long_ago {terminated: {finishedAt: "2001-01-01T00:00:00Z"}}}]}}
- *row
- merge: *status
  body: {status: {initContainerStatuses: [{name: i, state: {terminated: {exitCode: 2}}}]}}
- *row
- merge: *status
  body: {status: {initContainerStatuses: [{name: i, state: {terminated: {exitCode: 137, signal: 9}}}]}}
- *row
- merge: *status
  body: {status: {initContainerStatuses: [&passed {name: i, restartCount: 2, lastState: *long_ago, state: &done {terminated: {reason: Completed}}}, {name: s, restartCount: 1, state: &running {running: {}}}]}}
- *row
- merge: *status
  body: {status: {initContainerStatuses: [*passed, {name: s, restartCount: 1, started: true, ready: true, state: *running}], containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}, {name: d, state: {waiting: {reason: ErrImagePull}}}]}}
- *row
- merge: *status
  body: {status: {phase: Running, containerStatuses: [{name: c, ready: true, restartCount: 3, state: *running}, &serving {name: d, ready: true, state: *running}], conditions: [{type: a, status: "True"}, {type: b, status: "False"}]}}
- *row
- merge: *status
  body: {status: {containerStatuses: [{name: c, state: *done, restartCount: 1, lastState: *long_ago}, *serving]}}
- *row
- merge: *status
  body: {status: {conditions: [{type: Ready, status: "True"}]}}
- *row
- merge: *status
  body: {status: {containerStatuses: [{name: c, state: *done}, {name: d, state: {terminated: {exitCode: 1, reason: Error}}}]}}
- *row
- merge: *status
  body: {status: {containerStatuses: [{name: c, state: {terminated: {exitCode: 0}}}, {name: d, state: *done}]}}
- *row
- merge: *status
  body: {status: {containerStatuses: [*serving], initContainerStatuses: [*passed, {name: s, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}}], conditions: [{type: Initialized, status: "True"}]}}
- *row
- merge: *status
  body: {status: {containerStatuses: null, initContainerStatuses: null, reason: Evicted, nominatedNodeName: b}}
- *row
- merge: *status
  body: {status: {conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]}}
- *row
- delete: /api/v1/namespaces/$NS/pods/a
- *row
- merge: *status
  body: {status: {reason: NodeLost}}
- *row
- merge: *status
  body: {status: {reason: null, phase: Succeeded, conditions: null}}
- *row
