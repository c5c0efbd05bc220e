- put: /api/v1/namespaces/$NS/endpoints/a
  body:
    metadata: {name: a}
    subsets:
      - {addresses: [{ip: 10.0.0.2}, {ip: "fd00::1", hostname: a}], ports: [{name: b, port: 81}, {name: a, port: 80}]}
      - {notReadyAddresses: [{ip: 10.0.0.3}]}
      - {addresses: [{ip: 10.0.0.4}]}
- post: /api/v1/namespaces/$NS/endpoints
  body: {metadata: {name: b}}
- get: /api/v1/namespaces/$NS/endpoints
  accept: table
- merge: /api/v1/namespaces/$NS/endpoints/a
  body:
    subsets:
      - {ports: [{port: 0, protocol: X}, {name: A, port: 1, appProtocol: "a b"}]}
      - {addresses: [{ip: a}, {ip: 127.0.0.1, hostname: a.b, nodeName: A}], notReadyAddresses: [{ip: 169.254.1.1}]}
- delete: /api/v1/namespaces/$NS/endpoints/a

- post: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices
  body:
    metadata: {name: a}
    addressType: IPv4
    endpoints: [{addresses: [10.0.0.1, 10.0.0.2, 10.0.0.3, 10.0.0.4], deprecatedTopology: {a: b}, hints: {forNodes: [{name: a}]}}]
    ports: [{port: 80}, {name: b}]
- post: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices
  body: {metadata: {name: b}, addressType: FQDN}
- get: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices
  accept: table
- merge: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/a
  body: {metadata: {labels: {a: b}}}
- merge: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/a
  body: {addressType: IPv6}
- merge: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/a
  body:
    endpoints:
      - {hostname: a.b, nodeName: A}
      - {addresses: [a, "fd00::1", 127.0.0.1], hints: {forZones: [{name: "a b"}, {name: c}, {name: c}], forNodes: [{name: A}]}}
    ports: [{protocol: X, port: 70000}, {appProtocol: "a b"}, {name: A}]
  ignoreCauses: ["endpoints[1].addresses", "endpoints[1].addresses[1]"]
- merge: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/b
  body: {endpoints: [{addresses: [a, a.example.]}]}
- post: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices
  body: {metadata: {name: c}, addressType: Other}
- put: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/b
  body: {metadata: {name: b}, addressType: FQDN, ports: [{port: 1}]}
- delete: /apis/discovery.k8s.io/v1/namespaces/$NS/endpointslices/b
