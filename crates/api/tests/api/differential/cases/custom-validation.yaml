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
                  properties:
                    count: {type: integer, minimum: 1, maximum: 10, exclusiveMaximum: true, multipleOf: 2}
                    ratio: {type: number, multipleOf: 0.1}
                    word: {type: string, minLength: 2, maxLength: 3, pattern: '^\w+$'}
                    colour: {type: string, enum: [red, blue], default: red}
                    maybe: {type: string, nullable: true}
                    port: {x-kubernetes-int-or-string: true}
                    set: {type: array, minItems: 1, maxItems: 2, items: {type: string}, x-kubernetes-list-type: set}
                    keyed:
                      type: array
                      items: {type: object, required: [a], properties: {a: {type: string}, b: {type: integer, default: 1}}}
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [a, b]
                    map: {type: object, minProperties: 1, maxProperties: 1, additionalProperties: {type: boolean}}
                    either: {type: object, properties: {a: {type: string}, b: {type: string}}, oneOf: [required: [a], required: [b]]}
                    both: {type: string, allOf: [minLength: 2, pattern: a], not: {enum: [b]}}
                    free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {strict: {type: object}}}
                    inner: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: string}}}
                    bsonobjectid: {type: string, format: bsonobjectid}
                    byte: {type: string, format: byte}
                    cidr: {type: string, format: cidr}
                    creditcard: {type: string, format: creditcard}
                    date: {type: string, format: date}
                    date-time: {type: string, format: date-time}
                    duration: {type: string, format: duration}
                    email: {type: string, format: email}
                    hexcolor: {type: string, format: hexcolor}
                    hostname: {type: string, format: hostname}
                    ipv4: {type: string, format: ipv4}
                    ipv6: {type: string, format: ipv6}
                    isbn10: {type: string, format: isbn10}
                    isbn13: {type: string, format: isbn13}
                    mac: {type: string, format: mac}
                    rgbcolor: {type: string, format: rgbcolor}
                    ssn: {type: string, format: ssn}
                    uri: {type: string, format: uri}
                    uuid: {type: string, format: uuid}
                    uuid4: {type: string, format: uuid4}
  ignore: [status.conditions, status.acceptedNames]
- get: /apis/$NS.test/v1/namespaces/$NS/toys
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec:
      count: 2
      ratio: 0.3
      word: abc
      colour: null
      maybe: null
      port: http
      map: {a: true, b: null}
      keyed: [{a: a}, {a: a, b: 2, c: 3}]
      either: {b: b}
      free: {any: [{thing: null}], strict: {unknown: 1}}
      inner: {apiVersion: v1, kind: Pod, metadata: {labels: {a: b}, unknown: 1}, spec: a, status: b}
      unknown: 1
- post: /apis/$NS.test/v1/namespaces/$NS/toys?fieldValidation=Strict
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {unknown: 1}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {count: 0, ratio: 0.35, word: a, colour: green, set: [], map: {}, either: {}, both: b, inner: {}}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {count: 10, word: abcd, set: [a, b, a], keyed: [{a: a}, {a: a, b: 1}, {}], either: {a: a, b: b}}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {count: 3, word: éé, port: 1.5, set: [null], map: {a: 1, b: true}, maybe: [], free: a}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {inner: {apiVersion: a/b/c, kind: a b, metadata: {name: a/b, labels: {a b: c}}}}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec: {inner: {apiVersion: v1, kind: Pod, metadata: {name: 1}}}
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec:
      bsonobjectid: "507f1f77bcf86cd799439011"
      byte: "YQ=="
      cidr: "10.0.0.0/8"
      creditcard: "4111 1111 1111 1111"
      date: "2020-02-29"
      date-time: "2020-01-01T00:00:00.1+01:00"
      duration: "3 days"
      email: "A <a@b>"
      hexcolor: "#fff"
      hostname: "a-b.example.com"
      ipv4: "01.2.3.4"
      ipv6: "::1"
      isbn10: "080442957X"
      isbn13: "978-0-306-40615-7"
      mac: "0000.5e00.5301"
      rgbcolor: "rgb(0, 10,255)"
      ssn: "123-45-6789"
      uri: "https://a:1/b%20c"
      uuid: "123e4567e89b12d3a456426614174000"
      uuid4: "123e4567-e89b-42d3-a456-426614174000"
- post: /apis/$NS.test/v1/namespaces/$NS/toys?dryRun=All
  body:
    apiVersion: $NS.test/v1
    kind: Toy
    metadata: {name: a}
    spec:
      bsonobjectid: "507f"
      byte: "YQ"
      cidr: "10.0.0.0/33"
      creditcard: "4111 1111 1111 1112"
      date: "2021-02-29"
      date-time: "2020-01-01T24:00:00Z"
      duration: "1y"
      email: "a@"
      hexcolor: "#ffff"
      hostname: "a.b1"
      ipv4: "1.2.3"
      ipv6: "1.2.3.4"
      isbn10: "0804429571"
      isbn13: "9780306406158"
      mac: "00:00"
      rgbcolor: "rgb(0,0,256)"
      ssn: "123456789"
      uri: "a/b"
      uuid: "123e"
      uuid4: "123e4567-e89b-12d3-a456-426614174000"
- delete: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/toys.$NS.test
  ignore: [status.conditions.*.message]
