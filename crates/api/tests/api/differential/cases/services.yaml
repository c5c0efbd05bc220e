# What is accepted, and its defaults.
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], selector: {a: b}, sessionAffinity: ClientIP, externalIPs: [192.0.2.1]}}
  ignore: [spec.clusterIP, spec.clusterIPs]
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}, ipFamilyPolicy: PreferDualStack, trafficDistribution: PreferSameNode}}
  ignore: [spec.clusterIP, spec.clusterIPs]
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {clusterIP: None}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {clusterIP: None, selector: {a: b}}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {clusterIP: None, ipFamilies: [IPv6]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {clusterIP: None, ipFamilyPolicy: SingleStack, ipFamilies: [IPv6]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {type: ExternalName, externalName: example.com., internalTrafficPolicy: Local}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerClass: a/b, loadBalancerSourceRanges: [' 10.0.0.1/8 ']}}
  ignore: [spec.clusterIP, spec.clusterIPs, spec.ports.*.nodePort, spec.healthCheckNodePort]
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], type: LoadBalancer, allocateLoadBalancerNodePorts: false}}
  ignore: [spec.clusterIP, spec.clusterIPs]

# What is refused.
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: 1a}, spec: {ports: [{port: 80}]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {type: Other, sessionAffinity: Other, selector: {'a b': c}, ports: [{port: 80}]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 0, protocol: X, appProtocol: 'a b'}, {name: A, port: 1, targetPort: a_b}, {name: A, port: 1, targetPort: 70000, nodePort: 30001}]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {type: ExternalName}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {type: ExternalName, externalName: A_b, clusterIP: None, ipFamilies: [IPv4], ipFamilyPolicy: SingleStack}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {type: NodePort, clusterIP: None, ports: [{port: 80}]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], externalIPs: [a, 0.0.0.0, 127.0.0.1, 169.254.0.1, 224.0.0.1, 'fe80::1']}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], externalTrafficPolicy: Local, healthCheckNodePort: 30001, internalTrafficPolicy: X, trafficDistribution: X}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], type: NodePort, externalTrafficPolicy: X}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], loadBalancerClass: a, allocateLoadBalancerNodePorts: true, loadBalancerSourceRanges: [a]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], type: LoadBalancer, loadBalancerClass: 'a b'}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 0}}}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: a}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 192.0.2.1}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.0}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 'fd00::1'}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIPs: [10.96.0.9]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.9, clusterIPs: [10.96.0.8]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.9, clusterIPs: [10.96.0.9, 10.96.0.8]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.9, clusterIPs: [10.96.0.9, 'fd00::1']}}
  ignoreCauses: ["spec.clusterIPs[1]"]
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: None, clusterIPs: [None, 10.96.0.8]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.9, ipFamilies: [IPv6]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], ipFamilies: [IPv6]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], ipFamilies: [IPv4, IPv4, X], ipFamilyPolicy: X}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], ipFamilies: [IPv4, IPv6]}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], ipFamilies: [IPv4, IPv6], ipFamilyPolicy: PreferDualStack}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {ports: [{port: 80}], ipFamilyPolicy: RequireDualStack}}
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x}, spec: {type: NodePort, ports: [{port: 80, nodePort: 80}]}}
  differs: "a dry run upstream does not check the range"
- post: /api/v1/namespaces/$NS/services?dryRun=All
  body: {metadata: {name: x, annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: a, service.kubernetes.io/topology-mode: a, service.kubernetes.io/topology-aware-hints: b}}, spec: {ports: [{port: 80}]}}
