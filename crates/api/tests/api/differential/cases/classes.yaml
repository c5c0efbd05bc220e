- post: /apis/scheduling.k8s.io/v1/priorityclasses?dryRun=All
  body: {metadata: {name: $NS}, value: 1000000001, preemptionPolicy: X}
- post: /apis/scheduling.k8s.io/v1/priorityclasses?dryRun=All
  body: {metadata: {name: system-a}, value: 1}
- put: /apis/scheduling.k8s.io/v1/priorityclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, value: 5}
- post: /apis/scheduling.k8s.io/v1/priorityclasses
  body: {metadata: {name: $NS}, value: 5}
- put: /apis/scheduling.k8s.io/v1/priorityclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, value: 5}
- merge: /apis/scheduling.k8s.io/v1/priorityclasses/$NS
  body: {value: 6, preemptionPolicy: Never}
- merge: /apis/scheduling.k8s.io/v1/priorityclasses/$NS
  body: {description: a}
- get: /apis/scheduling.k8s.io/v1/priorityclasses/$NS
  accept: table
- delete: /apis/scheduling.k8s.io/v1/priorityclasses/$NS

- post: /apis/node.k8s.io/v1/runtimeclasses?dryRun=All
  body: {metadata: {name: $NS}, handler: A, overhead: {podFixed: {cpu: '-1', a: '1'}}, scheduling: {nodeSelector: {'a b': c}, tolerations: [{operator: X}, {key: a}, {key: a}]}}
- put: /apis/node.k8s.io/v1/runtimeclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, handler: a, overhead: {podFixed: {cpu: 100u}}}
- post: /apis/node.k8s.io/v1/runtimeclasses
  body: {metadata: {name: $NS}, handler: a, overhead: {podFixed: {cpu: 100u}}}
- put: /apis/node.k8s.io/v1/runtimeclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, handler: a, overhead: {podFixed: {cpu: 100u}}}
- merge: /apis/node.k8s.io/v1/runtimeclasses/$NS
  body: {handler: b}
- get: /apis/node.k8s.io/v1/runtimeclasses/$NS
  accept: table
- delete: /apis/node.k8s.io/v1/runtimeclasses/$NS
