- post: /apis/apiregistration.k8s.io/v1/apiservices?dryRun=All
  body: {metadata: {name: v1.a.example}, spec: {}}
- post: /apis/apiregistration.k8s.io/v1/apiservices?dryRun=All
  body: {metadata: {name: v1.a.example}, spec: {group: a.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}
- post: /apis/apiregistration.k8s.io/v1/apiservices?dryRun=All
  body: {metadata: {name: v1.a.example}, spec: {group: a.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: a}}}
- post: /apis/apiregistration.k8s.io/v1/apiservices?dryRun=All
  body: {metadata: {name: v1.a.example}, spec: {group: a.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, caBundle: YQ==, insecureSkipTLSVerify: true}}
- post: /apis/apiregistration.k8s.io/v1/apiservices?dryRun=All
  body: {metadata: {name: v1.a.example}, spec: {group: a.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, caBundle: YQ==, insecureSkipTLSVerify: true, service: {port: 0}}}

- post: /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas?dryRun=All
  body: {metadata: {name: $NS}, spec: {priorityLevelConfiguration: {name: a}}}
- post: /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas?dryRun=All
  body: {metadata: {name: $NS}, spec: {matchingPrecedence: 1, distinguisherMethod: {}, rules: [{}, {subjects: [{}, {kind: User}, {kind: ServiceAccount, serviceAccount: {}, user: {}}], resourceRules: [{}], nonResourceRules: [{verbs: [X]}]}]}}

- post: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations?dryRun=All
  body: {metadata: {name: $NS}, spec: {type: X}}
- post: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations?dryRun=All
  body: {metadata: {name: $NS}, spec: {type: Exempt}}
- post: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations?dryRun=All
  body: {metadata: {name: $NS}, spec: {type: Limited, exempt: {}}}
- post: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations?dryRun=All
  body: {metadata: {name: $NS}, spec: {type: Limited, limited: {lendablePercent: 101, limitResponse: {type: Queue, queuing: {queues: 2}}}}}
- put: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}
- post: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations
  body: {metadata: {name: $NS}, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}
- put: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}
- get: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/$NS
  accept: table
- delete: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/$NS

- post: /apis/resource.k8s.io/v1/deviceclasses?dryRun=All
  body: {metadata: {name: $NS}, spec: {selectors: [{}], config: [{}, {opaque: {}}]}}
- put: /apis/resource.k8s.io/v1/deviceclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {selectors: [{cel: {expression: 'true'}}]}}
- post: /apis/resource.k8s.io/v1/deviceclasses
  body: {metadata: {name: $NS}, spec: {selectors: [{cel: {expression: 'true'}}]}}
- put: /apis/resource.k8s.io/v1/deviceclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {selectors: [{cel: {expression: 'true'}}]}}
- merge: /apis/resource.k8s.io/v1/deviceclasses/$NS
  body: {spec: {selectors: null}}
- get: /apis/resource.k8s.io/v1/deviceclasses/$NS
  accept: table
- delete: /apis/resource.k8s.io/v1/deviceclasses/$NS

- post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims?dryRun=All
  body: {metadata: {name: a}, spec: {devices: {requests: [{}, {name: a, exactly: {allocationMode: X}}, {name: a, exactly: {allocationMode: All, count: 1}, firstAvailable: [{}]}], constraints: [{requests: [z]}]}}}
- put: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/a?dryRun=All
  body: {metadata: {name: a}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}, {name: b, firstAvailable: [{name: c, deviceClassName: a}]}]}}}
- post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims
  body: {metadata: {name: a}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}, {name: b, firstAvailable: [{name: c, deviceClassName: a}]}]}}}
- put: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/a?dryRun=All
  body: {metadata: {name: a}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}, {name: b, firstAvailable: [{name: c, deviceClassName: a}]}]}}}
- merge: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/a
  body: {spec: {devices: {requests: null}}}
- get: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/a
  accept: table
- delete: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaims/a

- post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates?dryRun=All
  body: {metadata: {name: a}, spec: {metadata: {labels: {'a b': c}}}}
- put: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates/a?dryRun=All
  body: {metadata: {name: a}, spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}}
- post: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates
  body: {metadata: {name: a}, spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}}
- put: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates/a?dryRun=All
  body: {metadata: {name: a}, spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}}
- merge: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates/a
  body: {spec: {metadata: {labels: {a: b}}}}
- get: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates/a
  accept: table
- delete: /apis/resource.k8s.io/v1/namespaces/$NS/resourceclaimtemplates/a

- post: /apis/resource.k8s.io/v1/resourceslices?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
- put: /apis/resource.k8s.io/v1/resourceslices/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {driver: a, nodeName: a, pool: {name: a/b, resourceSliceCount: 1}, devices: [{name: a}]}}
- post: /apis/resource.k8s.io/v1/resourceslices
  body: {metadata: {name: $NS}, spec: {driver: a, nodeName: a, pool: {name: a/b, resourceSliceCount: 1}, devices: [{name: a}]}}
- put: /apis/resource.k8s.io/v1/resourceslices/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {driver: a, nodeName: a, pool: {name: a/b, resourceSliceCount: 1}, devices: [{name: a}]}}
- merge: /apis/resource.k8s.io/v1/resourceslices/$NS
  body: {spec: {driver: b, nodeName: b, pool: {name: c}}}
- merge: /apis/resource.k8s.io/v1/resourceslices/$NS
  body: {spec: {devices: null}}
- get: /apis/resource.k8s.io/v1/resourceslices/$NS
  accept: table
- delete: /apis/resource.k8s.io/v1/resourceslices/$NS
