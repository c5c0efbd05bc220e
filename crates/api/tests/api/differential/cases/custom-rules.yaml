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
                spec:
                  type: object
                  x-kubernetes-validations:
                    - {rule: "self.least <= self.most", reason: FieldValueForbidden, fieldPath: .least}
                  properties:
                    least: {type: integer, x-kubernetes-validations: [rule: "self >= oldSelf"]}
                    most: {type: integer}
                    wait: {type: string, format: duration, x-kubernetes-validations: [rule: "self < duration('1m')"]}
                    names:
                      type: object
                      maxProperties: 2
                      additionalProperties: {type: string, maxLength: 3, x-kubernetes-validations: [rule: "self.matches('^a')"]}
  ignore: [status.conditions, status.acceptedNames]
- get: /apis/$NS.test/v1/namespaces/$NS/toys
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {least: 2, most: 1, wait: 61s, names: {a: a, b: b}}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {least: 1}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {least: 2, most: 1, names: {a: long}}
- post: /apis/$NS.test/v1/namespaces/$NS/toys
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {least: 1, most: 2, wait: 59s}
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a
  body: {spec: {least: 0}}
- merge: /apis/$NS.test/v1/namespaces/$NS/toys/a
  body: {spec: {least: 2}}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a: {type: string, x-kubernetes-validations: [rule: "self ==", {rule: "true", optionalOldSelf: true}]}
        b: {type: array, maxItems: 1, items: {type: integer, x-kubernetes-validations: [rule: "self == oldSelf"]}}
- jsonpatch: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test?dryRun=All
  body:
    - op: add
      path: /spec/versions/0/schema/openAPIV3Schema/properties
      value:
        a: {type: integer, default: 1, x-kubernetes-validations: [rule: "self > 1"]}
- delete: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
  ignore: [status.conditions.*.message]
