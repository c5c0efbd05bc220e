- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {ingressClassName: A, defaultBackend: {}, tls: [{hosts: [A], secretName: A}], rules: [{host: 192.0.2.1, http: {}}, {host: 'a.*'}]}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {rules: [{http: {paths: [{}, {pathType: X, backend: {service: {name: a, port: {number: 80}}}}, {pathType: Exact, path: a, backend: {service: {name: a, port: {number: 80}}}}, {pathType: Prefix, path: /a/.., backend: {service: {name: a, port: {number: 80}}}}, {pathType: ImplementationSpecific, path: a, backend: {service: {name: a, port: {number: 80}}}}]}}]}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {defaultBackend: {service: {}}}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {defaultBackend: {service: {name: 1a, port: {name: a, number: 1}}}}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {defaultBackend: {service: {name: a, port: {name: A_}}}}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {defaultBackend: {service: {name: a, port: {number: 70000}}}}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {defaultBackend: {resource: {apiGroup: A}}}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a}, spec: {defaultBackend: {resource: {kind: a, name: a}, service: {}}}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses?dryRun=All
  body: {metadata: {name: a, annotations: {kubernetes.io/ingress.class: b}}, spec: {ingressClassName: a, rules: [{}]}}
- put: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a?dryRun=All
  body: {metadata: {name: a}, spec: {tls: [{hosts: ['*.a.b']}], rules: [{host: '*.a.b', http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}, {host: b}, {host: c}, {host: d}]}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses
  body: {metadata: {name: a}, spec: {tls: [{hosts: ['*.a.b']}], rules: [{host: '*.a.b', http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}, {host: b}, {host: c}, {host: d}]}}
- put: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a?dryRun=All
  body: {metadata: {name: a}, spec: {tls: [{hosts: ['*.a.b']}], rules: [{host: '*.a.b', http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}, {host: b}, {host: c}, {host: d}]}}
- merge: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a
  body: {spec: {ingressClassName: a}}
- merge: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a/status
  body: {status: {loadBalancer: {ingress: [{ip: a}, {hostname: 192.0.2.1}]}}}
- merge: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a/status
  body: {status: {loadBalancer: {ingress: [{hostname: b}, {ip: 192.0.2.1}]}}}
- get: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a
  accept: table
- delete: /apis/networking.k8s.io/v1/namespaces/$NS/ingresses/a

- post: /apis/networking.k8s.io/v1/ingressclasses?dryRun=All
  body: {metadata: {name: $NS}, spec: {controller: a, parameters: {scope: Namespace}}}
- post: /apis/networking.k8s.io/v1/ingressclasses?dryRun=All
  body: {metadata: {name: $NS}, spec: {controller: a/b, parameters: {kind: a, name: a, namespace: a}}}
- post: /apis/networking.k8s.io/v1/ingressclasses?dryRun=All
  body: {metadata: {name: $NS}, spec: {controller: a/b, parameters: {kind: a, name: a, scope: X}}}
- put: /apis/networking.k8s.io/v1/ingressclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {controller: a.b/c/d, parameters: {apiGroup: a.b, kind: K, name: a}}}
- post: /apis/networking.k8s.io/v1/ingressclasses
  body: {metadata: {name: $NS}, spec: {controller: a.b/c/d, parameters: {apiGroup: a.b, kind: K, name: a}}}
- put: /apis/networking.k8s.io/v1/ingressclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {controller: a.b/c/d, parameters: {apiGroup: a.b, kind: K, name: a}}}
- merge: /apis/networking.k8s.io/v1/ingressclasses/$NS
  body: {spec: {controller: a.b/e}}
- get: /apis/networking.k8s.io/v1/ingressclasses/$NS
  accept: table
- delete: /apis/networking.k8s.io/v1/ingressclasses/$NS

