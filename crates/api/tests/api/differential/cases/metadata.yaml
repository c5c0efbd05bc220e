- post: /api/v1/namespaces/$NS/serviceaccounts
  body: {metadata: {}}
- post: /api/v1/namespaces/$NS/serviceaccounts
  body: {metadata: {name: a, generateName: "A-", labels: {"a b": c, d: "e f"}, annotations: {"a b": c}}}
- post: /api/v1/namespaces/$NS/serviceaccounts
  body: {metadata: {name: a, finalizers: [plain, "a b/c", orphan, foregroundDeletion]}}
- post: /api/v1/namespaces/$NS/serviceaccounts
  body: {metadata: {name: a, ownerReferences: [{apiVersion: a/b/c}]}}
- post: /api/v1/namespaces/$NS/serviceaccounts
  body:
    metadata:
      name: a
      ownerReferences:
        - {apiVersion: v1, kind: Event, name: a, uid: a, controller: true}
        - {apiVersion: v1, kind: Pod, name: b, uid: b, controller: true}
- post: /apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles
  body: {metadata: {name: "a%b"}}
- post: /apis/coordination.k8s.io/v1/namespaces/$NS/leases
  body: {metadata: {name: a, finalizers: [plain]}}
- delete: /apis/coordination.k8s.io/v1/namespaces/$NS/leases/a
- merge: /apis/coordination.k8s.io/v1/namespaces/$NS/leases/a
  body: {metadata: {finalizers: [plain, example.com/new]}}
- merge: /apis/coordination.k8s.io/v1/namespaces/$NS/leases/a
  body: {metadata: {finalizers: null}}
