# Refusals, grants, escalation and the reviews.
- {get: /api/v1/namespaces/$NS/pods, as: alice}
- {get: /api/v1/namespaces/$NS/pods/p/log, as: alice}
- {get: /api/v1/namespaces/$NS, as: alice}
- {get: /apis/apps/v1/deployments, as: alice}
- {get: /metrics, as: alice}
- {get: /api, as: "system:anonymous"}
- {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, body: {}, as: alice}
- {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, body: {}, as: "system:serviceaccount:$NS:robot"}

- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles
  body:
    metadata: {name: writer}
    rules:
    - {verbs: [create, patch], apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings]}
    - {verbs: [get, list, patch, update], apiGroups: [""], resources: [configmaps], resourceNames: [one]}
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings
  body: {metadata: {name: writer}, roleRef: {kind: Role, name: writer}, subjects: [{kind: User, name: alice}]}
- {get: /api/v1/namespaces/$NS/configmaps/two, as: alice}
- {get: /api/v1/namespaces/$NS/configmaps, as: alice}
- {get: /api/v1/namespaces/$NS/configmaps/one, as: alice}
- {get: "/api/v1/namespaces/$NS/configmaps?fieldSelector=metadata.name%3Done", as: alice}
# The right to patch is not the right to create.
- apply: /api/v1/namespaces/$NS/configmaps/one?fieldManager=a
  body: {apiVersion: v1, kind: ConfigMap, metadata: {name: one}}
  as: alice

- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles
  body: {metadata: {name: held}, rules: [{verbs: [get], apiGroups: [""], resources: [configmaps], resourceNames: [one]}]}
  as: alice
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles
  body: {metadata: {name: wider}, rules: [{verbs: [get], apiGroups: [""], resources: [configmaps]}]}
  as: alice
- merge: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles/writer
  body: {rules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"]}]}
  as: alice
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings
  body: {metadata: {name: up}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: alice}]}
  as: alice
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/rolebindings
  body: {metadata: {name: early}, roleRef: {kind: Role, name: absent}, subjects: [{kind: User, name: alice}]}
  as: alice

# An answer that is not stored has no managers here.
- ignoreBelow: ["metadata.managedFields"]
- post: /apis/authorization.k8s.io/v1/selfsubjectaccessreviews
  body: {spec: {resourceAttributes: {namespace: $NS, verb: get, resource: configmaps, name: one}}}
  as: alice
- post: /apis/authorization.k8s.io/v1/selfsubjectaccessreviews
  body: {spec: {nonResourceAttributes: {verb: get, path: /}}}
  accept: table
- post: /apis/authorization.k8s.io/v1/subjectaccessreviews
  body: {spec: {user: bob, resourceAttributes: {namespace: $NS, verb: get, resource: configmaps, name: one}}}
- post: /apis/authorization.k8s.io/v1/subjectaccessreviews
  body: {spec: {groups: ["system:authenticated"], nonResourceAttributes: {verb: get, path: /apis/apps}}}
- post: /apis/authorization.k8s.io/v1/subjectaccessreviews
  body:
    spec:
      user: system:node:n
      groups: ["system:nodes"]
      resourceAttributes: {verb: watch, resource: pods, fieldSelector: {rawSelector: spec.nodeName=n}}
- post: /apis/authorization.k8s.io/v1/subjectaccessreviews
  body: {spec: {user: bob, resourceAttributes: {fieldSelector: {rawSelector: junk}}}}
- {post: /apis/authorization.k8s.io/v1/subjectaccessreviews, body: {spec: {}}}
- post: /apis/authorization.k8s.io/v1/subjectaccessreviews
  body: {metadata: {name: a}, spec: {user: bob, resourceAttributes: {}, nonResourceAttributes: {}}}
- post: /apis/authorization.k8s.io/v1/subjectaccessreviews
  body:
    spec:
      user: bob
      resourceAttributes:
        fieldSelector: {requirements: [{key: "", operator: In}, {key: a, operator: Exists, values: [a]}]}
        labelSelector: {}
- post: /apis/authorization.k8s.io/v1/namespaces/$NS/localsubjectaccessreviews
  body: {spec: {user: alice, resourceAttributes: {namespace: $NS, verb: get, resource: secrets}}}
- post: /apis/authorization.k8s.io/v1/namespaces/$NS/localsubjectaccessreviews
  body: {spec: {user: alice, resourceAttributes: {namespace: default, verb: get, resource: secrets}}}
- post: /apis/authorization.k8s.io/v1/namespaces/$NS/localsubjectaccessreviews
  body: {spec: {user: alice, nonResourceAttributes: {verb: get, path: /api}}}
- {post: /apis/authorization.k8s.io/v1/selfsubjectrulesreviews, body: {spec: {}}}
- post: /apis/authorization.k8s.io/v1/selfsubjectrulesreviews
  body: {spec: {namespace: $NS}}
  as: bob
  ignore: [status.nonResourceRules] # Upstream's order changes.
