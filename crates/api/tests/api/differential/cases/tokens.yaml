# TokenRequest and TokenReview.
- {post: /api/v1/namespaces/$NS/serviceaccounts, body: {metadata: {name: robot}}}
- {post: /api/v1/namespaces/$NS/secrets, body: {metadata: {name: s}}}
# An answer that is not stored has no managers here.
- ignoreBelow: ["metadata.managedFields"]
- {post: /api/v1/namespaces/$NS/serviceaccounts/robot/token, body: {spec: {audiences: [a]}}, ignore: [status.token]}
- post: /api/v1/namespaces/$NS/serviceaccounts/robot/token
  body: {spec: {audiences: [a], expirationSeconds: 600, boundObjectRef: {apiVersion: v1, kind: Secret, name: s}}}
  ignore: [status.token]
- {post: /api/v1/namespaces/$NS/serviceaccounts/absent/token, body: {spec: {}}}
- {post: /api/v1/namespaces/$NS/serviceaccounts/robot/token, body: {spec: {expirationSeconds: 599}}}
- {post: /api/v1/namespaces/$NS/serviceaccounts/robot/token, body: {spec: {expirationSeconds: 4294967297}}}
- {post: /api/v1/namespaces/$NS/serviceaccounts/robot/token, body: {metadata: {name: other}, spec: {}}, differs: "a name that is not the one in the path is always a 400"}
- {post: /api/v1/namespaces/$NS/serviceaccounts/robot/token, body: {spec: {boundObjectRef: {kind: Service, name: s}}}}
- {post: /api/v1/namespaces/$NS/serviceaccounts/robot/token, body: {spec: {boundObjectRef: {kind: Pod, name: absent}}}}
- post: /api/v1/namespaces/$NS/serviceaccounts/robot/token
  body: {spec: {boundObjectRef: {kind: Secret, name: s, uid: old}}}
- {post: /api/v1/namespaces/$NS/serviceaccounts/robot/token, body: {spec: {}}, as: alice}
- {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {}}}
- {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: a.b.c}}}
