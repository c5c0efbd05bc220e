- post: /api/v1/namespaces/$NS/serviceaccounts
  body: {metadata: {name: a}, secrets: [{name: s, namespace: other, kind: Secret}], imagePullSecrets: [{name: p}]}
- get: /api/v1/namespaces/$NS/serviceaccounts/a
  accept: table
- put: /api/v1/namespaces/$NS/serviceaccounts/a
  body: {metadata: {name: a}, automountServiceAccountToken: false}
- delete: /api/v1/namespaces/$NS/serviceaccounts/a
- put: /api/v1/namespaces/$NS/serviceaccounts/a
  body: {metadata: {name: a}}

- put: /apis/coordination.k8s.io/v1/namespaces/$NS/leases/a
  body: {metadata: {name: a}, spec: {holderIdentity: me, leaseDurationSeconds: 5, strategy: x, preferredHolder: you}}
- put: /apis/coordination.k8s.io/v1/namespaces/$NS/leases/a
  body: {metadata: {name: a}}
- merge: /apis/coordination.k8s.io/v1/namespaces/$NS/leases/a
  body: {spec: {leaseDurationSeconds: 0, leaseTransitions: -1}}
- get: /apis/coordination.k8s.io/v1/namespaces/$NS/leases
  accept: table
- delete: /apis/coordination.k8s.io/v1/namespaces/$NS/leases/a
