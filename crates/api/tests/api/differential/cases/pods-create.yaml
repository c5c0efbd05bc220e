# Pods that are accepted: their defaults, and what the server sets.
- post: &pods /api/v1/namespaces/$NS/pods?dryRun=All
  body: {metadata: {name: a, generation: 7}, spec: {<<: &base {automountServiceAccountToken: false, containers: [{name: c, image: i}]}}, status: {phase: Running}}
- post: *pods
  body:
    metadata: {name: a}
    spec:
      <<: *base
      hostNetwork: true
      terminationGracePeriodSeconds: -5
      serviceAccount: default
      initContainers: [{name: s, image: "i:1", restartPolicy: Always, ports: [{containerPort: 81}], resources: {limits: {cpu: 0.0001}}}]
      containers:
        - name: c
          image: i:latest
          ports: [{containerPort: 80}]
          livenessProbe: {grpc: {port: 1}}
          readinessProbe: {httpGet: {port: http}, successThreshold: 2}
          lifecycle: {preStop: {sleep: {}}, postStart: {httpGet: {port: 1}}}
          envFrom: [{configMapRef: {name: a-}}]
          env:
            - {name: 1.a b, valueFrom: {fieldRef: {fieldPath: spec.host}}}
            - {name: b, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
            - {name: c, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['A.b/C']"}}}
- post: *pods
  body:
    metadata: {name: pull-policies}
    spec:
      <<: *base
      containers: [{name: a, image: A}, {name: b, image: "a@sha256:00"}, {name: c, image: A.b/c}, {name: d, image: a b}, {name: e, image: "h:5000/a"},
        {name: f, image: "a:latest@sha256:0000000000000000000000000000000000000000000000000000000000000000"}, {name: g, image: "h:5000/a:1"}]
- post: *pods
  body:
    metadata: {name: volumes}
    spec:
      <<: *base
      volumes:
        - {name: a}
        - {name: b, hostPath: {path: /a}}
        - {name: c, secret: {secretName: A, items: [{key: a, path: .}, {key: b, path: ./..data}]}}
        - {name: d, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.labels}}]}}
        - {name: e, projected: {sources: [{}, {serviceAccountToken: {path: t}}, {downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.uid}}]}}]}}
        - {name: f, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1.0001}}}}}}
        - {name: g, rbd: {monitors: [a], image: a}}
        - {name: h, azureDisk: {diskName: a, diskURI: "https://a"}}
        - {name: i, iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a"}}
        - {name: j, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
        - {name: k, csi: {driver: A.b}}
        - {name: l, emptyDir: {medium: Other, sizeLimit: 1024Mi}}
# What only a file is refused.
- post: *pods
  body:
    metadata: {name: lax}
    spec:
      <<: *base
      hostAliases: [{ip: 010.0.0.01}, {ip: "::00001"}]
      dnsConfig: {nameservers: [01.1.1.1], searches: [_a.b., .], options: [{name: a b, value: ""}]}
      initContainers: [{name: s, image: i, restartPolicy: Always, ports: [{containerPort: 2, hostPort: 9}]}]
      containers: [{name: c, image: i, workingDir: "a\0", ports: [{containerPort: 1, hostPort: 9}, {containerPort: 2, hostIP: x}]}]
- post: *pods
  body:
    metadata: {name: gated}
    spec:
      <<: *base
      hostnameOverride: a
      volumes: [{name: v}, {name: w, projected: {sources: [{clusterTrustBundle: {path: p}}, {podCertificate: {keyType: k}}]}}]
      initContainers: [{name: i, image: i, restartPolicy: Never}]
      containers: [{name: c, image: i, restartPolicy: Always, restartPolicyRules: [{action: Restart}], lifecycle: {stopSignal: SIGINT}, volumeMounts: [{name: v, mountPath: /v}]}]
- post: *pods
  body:
    metadata: {name: placed, labels: {a: b, c: d}}
    spec:
      <<: *base
      schedulingGates: [{name: a}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: a b, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}, matchLabelKeys: [a, x]}]
      affinity:
        nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: In, values: [a b]}]}}]}
        podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [c]}]}
        podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: a, labelSelector: {}, matchLabelKeys: [c]}}]}
- post: *pods
  body:
    metadata:
      name: annotated
      annotations:
        container.apparmor.security.beta.kubernetes.io/c: localhost/x
        container.apparmor.security.beta.kubernetes.io/d: runtime/default
        seccomp.security.alpha.kubernetes.io/pod: docker/default
        controller.kubernetes.io/pod-deletion-cost: "-5"
    spec: {<<: *base, securityContext: {appArmorProfile: {type: RuntimeDefault}, seccompProfile: {type: RuntimeDefault}}, containers: [{name: c, image: i}, {name: d, image: i}]}
# The QoS class, and a pod's own resources.
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, containers: [{name: c, image: i, resources: {limits: {cpu: 1, memory: 1Gi, a.b/c: 1}}}]}}
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, containers: [{name: c, image: i, resources: {limits: {cpu: 0, ephemeral-storage: 1}}}]}}
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, resources: {limits: {cpu: 2, memory: 1Gi}}}}
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, resources: {limits: {cpu: 2}}, containers: [{name: c, image: i, resources: {requests: {cpu: 0.5}, limits: {memory: 1Mi, hugepages-2Mi: 4Mi}}}]}}
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, resources: {requests: {cpu: 2}}, containers: [{name: c, image: i, resources: {limits: {memory: 1Mi, hugepages-2Mi: 4Mi}}}]}}
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, resources: {}, containers: [{name: c, image: i, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}
  differs: "pod-level resources that name no amount do not hide those of the containers"
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, resources: {requests: {cpu: 0}}, containers: [{name: c, image: i, resources: {limits: {memory: 1Gi}}}]}}
  differs: "pod-level resources that name no amount do not hide those of the containers"
- post: *pods
  body: {metadata: {name: a}, spec: {<<: *base, os: {name: windows}, hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true, runAsUserName: 'NT AUTHORITY\SYSTEM'}}}}
