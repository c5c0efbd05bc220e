- post: /api/v1/namespaces/$NS/limitranges?dryRun=All
  body: {metadata: {name: a}, spec: {limits: [{type: X}, {type: Pod, default: {cpu: '1'}, defaultRequest: {cpu: '1'}, max: {a: '1'}}, {type: Pod}, {type: PersistentVolumeClaim}]}}
- post: /api/v1/namespaces/$NS/limitranges?dryRun=All
  body: {metadata: {name: a}, spec: {limits: [{type: Container, min: {cpu: '3'}, max: {cpu: '2'}, default: {cpu: '4'}, defaultRequest: {cpu: '5'}, maxLimitRequestRatio: {cpu: 500m}}]}}
- post: /api/v1/namespaces/$NS/limitranges?dryRun=All
  body: {metadata: {name: a}, spec: {limits: [{type: Container, min: {cpu: '1'}, max: {cpu: '2'}, maxLimitRequestRatio: {cpu: '3'}, default: {a.b/c: '2'}, defaultRequest: {a.b/c: '1'}}]}}
- put: /api/v1/namespaces/$NS/limitranges/a?dryRun=All
  body: {metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: '2'}, min: {cpu: 100u, memory: 1Mi}}, {type: PersistentVolumeClaim, max: {storage: 1Gi}}]}}
- post: /api/v1/namespaces/$NS/limitranges
  body: {metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: '2'}, min: {cpu: 100u, memory: 1Mi}}, {type: PersistentVolumeClaim, max: {storage: 1Gi}}]}}
- put: /api/v1/namespaces/$NS/limitranges/a?dryRun=All
  body: {metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: '2'}, min: {cpu: 100u, memory: 1Mi}}, {type: PersistentVolumeClaim, max: {storage: 1Gi}}]}}
- delete: /api/v1/namespaces/$NS/limitranges/a

- post: /api/v1/namespaces/$NS/resourcequotas?dryRun=All
  body: {metadata: {name: a}, spec: {hard: {a: '1', pods: 500m, cpu: '-1', requests.a.b/c: 500m}}}
- post: /api/v1/namespaces/$NS/resourcequotas?dryRun=All
  body: {metadata: {name: a}, spec: {hard: {secrets: '1'}, scopes: [X, BestEffort, NotBestEffort]}}
- post: /api/v1/namespaces/$NS/resourcequotas?dryRun=All
  body: {metadata: {name: a}, spec: {hard: {cpu: '1'}, scopeSelector: {matchExpressions: [{scopeName: X, operator: X}, {scopeName: BestEffort, operator: In}, {scopeName: PriorityClass, operator: Exists, values: [a]}]}}}
- put: /api/v1/namespaces/$NS/resourcequotas/a?dryRun=All
  body: {metadata: {name: a}, spec: {hard: {pods: '1', limits.cpu: 100u, count/jobs.batch: '2'}, scopes: [NotBestEffort]}}
- post: /api/v1/namespaces/$NS/resourcequotas
  body: {metadata: {name: a}, spec: {hard: {pods: '1', limits.cpu: 100u, count/jobs.batch: '2'}, scopes: [NotBestEffort]}}
- put: /api/v1/namespaces/$NS/resourcequotas/a?dryRun=All
  body: {metadata: {name: a}, spec: {hard: {pods: '1', limits.cpu: 100u, count/jobs.batch: '2'}, scopes: [NotBestEffort]}}
- merge: /api/v1/namespaces/$NS/resourcequotas/a
  body: {spec: {scopes: null}}
- merge: /api/v1/namespaces/$NS/resourcequotas/a/status
  body: {status: {used: {a: '1'}}}
- merge: /api/v1/namespaces/$NS/resourcequotas/a/status
  body: {status: {hard: {pods: '1', cpu: '2', limits.cpu: '3'}, used: {pods: '1'}}}
- get: /api/v1/namespaces/$NS/resourcequotas/a
  accept: table
- delete: /api/v1/namespaces/$NS/resourcequotas/a
