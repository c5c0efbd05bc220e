- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles?dryRun=All
  body: {metadata: {name: A_b}}
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles?dryRun=All
  body: {metadata: {name: A_b}, rules: [{}, {verbs: [get], nonResourceURLs: [/a]}]}
- put: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles/A_b?dryRun=All
  body: {metadata: {name: A_b}, rules: [{verbs: [get], apiGroups: [''], resources: [pods]}]}
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles
  body: {metadata: {name: A_b}, rules: [{verbs: [get], apiGroups: [''], resources: [pods]}]}
- put: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles/A_b?dryRun=All
  body: {metadata: {name: A_b}, rules: [{verbs: [get], apiGroups: [''], resources: [pods]}]}
- delete: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles/A_b

- post: /apis/rbac.authorization.k8s.io/v1/clusterroles?dryRun=All
  body: {metadata: {name: $NS}, rules: [{verbs: [get], nonResourceURLs: [/a], resources: [a]}]}
- post: /apis/rbac.authorization.k8s.io/v1/clusterroles?dryRun=All
  body: {metadata: {name: $NS}, aggregationRule: {}}
- post: /apis/rbac.authorization.k8s.io/v1/clusterroles?dryRun=All
  body: {metadata: {name: $NS}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {'a b': c}, matchExpressions: [{key: a, operator: In}, {key: a, operator: X}]}]}}
- put: /apis/rbac.authorization.k8s.io/v1/clusterroles/$NS?dryRun=All
  body: {metadata: {name: $NS}, rules: [{verbs: [get], nonResourceURLs: [/a]}]}
- post: /apis/rbac.authorization.k8s.io/v1/clusterroles
  body: {metadata: {name: $NS}, rules: [{verbs: [get], nonResourceURLs: [/a]}]}
- put: /apis/rbac.authorization.k8s.io/v1/clusterroles/$NS?dryRun=All
  body: {metadata: {name: $NS}, rules: [{verbs: [get], nonResourceURLs: [/a]}]}
- delete: /apis/rbac.authorization.k8s.io/v1/clusterroles/$NS

- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings?dryRun=All
  body: {metadata: {name: a}, roleRef: {apiGroup: a, kind: X, name: a/b}, subjects: [{}, {kind: User, name: a, apiGroup: a}, {kind: ServiceAccount, name: A, apiGroup: a}]}
- put: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings/a?dryRun=All
  body: {metadata: {name: a}, roleRef: {kind: Role, name: a}, subjects: [{kind: User, name: a}, {kind: User, name: b}, {kind: Group, name: c}, {kind: ServiceAccount, name: d}]}
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings
  body: {metadata: {name: a}, roleRef: {kind: Role, name: a}, subjects: [{kind: User, name: a}, {kind: User, name: b}, {kind: Group, name: c}, {kind: ServiceAccount, name: d}]}
- put: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings/a?dryRun=All
  body: {metadata: {name: a}, roleRef: {kind: Role, name: a}, subjects: [{kind: User, name: a}, {kind: User, name: b}, {kind: Group, name: c}, {kind: ServiceAccount, name: d}]}
- merge: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings/a
  body: {roleRef: {name: b}}
- get: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings/a
  accept: table
- delete: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings/a

- post: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings?dryRun=All
  body: {metadata: {name: $NS}, roleRef: {kind: Role}, subjects: [{kind: ServiceAccount, name: a}]}
- put: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/$NS?dryRun=All
  body: {metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}}
- post: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings
  body: {metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}}
- put: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/$NS?dryRun=All
  body: {metadata: {name: $NS}, roleRef: {kind: ClusterRole, name: $NS}}
- get: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/$NS
  accept: table
- delete: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/$NS
