# Watches.
- {post: &maps /api/v1/namespaces/$NS/configmaps, body: {metadata: {name: a, labels: {seen: "yes"}}}}
- {get: "/api/v1/namespaces/$NS/configmaps?watch=1&timeoutSeconds=1"}
- {get: "/api/v1/watch/namespaces/$NS/configmaps/a?timeoutSeconds=1", accept: table}
- {get: "/api/v1/namespaces/$NS/configmaps?watch=1&sendInitialEvents=true"}
- {get: "/api/v1/namespaces/$NS/configmaps?watch=1&fieldSelector=data.k=v"}

# From a version.
- {get: "/api/v1/namespaces/$NS/configmaps?limit=9"}
- {delete: /api/v1/namespaces/$NS/configmaps/a}
- {get: "/api/v1/namespaces/$NS/configmaps?watch=1&timeoutSeconds=1&resourceVersion=$VERSION", accept: metadata}
