- post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
  body:
    metadata: {name: toys.$NS.test}
    spec:
      group: $NS.test
      scope: Namespaced
      names: {plural: toys, kind: Toy}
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
# Keywords.
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a: {type: "null"}
        b: {type: string, id: a, $ref: a, definitions: {a: {}}, patternProperties: {a: {}}, dependencies: {a: [b]}}
        c: {type: array, uniqueItems: true, items: [{type: string}], additionalItems: true}
        d: {type: object, properties: {a: {type: string}}, additionalProperties: false}
        e: {x-kubernetes-preserve-unknown-fields: false}
# Structure.
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a: {}
        b: {type: array}
        c: {type: string, pattern: "(?=a)"}
        d: {type: string, anyOf: [{type: string, description: a}], not: {default: a, properties: {metadata: {}}}}
        e: {x-kubernetes-int-or-string: true, x-kubernetes-preserve-unknown-fields: true}
        f: {x-kubernetes-embedded-resource: true}
        kind: {type: integer}
        metadata: {type: object, properties: {labels: {type: object}, name: {type: string, default: a}}}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - {op: add, path: /spec/versions/0/schema/openAPIV3Schema/oneOf, value: [{properties: {other: {}}}]}
    - {op: add, path: /spec/versions/0/schema/openAPIV3Schema/nullable, value: true}
    - {op: add, path: /spec/versions/0/schema/openAPIV3Schema/additionalProperties, value: true}
    - {op: add, path: /spec/versions/0/subresources, value: {status: {}}}
# Lists and maps.
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a: {type: string, x-kubernetes-list-type: bag, x-kubernetes-map-type: loose}
        b: {type: array, items: {type: object, nullable: true}, x-kubernetes-list-type: set}
        c: {type: array, items: {type: string}, x-kubernetes-list-type: map}
        d: {type: array, items: {type: string}, x-kubernetes-list-map-keys: [a]}
        e:
          type: array
          items: {type: object, properties: {a: {type: object, nullable: true}}}
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [a, b]
# Defaults.
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a: {type: integer, default: a}
        b: {type: object, default: {unknown: 1}}
        c: {type: object, default: {a: 0}, required: [b], properties: {a: {type: integer, minimum: 1}}}
        d: {type: object, default: {}, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
# Rules.
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a:
          type: string
          x-kubernetes-validations: [{rule: " "}, {rule: "true", message: "a\nb", reason: Because, fieldPath: .b}]
# Valid.
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
        b: {x-kubernetes-int-or-string: true, allOf: [{anyOf: [{type: integer}, {type: string}]}, {pattern: a}]}
        c: {type: string, format: unheard-of, pattern: '^[\w-.]{,2}\Q*\E$'}
        metadata: {type: object, properties: {name: {type: string, maxLength: 5}}}
- delete: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
  ignore: [status.conditions.*.message]