- post: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies?dryRun=All
  body: {metadata: {name: a}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies?dryRun=All
  body: {metadata: {name: a}, spec: {podSelector: {matchLabels: {'a b': c}, matchExpressions: [{key: a, operator: In}, {key: a, operator: X}]}, policyTypes: [X]}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies?dryRun=All
  body: {metadata: {name: a}, spec: {policyTypes: [Ingress, Egress, Egress], ingress: [{ports: [{protocol: X, port: 0}, {port: a, endPort: 1}, {port: 2, endPort: 1}, {endPort: 1}]}]}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies?dryRun=All
  body: {metadata: {name: a}, spec: {ingress: [{from: [{}, {ipBlock: {}, podSelector: {}}, {ipBlock: {cidr: a}}, {ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/8, 11.0.0.0/16, a]}}]}]}}
- put: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies/a?dryRun=All
  body: {metadata: {name: a}, spec: {podSelector: {matchLabels: {a: b}}, egress: [{ports: [{port: 1, endPort: 2}, {}], to: [{ipBlock: {cidr: 10.0.0.1/8, except: [10.1.0.0/16]}}]}]}}
- post: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies
  body: {metadata: {name: a}, spec: {podSelector: {matchLabels: {a: b}}, egress: [{ports: [{port: 1, endPort: 2}, {}], to: [{ipBlock: {cidr: 10.0.0.1/8, except: [10.1.0.0/16]}}]}]}}
- put: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies/a?dryRun=All
  body: {metadata: {name: a}, spec: {podSelector: {matchLabels: {a: b}}, egress: [{ports: [{port: 1, endPort: 2}, {}], to: [{ipBlock: {cidr: 10.0.0.1/8, except: [10.1.0.0/16]}}]}]}}
- merge: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies/a
  body: {spec: {egress: null}}
- get: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies/a
  accept: table
- delete: /apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies/a

- post: /apis/networking.k8s.io/v1/servicecidrs?dryRun=All
  body: {metadata: {name: $NS}, spec: {cidrs: []}}
- post: /apis/networking.k8s.io/v1/servicecidrs?dryRun=All
  body: {metadata: {name: $NS}, spec: {cidrs: [10.200.0.0/24, 'fd00::/64']}}
- post: /apis/networking.k8s.io/v1/servicecidrs?dryRun=All
  body: {metadata: {name: $NS}, spec: {cidrs: [10.200.0.1/24]}}
- post: /apis/networking.k8s.io/v1/servicecidrs?dryRun=All
  body: {metadata: {name: $NS}, spec: {cidrs: [10.200.0.0/24, 10.201.0.0/24]}}
- post: /apis/networking.k8s.io/v1/servicecidrs?dryRun=All
  body: {metadata: {name: $NS}, spec: {cidrs: [a, b, c]}}

- post: /apis/networking.k8s.io/v1/ipaddresses?dryRun=All
  body: {metadata: {name: 192.0.2.77}, spec: {parentRef: {group: A, namespace: a/b}}}
- post: /apis/networking.k8s.io/v1/ipaddresses?dryRun=All
  body: {metadata: {name: 'FD00::1'}}
- put: /apis/networking.k8s.io/v1/ipaddresses/192.0.2.77?dryRun=All
  body: {metadata: {name: 192.0.2.77}, spec: {parentRef: {group: a.b, resource: things, namespace: a, name: b}}}
- post: /apis/networking.k8s.io/v1/ipaddresses
  body: {metadata: {name: 192.0.2.77}, spec: {parentRef: {group: a.b, resource: things, namespace: a, name: b}}}
- put: /apis/networking.k8s.io/v1/ipaddresses/192.0.2.77?dryRun=All
  body: {metadata: {name: 192.0.2.77}, spec: {parentRef: {group: a.b, resource: things, namespace: a, name: b}}}
- merge: /apis/networking.k8s.io/v1/ipaddresses/192.0.2.77
  body: {spec: {parentRef: {name: c}}}
- get: /apis/networking.k8s.io/v1/ipaddresses/192.0.2.77
  ignore: [columnDefinitions.2]
  accept: table
- delete: /apis/networking.k8s.io/v1/ipaddresses/192.0.2.77
