- post: /apis/certificates.k8s.io/v1/certificatesigningrequests
  body: {metadata: {name: $NS}, spec: {request: YQ==, signerName: a, usages: [X, any, any], expirationSeconds: 1}}
# Upstream gives a request no managers.
- ignoreBelow: ["**.managedFields"]
- post: /apis/certificates.k8s.io/v1/certificatesigningrequests
  body: {metadata: {name: $NS}, spec: {signerName: example.com/a, usages: [client auth], request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBSnpHOXRRY3FMM1RwaXgxQWp2bQovSC9GWkVMVkpQSmhPemV6QTRJSms4UXFvQUF3QlFZREsyVndBMEVBUmdLbGQ4R0Z5N294UnBMYTMyeit5MWQ3CkdSZEdxQWdEaHRzMktuYlhhZ2kxakk0QXhRSG9PanBWeTNNdktaUEdRSWVIS0tUTjJGY3BwNTZsUDRqWUJBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==}}
  ignore: [spec.username, spec.uid, spec.groups, spec.extra]
- merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS
  body: {spec: {signerName: example.com/b}}
  ignore: [spec.username, spec.uid, spec.groups, spec.extra]
- merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS/status
  body: {status: {conditions: [{type: Approved, status: 'True'}]}}
  ignore: [spec.username, spec.uid, spec.groups, spec.extra]
- merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS/approval
  body: {status: {conditions: [{type: Approved, status: 'True'}, {type: Denied, status: 'True'}]}}
- merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS/approval
  body: {status: {conditions: [{type: Approved, status: 'True'}]}}
  ignore: [spec.username, spec.uid, spec.groups, spec.extra]
- merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS/approval
  body: {status: {conditions: []}}
- merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS/status
  body: {status: {certificate: YQ==}}
- get: /apis/certificates.k8s.io/v1/certificatesigningrequests?fieldSelector=spec.signerName%3Dexample.com/a
  ignore: [rows.*.cells.3]
  accept: table
- delete: /apis/certificates.k8s.io/v1/certificatesigningrequests/$NS
