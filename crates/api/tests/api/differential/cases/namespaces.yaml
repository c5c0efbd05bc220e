- post: /api/v1/namespaces?dryRun=All
  body: {metadata: {name: $NS-a}, spec: {finalizers: [example.com/a]}, status: {phase: Terminating}}
- post: /api/v1/namespaces
  body: {metadata: {name: a.b}, spec: {finalizers: [plain, "a b"]}}
- merge: /api/v1/namespaces/$NS
  body: {metadata: {labels: {kubernetes.io/metadata.name: other}}, spec: {finalizers: []}}
- merge: /api/v1/namespaces/$NS/status
  body: {status: {phase: Terminating}}
- merge: /api/v1/namespaces/$NS/status
  body: {status: {conditions: [{type: A, status: "True"}]}}
- put: /api/v1/namespaces/$NS/finalize
  body: {metadata: {name: $NS}, spec: {finalizers: [plain]}}
- put: /api/v1/namespaces/$NS/finalize
  body: {metadata: {name: $NS}, spec: {finalizers: [kubernetes, example.com/a]}}
- get: /api/v1/namespaces?fieldSelector=status.phase%3DActive,metadata.name%3D$NS
  accept: table
- get: /api/v1/namespaces?fieldSelector=spec.finalizers%3Da
- {get: /api/v1/namespaces/$NS/namespaces}
- {get: /api/v1/namespaces/$NS/namespaces/default}
