# What is asked for by value is taken, kept through updates, and given back.
- post: /api/v1/namespaces/$NS/services
  body: {metadata: {name: a}, spec: {type: NodePort, clusterIP: 10.96.0.53, ports: [{name: a, port: 53, nodePort: 30053}, {name: b, port: 53, protocol: UDP}]}}
- post: /api/v1/namespaces/$NS/services
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.53}}
  dryRunDiffers: "upstream does not see that the address is taken"
- post: /api/v1/namespaces/$NS/services
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.1}}
  dryRunDiffers: "upstream does not see that the address is taken"
- post: /api/v1/namespaces/$NS/services
  body: {metadata: {name: x}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30053}]}}
- post: /api/v1/namespaces/$NS/services
  body: {metadata: {name: x}, spec: {type: NodePort, ports: [{name: a, port: 80, nodePort: 30054}, {name: b, port: 81, nodePort: 30054}]}}
- post: /api/v1/namespaces/$NS/services
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30053}}
- put: /api/v1/namespaces/$NS/services/a
  body: {metadata: {name: a}, spec: {type: NodePort, ports: [{name: a, port: 54}, {name: b, port: 54, protocol: UDP}]}}
- get: /api/v1/namespaces/$NS/services?fieldSelector=spec.type%3DNodePort,spec.clusterIP%3D10.96.0.53
  accept: table
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {clusterIP: 10.96.0.54}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {clusterIP: None}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {ipFamilies: [IPv6]}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {ipFamilyPolicy: PreferDualStack}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {ipFamilyPolicy: RequireDualStack}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {ipFamilyPolicy: SingleStack}}
- merge: /api/v1/namespaces/$NS/services/a/status
  body: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}

# Through each type.
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30055, loadBalancerClass: a/b}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {healthCheckNodePort: 30056, loadBalancerClass: a/c}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {healthCheckNodePort: null}}
- merge: /api/v1/namespaces/$NS/services/a/status
  body: {status: {loadBalancer: {ingress: [{ip: a, ipMode: X}, {hostname: 192.0.2.1, ipMode: VIP}]}}}
- get: /api/v1/namespaces/$NS/services
  accept: table
- merge: /api/v1/namespaces/$NS/services/a/status
  body: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: a.example}]}}}
- get: /api/v1/namespaces/$NS/services
  accept: table
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {allocateLoadBalancerNodePorts: false, ports: [{name: a, port: 54}]}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {type: NodePort, ports: [{name: a, port: 54, nodePort: 30056}]}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {type: ClusterIP}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {type: ExternalName, externalName: a.example}}
- get: /api/v1/namespaces/$NS/services
  accept: table
- put: /api/v1/namespaces/$NS/services/b
  body: {metadata: {name: b}, spec: {type: NodePort, clusterIP: 10.96.0.53, ports: [{port: 80, nodePort: 30053}]}}
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {type: ClusterIP, clusterIP: 10.96.0.53}}
  dryRunDiffers: "upstream does not see that the address is taken"
- delete: /api/v1/namespaces/$NS/services/b
- merge: /api/v1/namespaces/$NS/services/a
  body: {spec: {type: ClusterIP, clusterIP: 10.96.0.53}}
- delete: /api/v1/namespaces/$NS/services/a
- post: /api/v1/namespaces/$NS/services
  body: {metadata: {name: c}, spec: {clusterIP: None}}
- merge: /api/v1/namespaces/$NS/services/c
  body: {spec: {clusterIP: 10.96.0.53, ports: [{port: 80}]}}
- merge: /api/v1/namespaces/$NS/services/c
  body: {spec: {selector: {a: b}}}
- merge: /api/v1/namespaces/$NS/services/c
  body: {spec: {ipFamilyPolicy: SingleStack}}
- merge: /api/v1/namespaces/$NS/services/c
  body: {spec: {selector: {a: b}}}
