- post: /api/v1/nodes
  body:
    metadata: {name: $NS, labels: {node-role.kubernetes.io/b: "", kubernetes.io/role: a}}
    spec: {unschedulable: true, configSource: {configMap: {name: a, namespace: a, kubeletConfigKey: a}}}
    status:
      capacity: {cpu: "1.0001", pods: "10"}
      conditions: [{type: Ready, status: "False"}]
      addresses: [{type: InternalIP, address: 192.0.2.1}]
      nodeInfo: {kubeletVersion: v1.34.0, osImage: Linux}
- get: /api/v1/nodes?fieldSelector=spec.unschedulable%3Dtrue,metadata.name%3D$NS
  accept: table
- merge: /api/v1/nodes/$NS
  body: {spec: {podCIDR: 10.1.0.0/24, providerID: a}, status: {capacity: {cpu: "9"}}}
- merge: /api/v1/nodes/$NS
  body: {spec: {podCIDR: 10.2.0.0/24, providerID: b, externalID: c}}
- merge: /api/v1/nodes/$NS
  body: {spec: {taints: [{key: "a b", value: "c d"}, {key: a, effect: Never}, {key: b, effect: NoExecute}, {key: b, effect: NoExecute}]}}
- merge: /api/v1/nodes/$NS/status
  body: {status: {addresses: [{type: Hostname, address: a}, {type: Hostname, address: a}]}}
- merge: /api/v1/nodes/$NS/status
  body: {status: {capacity: {cpu: "-1", pods: "1.5"}, allocatable: {example.com/gpu: 500m}}}
- merge: /api/v1/nodes/$NS/status
  body: {metadata: {labels: {a: b}}, spec: {unschedulable: false}, status: {allocatable: null}}
- post: /api/v1/nodes?dryRun=All
  body: {metadata: {name: $NS-b}, spec: {podCIDRs: [10.1.0.1/24, "fd00::/64"]}}
- post: /api/v1/nodes
  body: {metadata: {name: $NS-b}, spec: {podCIDRs: [10.1.0.0/24, 10.2.0.0/24]}}
- post: /api/v1/nodes
  body: {metadata: {name: $NS-b}, spec: {podCIDR: 10.1.0.0}}
- delete: /api/v1/nodes/$NS
