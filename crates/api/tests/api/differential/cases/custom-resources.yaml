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
          subresources:
            status: {}
            scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
          selectableFields: [jsonPath: .spec.colour, jsonPath: .spec.replicas]
          additionalPrinterColumns:
            - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type == "Ready")].status'}
            - {name: Tags, type: string, jsonPath: .spec.tags, priority: 1}
            - {name: First, type: string, jsonPath: ".spec.tags[*]"}
            - {name: Last, type: string, jsonPath: ".spec.tags[-1:]"}
            - {name: Tier, type: string, jsonPath: '.metadata.labels.a\.test/tier'}
            - {name: Size, type: integer, format: int32, jsonPath: .spec.replicas}
            - {name: Wrong, type: boolean, jsonPath: .spec.colour}
            - {name: When, type: date, jsonPath: .spec.colour}
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    replicas: {type: integer}
                    colour: {type: string}
                    tags: {type: array, items: {type: string}}
                status:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {replicas: {type: integer, maximum: 5}}
        - name: v2
          served: true
          storage: false
          deprecated: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec: {type: object, properties: {colour: {type: string, default: grey}, new: {type: string}}}
  ignore: [status.conditions, status.acceptedNames]
- get: /apis/$NS.test/v1/namespaces/$NS/toys
- get: /apis/$NS.test
- post: /apis/$NS.test/v1/namespaces/$NS/toys
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {replicas: 1, colour: red, tags: [a, b]}
    status: {replicas: 1}
- post: /apis/$NS.test/v2/namespaces/$NS/toys
  body:
    apiVersion: $NS.test/v2
    kind: Toy
    metadata: {name: b}
    spec: {new: a}
- post: /apis/$NS.test/v1/namespaces/$NS/toys
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: c}
    spec: {}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: d}
    spec: {replicas: -1}
- get: /apis/$NS.test/v2/namespaces/$NS/toys
# Only a change outside the metadata and the status is a new generation.
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a
  body: {metadata: {labels: {a.test/tier: gold}}, status: {replicas: 2}}
# Who manages metadata that the server sets or puts back differs.
- ignoreBelow: ["**.f:metadata"]
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a/status
  body:
    metadata: {labels: {b: c}}
    spec: {replicas: 9}
    status: {replicas: 2, selector: a=b, conditions: [{type: Old, status: "False"}, {type: Ready, status: "True"}]}
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a/status
  body: {status: {replicas: 6, selector: 1}}
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a/scale
  body: {spec: {replicas: 3}}
- {get: /apis/$NS.test/v1/namespaces/$NS/toys/a/scale, accept: table, ignore: [columnDefinitions.3.type]}
- get: /apis/$NS.test/v1/namespaces/$NS/toys/a
- get: /apis/$NS.test/v1/namespaces/$NS/toys
  accept: table
- get: /apis/$NS.test/v1/namespaces/$NS/toys?fieldSelector=spec.colour=red,spec.replicas=3
- get: /apis/$NS.test/v1/namespaces/$NS/toys?fieldSelector=spec.replicas=
- get: /apis/$NS.test/v1/namespaces/$NS/toys?fieldSelector=spec.tags=a
- put: /apis/$NS.test/v1/namespaces/$NS/toys/a
  body: {apiVersion: $NS.test/v1, kind: Toy, metadata: {name: a}}
- patch: /apis/$NS.test/v1/namespaces/$NS/toys/a
  body: {}
# A stricter schema, with a new default, applies to what is read and to what changes.
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
  body:
    - {op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/colour/enum, value: [blue]}
    - {op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size, value: {type: integer, default: 7}}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: d}
    spec: {colour: red}
- get: /apis/$NS.test/v1/namespaces/$NS/toys/a
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a
  body: {spec: {replicas: 4}}
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a
  body: {spec: {colour: green}}
- delete: /apis/$NS.test/v1/namespaces/$NS/toys/a
- delete: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
  ignore: [status.conditions.*.message]
