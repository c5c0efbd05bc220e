- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}, {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.b, sideEffects: Some, admissionReviewVersions: [V2, V2], failurePolicy: X, matchPolicy: X, timeoutSeconds: 31, objectSelector: {matchLabels: {'a b': c}, matchExpressions: [{key: a, operator: In}, {key: a, operator: X}]}, clientConfig: {service: {namespace: a, name: a}}}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, rules: [{}, {operations: ['*', X], apiGroups: ['*', a], apiVersions: ['*', ''], resources: [''], scope: X}]}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, rules: [{operations: ['*'], apiGroups: [none.example], apiVersions: ['*'], resources: [a, '*']}, {operations: ['*'], apiGroups: [none.example], apiVersions: ['*'], resources: ['*', a/b]}]}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, rules: [{operations: ['*'], apiGroups: [none.example], apiVersions: ['*'], resources: ['*', a]}, {operations: ['*'], apiGroups: [none.example], apiVersions: ['*'], resources: ['*/*', a]}, {operations: ['*'], apiGroups: [none.example], apiVersions: ['*'], resources: [a/*, a/b]}, {operations: ['*'], apiGroups: [none.example], apiVersions: ['*'], resources: ['*/b', a/b]}]}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, matchConditions: [{}, {name: 'a b', expression: 'true'}, {name: a, expression: 'true'}, {name: a, expression: 'true'}]}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://a.example'}, matchConditions: [{name: a, expression: "object.metadata.name != 'a'"}, {name: b, expression: 'object. =='}]}]}
- post: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://a.example'}, matchConditions: [{name: a, expression: "object.metadata.name != 'a'"}, {name: b, expression: 'object. =='}]}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'http://a'}}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://u@a?b'}}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://a', service: {}}}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {port: 0, path: a}}}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a, path: /A//b}}}]}
- put: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/$NS?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, rules: [{operations: [CREATE], apiGroups: [none.example], apiVersions: ['*'], resources: [a]}]}]}
- post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, rules: [{operations: [CREATE], apiGroups: [none.example], apiVersions: ['*'], resources: [a]}]}]}
- put: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/$NS?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, rules: [{operations: [CREATE], apiGroups: [none.example], apiVersions: ['*'], resources: [a]}]}]}
- merge: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/$NS
  body: {webhooks: null}
- get: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/$NS
  accept: table
- delete: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/$NS

- post: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}, reinvocationPolicy: X}]}
- put: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/$NS?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://a.example/b'}}]}
- post: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://a.example/b'}}]}
- put: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/$NS?dryRun=All
  body: {metadata: {name: $NS}, webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://a.example/b'}}]}
- get: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/$NS
  accept: table
- delete: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/$NS

- post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
- post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All
  body: {metadata: {name: $NS}, spec: {failurePolicy: X, paramKind: {}, matchConstraints: {}, variables: [{}], validations: [{reason: X, message: ' '}], auditAnnotations: [{key: 'a b'}]}}
- put: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}, matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [none.example], apiVersions: ['*'], resources: [a]}]}, validations: [{expression: 'true'}]}}
- post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies
  body: {metadata: {name: $NS}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}, matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [none.example], apiVersions: ['*'], resources: [a]}]}, validations: [{expression: 'true'}]}}
- put: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}, matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [none.example], apiVersions: ['*'], resources: [a]}]}, validations: [{expression: 'true'}]}}
- merge: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS
  body: {spec: {failurePolicy: Ignore}}
- get: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS
  accept: table
- delete: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/$NS

- post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
- post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings?dryRun=All
  body: {metadata: {name: $NS}, spec: {policyName: A, validationActions: [Deny, Warn, Warn, X], paramRef: {}}}
- post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings?dryRun=All
  body: {metadata: {name: $NS}, spec: {policyName: a, validationActions: [Deny], paramRef: {name: a, selector: {}, parameterNotFoundAction: X}}}
- put: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Audit], matchResources: {}, paramRef: {name: a, parameterNotFoundAction: Allow}}}
- post: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings
  body: {metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Audit], matchResources: {}, paramRef: {name: a, parameterNotFoundAction: Allow}}}
- put: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Audit], matchResources: {}, paramRef: {name: a, parameterNotFoundAction: Allow}}}
- get: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/$NS
  accept: table
- delete: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/$NS
