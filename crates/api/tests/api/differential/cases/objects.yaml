# The verbs, on a kind with few rules of its own.
- {post: &maps /api/v1/namespaces/$NS/configmaps, body: {metadata: {name: a, labels: {tier: web, rank: "1"}}, data: {k: v}}}
- {post: *maps, body: {metadata: {name: a}}}
- {post: *maps, body: {metadata: {name: b, labels: {tier: db, rank: "2"}}}}
- {post: *maps, body: "metadata:\n  name: c\ndata: {k: v}\n", type: application/yaml}
- {post: "/api/v1/namespaces/$NS/configmaps?dryRun=All", body: {metadata: {generateName: x-}}, ignore: [metadata.name]}
- {post: /api/v1/namespaces/absent/configmaps, body: {metadata: {name: a}}}
- {get: &a /api/v1/namespaces/$NS/configmaps/a}
- {get: *a, accept: table}
- {get: *a, accept: metadata}
- {get: *a, accept: application/yaml}
- {get: *a, accept: text/html}
- {get: /api/v1/namespaces/$NS/configmaps/absent}
- {get: /api/v1/namespaces/$NS/configmaps/a/status}
- {get: /api/v1/configmaps/a}
- {get: /api/v1/namespaces/$NS/nodes}
- {get: /api/v1/absent}
- {get: /apis/absent.test/v1/things}

# Lists.
- {get: *maps}
- {get: *maps, accept: table}
- {get: "/api/v1/namespaces/$NS/configmaps?includeObject=None", accept: table}
- {get: "/api/v1/namespaces/$NS/configmaps?includeObject=Object", accept: table}
- {get: *maps, accept: "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"}
- {get: /api/v1/namespaces/absent/configmaps}
- {get: /api/v1/namespaces/absent/configmaps, accept: table}
- {get: "/api/v1/configmaps?fieldSelector=metadata.namespace=$NS,metadata.name!=b"}
- {get: "/api/v1/namespaces/$NS/configmaps?labelSelector=tier in (web,db),rank>1"}
- {get: "/api/v1/namespaces/$NS/configmaps?labelSelector=!tier"}
- {get: "/api/v1/namespaces/$NS/configmaps?labelSelector=tier notin (web)"}
- {get: "/api/v1/namespaces/$NS/configmaps?labelSelector=a b"}
- {get: "/api/v1/namespaces/$NS/configmaps?fieldSelector=data.k=v"}
- {get: "/api/v1/namespaces/$NS/configmaps?fieldSelector=metadata.name"}
- {get: "/api/v1/namespaces/$NS/configmaps?limit=x"}
- {get: "/api/v1/namespaces/$NS/configmaps?resourceVersionMatch=Exact"}
- {get: "/api/v1/namespaces/$NS/configmaps?resourceVersion=1&resourceVersionMatch=Some"}
- {get: "/api/v1/namespaces/$NS/configmaps?sendInitialEvents=true"}
- {get: "/api/v1/namespaces/$NS/configmaps?continue=x"}

# A later page is of the first one's moment.
- {get: "/api/v1/namespaces/$NS/configmaps?limit=2"}
- {post: *maps, body: {metadata: {name: d}}}
- {get: "/api/v1/namespaces/$NS/configmaps?limit=2&continue=$CONTINUE"}
- {get: "/api/v1/namespaces/$NS/configmaps?resourceVersion=$VERSION&resourceVersionMatch=Exact"}

# Updates.
- {get: *a}
- {put: *a, body: {metadata: {name: a, resourceVersion: $VERSION}, data: {k: w}}}
- {put: *a, body: {metadata: {name: a, resourceVersion: "1"}}}
- {put: *a, body: {metadata: {name: a, uid: other}}}
- {put: *a, body: {metadata: {name: b}}}
- {put: *a, body: {metadata: {name: a, namespace: other}}}
- {put: *a, body: {metadata: {name: a, creationTimestamp: "2020-01-01T00:00:00Z"}, data: {k: x}}}
- {put: /api/v1/namespaces/$NS/configmaps/absent, body: {metadata: {name: absent}}}
- {put: *maps, body: {metadata: {name: a}}}
- {post: *a, body: {metadata: {name: a}}}

# Patches.
- {merge: *a, body: {data: {k: null, l: "1"}, metadata: {labels: {tier: web}}}}
- {merge: *a, body: {metadata: {resourceVersion: "1"}}}
- {merge: *a, body: {metadata: {name: b}}}
- {merge: *a, body: {metadata: {uid: other}}}
- {merge: *a, body: {data: {l: 1}}}
- {merge: /api/v1/namespaces/$NS/configmaps/absent, body: {}}
- {jsonpatch: *a, body: [{op: test, path: /data/l, value: "1"}, {op: copy, from: /data/l, path: /data/m}]}
- {jsonpatch: *a, body: [{op: test, path: /data/l, value: "2"}]}
- {jsonpatch: *a, body: [{op: remove, path: /data/absent}]}
- {jsonpatch: *a, body: {op: remove}}
- {patch: *a, body: {data: {$patch: replace, rank: "1"}}}
- {patch: *a, body: {metadata: {finalizers: [a.test/one, a.test/two]}}}
- {patch: *a, body: {metadata: {$deleteFromPrimitiveList/finalizers: [a.test/one]}}}
- {patch: *a, body: {}, type: application/json}

# Deletes.
- {delete: *a, body: {preconditions: {uid: other}}}
- {delete: *a, body: {preconditions: {resourceVersion: "1"}}}
- {delete: *a, body: {propagationPolicy: Sideways}}
- {delete: *a, body: {preconditions: {uid: $UID}}}
- {delete: *a}
- {merge: *a, body: {metadata: {finalizers: [a.test/two, a.test/three]}}}
- {merge: *a, body: {metadata: {finalizers: null}}}
- {delete: *a}
- {delete: /api/v1/namespaces/$NS/configmaps/c}
- {delete: "/api/v1/namespaces/$NS/configmaps/d?propagationPolicy=Foreground"}
- {delete: /api/v1/namespaces/$NS/configmaps/d, body: {propagationPolicy: Orphan}}
- {delete: /api/v1/namespaces/$NS/configmaps/d, body: {propagationPolicy: Background}, dryRunDiffers: "upstream shows an object that would go"}
- {delete: "/api/v1/namespaces/$NS/configmaps?labelSelector=tier=db"}
- {delete: /api/v1/configmaps}
- {get: *maps}
