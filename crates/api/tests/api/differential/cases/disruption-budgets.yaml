- post: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets?dryRun=All
  body: {metadata: {name: a}, spec: {minAvailable: -1, maxUnavailable: 101%, unhealthyPodEvictionPolicy: X, selector: {matchLabels: {'a b': c}, matchExpressions: [{key: a, operator: In}, {key: a, operator: X}]}}}
- post: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets?dryRun=All
  body: {metadata: {name: a}, spec: {minAvailable: '1'}}
- post: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets?dryRun=All
  body: {metadata: {name: a}, status: {expectedPods: 1}}
- put: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a?dryRun=All
  body: {metadata: {name: a}, spec: {minAvailable: 50%, selector: {}}}
- post: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets
  body: {metadata: {name: a}, spec: {minAvailable: 50%, selector: {}}}
- put: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a?dryRun=All
  body: {metadata: {name: a}, spec: {minAvailable: 50%, selector: {}}}
- merge: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a
  body: {spec: {minAvailable: 1}}
- merge: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a/status
  body: {status: {currentHealthy: -1, conditions: [{type: 'a b', status: X}, {type: 'a b', status: 'True', reason: 'a b'}]}}
- merge: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a/status
  body: {status: {disruptionsAllowed: 2}}
- get: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a
  accept: table
- delete: /apis/policy/v1/namespaces/$NS/poddisruptionbudgets/a
