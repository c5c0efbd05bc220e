- post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
  body: {metadata: {name: a}}
- post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
  body:
    metadata: {name: a}
    spec:
      group: dotless
      scope: Everywhere
      preserveUnknownFields: true
      names: {plural: A, singular: "1", kind: a b, listKind: a b, shortNames: [""], categories: [A]}
      versions: [{name: V1, storage: true, deprecationWarning: a}, {name: V1, storage: true}]
  ignoreCauses: [status.storedVersions]
- post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
  body:
    metadata: {name: toys.$NS.k8s.io}
    spec:
      group: $NS.k8s.io
      scope: Namespaced
      names: {plural: toys, kind: Toy}
      versions:
        - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
# Upstream accepts the names a moment after the write.
- post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
  body:
    metadata: {name: toys.$NS.test}
    spec:
      group: $NS.test
      scope: Namespaced
      names: {plural: toys, kind: Toy, shortNames: [ty], categories: [all]}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec: {type: string}
  ignore: [status.conditions, status.acceptedNames]
- get: /apis/$NS.test/v1/namespaces/$NS/toys
- get: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
- get: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
  accept: table
  ignore: [rows.*.cells.1]
- get: /apis/$NS.test/v1
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - {op: add, path: /spec/scope, value: Cluster}
    - {op: add, path: /spec/group, value: a.test}
    - {op: add, path: /spec/names/kind, value: Doll}
    - {op: add, path: /spec/names/plural, value: dolls}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - {op: add, path: /spec/versions/0/name, value: v2}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - {op: add, path: /spec/versions/0/storage, value: false}
    - op: add
      path: /spec/versions/-
      value:
        name: v2
        served: true
        storage: true
        schema: {openAPIV3Schema: {type: object}}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/-
      value:
        name: v2
        schema: {openAPIV3Schema: {type: string}}
        subresources: {scale: {}}
        additionalPrinterColumns: [{}]
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - {op: add, path: /spec/versions/0/subresources, value: {scale: {specReplicasPath: spec.a, labelSelectorPath: .a}}}
    - {op: add, path: /spec/versions/0/additionalPrinterColumns, value: [{type: x, format: x, jsonPath: a}]}
    - {op: add, path: /spec/versions/0/selectableFields, value: [{}, {jsonPath: .spec}, {jsonPath: .spec}, {jsonPath: .b}]}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - {op: add, path: /spec/conversion, value: {strategy: Webhook}}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - {op: add, path: /spec/conversion, value: {strategy: Other, webhook: {clientConfig: {}, conversionReviewVersions: [v1]}}}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/conversion
      value:
        strategy: Webhook
        webhook: {clientConfig: {url: "http://a", caBundle: Cg==}, conversionReviewVersions: [v9, v9]}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/conversion
      value:
        strategy: Webhook
        webhook: {clientConfig: {service: {namespace: a, name: b}}, conversionReviewVersions: [v1]}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test/status?dryRun=All
  body:
    - {op: add, path: /status/acceptedNames/plural, value: A}
- delete: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
  ignore: [status.conditions.*.message]
