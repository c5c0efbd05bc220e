# Pods that are refused, with many faults in each.
- post: &pods /api/v1/namespaces/$NS/pods?dryRun=All
  body:
    metadata: {name: p}
    spec:
      <<: &base {automountServiceAccountToken: false, containers: [{name: c, image: i}]}
      volumes:
        - {name: v, projected: {defaultMode: 999, sources: [{secret: {items: [{mode: 999}, {key: a, path: a}]}}, {configMap: {name: a, items: [{key: a,
                        path: a}]}, downwardAPI: {items: [{path: a, mode: 999}, {path: ../b, fieldRef: {fieldPath: x}, resourceFieldRef: {}}, {path: c,
                        resourceFieldRef: {resource: limits.cpu, divisor: 3}}]}}, {serviceAccountToken: {path: /a, expirationSeconds: 1}}, {serviceAccountToken: {}}]}}
        - {name: w, downwardAPI: {defaultMode: 999, items: [{fieldRef: {fieldPath: spec.nodeName}}, {path: a, fieldRef: {apiVersion: v2, fieldPath: metadata.name}}]}}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      volumes: [{name: v}, {name: pvc, persistentVolumeClaim: {claimName: a}}]
      containers:
        - {name: c, image: i, volumeMounts: [{}, {name: v, mountPath: /a, subPath: /x, subPathExpr: ../y, mountPropagation: x, recursiveReadOnly: Enabled},
              {name: v, mountPath: /a, mountPropagation: Bidirectional, recursiveReadOnly: x}, {name: pvc, mountPath: /d}], volumeDevices: [{}, {name: v,
                devicePath: ../a}, {name: pvc, devicePath: /d}, {name: pvc, devicePath: /d}]}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      resources: {limits: {cpu: 1, foo: 1, hugepages-2Mi: 2Mi}, requests: {memory: 1}, claims: [{name: a}]}
      containers:
        - {name: c, image: i, resources: {limits: {cpu: 2, foo: 1, pods: 1, a/b: 0.5, a/c: 2, hugepages-2Mi: 5Mi, a b/c: 1, requests.a/b: 1}, requests: {
                cpu: 3, memory: 5, a/c: 1, a/d: 1, ephemeral-storage: -1}, claims: [{}, {name: x}, {name: x, request: A}]}}
  ignoreCauses: ["spec.resources.claims[0]"]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      hostNetwork: true
      hostPID: true
      hostIPC: true
      hostUsers: false
      shareProcessNamespace: true
      securityContext: {sysctls: [{name: net.a}, {name: kernel.shmmax}, {}], fsGroupChangePolicy: x, supplementalGroupsPolicy: x, seLinuxChangePolicy: x, seccompProfile: {
          type: Localhost}, appArmorProfile: {type: Localhost}}
      containers:
        - {name: c, image: ' i', ports: [{containerPort: 1, hostPort: 2}, {containerPort: 1, hostPort: 2}], securityContext: {procMount: x, privileged: true,
              allowPrivilegeEscalation: false, seccompProfile: {type: x, localhostProfile: a}, appArmorProfile: {type: Unconfined, localhostProfile: a}}}
      initContainers: [{name: c, image: i, ports: [{containerPort: 1, hostPort: 2}, {containerPort: 1, hostPort: 2}]}]
- post: *pods
  body:
    metadata: {name: p, labels: {a: b, b: c}}
    spec:
      <<: *base
      topologySpreadConstraints:
        - {matchLabelKeys: [a, a b], minDomains: 0}
        - {maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway, minDomains: 1, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [a]}
        - {maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}
      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{namespaces: [A], matchLabelKeys: [a]}, {topologyKey: a, labelSelector: {matchLabels: {
                  a: b}}, matchLabelKeys: [a, b, a b], mismatchLabelKeys: [b]}]}}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      volumes:
        - {name: v, emptyDir: {}, hostPath: {}, secret: {}, gcePersistentDisk: {}, configMap: {}, cephfs: {}, azureDisk: {}, downwardAPI: {}, nfs: {}}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      volumes:
        - {name: v, configMap: {name: a}, persistentVolumeClaim: {claimName: a}, projected: {}, csi: {}, ephemeral: {}, downwardAPI: {}}
        - {name: v, emptyDir: {sizeLimit: -1, medium: x}}
        - {emptyDir: {}}
        - {name: w, secret: {}}
      containers: [{name: c, image: i, volumeMounts: [{name: w, mountPath: /a}]}]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      containers: [{name: c, image: i, restartPolicy: Always}]
      initContainers:
        - {name: d, image: i, restartPolicy: x, lifecycle: {}, livenessProbe: {}, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}
  ignoreCauses: ["spec.initContainers[0].livenessProbe"]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      restartPolicy: Never
      containers:
        - {resizePolicy: [{}, {resourceName: cpu, restartPolicy: RestartContainer}, {resourceName: cpu, restartPolicy: x}], livenessProbe: {exec: {}, grpc: {},
              httpGet: {}, tcpSocket: {}, successThreshold: -1, terminationGracePeriodSeconds: 0}, readinessProbe: {httpGet: {httpHeaders: [{}], port: ''},
              terminationGracePeriodSeconds: 0}, startupProbe: {grpc: {}}, lifecycle: {preStop: {sleep: {seconds: 99}}, postStart: {}}, ports: [{}, {containerPort: -1,
                hostPort: -1}], env: [{}, {name: a, value: a, valueFrom: {}}, {name: a, valueFrom: {fieldRef: {}, resourceFieldRef: {}, secretKeyRef: {}}},
              {name: a, valueFrom: {fieldRef: {fieldPath: 'spec.x[''a'']'}}}, {name: a, valueFrom: {fieldRef: {fieldPath: 'metadata.labels[''a b'']'}}},
              {name: a, valueFrom: {resourceFieldRef: {resource: x, divisor: 3}}}], envFrom: [{}, {prefix: '=', configMapRef: {}, secretRef: {name: A}}]}
- post: *pods
  body:
    metadata: {name: p, annotations: {kubernetes.io/config.mirror: x, controller.kubernetes.io/pod-deletion-cost: '+1', seccomp.security.alpha.kubernetes.io/pod: x,
        container.seccomp.security.alpha.kubernetes.io/c: localhost/../a, container.apparmor.security.beta.kubernetes.io/d: x, scheduler.alpha.kubernetes.io/tolerations: x}}
    spec:
      <<: *base
      hostAliases: [{hostnames: [A]}, {ip: 01.1.1.1}]
      dnsPolicy: None
      hostname: a.b
      readinessGates: [{}]
      os: {}
      schedulingGates: [{}, {name: a}, {name: a}]
      nodeName: A
      nodeSelector: {a b: c d}
      tolerations: [{key: a b, operator: x, effect: x, tolerationSeconds: 1}, {value: a b}, {operator: Exists, value: a}]
      activeDeadlineSeconds: 0
      imagePullSecrets: [{}]
      ephemeralContainers: [{name: c}]
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a b]}]}]},
          preferredDuringSchedulingIgnoredDuringExecution: [{preference: {matchExpressions: [{key: a, operator: In, values: [a b]}]}}]}, podAntiAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {topologyKey: a, labelSelector: {matchLabels: {a: b c}}}}]}}
- post: *pods
  body:
    metadata: {name: p, annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined, container.apparmor.security.beta.kubernetes.io/c: unconfined}}
    spec:
      <<: *base
      dnsPolicy: None
      dnsConfig: {searches: [A], options: [{}]}
      os: {name: windows}
      hostPID: true
      hostUsers: true
      resources: {}
      securityContext: {runAsUser: -1, fsGroup: 1, seccompProfile: {type: RuntimeDefault}, windowsOptions: {hostProcess: true, runAsUserName: '', gmsaCredentialSpec: '',
          gmsaCredentialSpecName: A}}
      containers:
        - {name: c, image: i, securityContext: {privileged: false, appArmorProfile: {type: RuntimeDefault}, windowsOptions: {hostProcess: false}}}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      os: {name: linux}
      securityContext: {windowsOptions: {}, seccompProfile: {}, appArmorProfile: {type: Localhost, localhostProfile: ' a'}}
      dnsConfig: {nameservers: [a, 1.1.1.1, 1.1.1.1, 1.1.1.1]}
      hostUsers: false
      volumes:
        - {name: v, persistentVolumeClaim: {claimName: p-e}}
        - {name: e, ephemeral: {volumeClaimTemplate: {metadata: {name: a, labels: {a b: a}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {
                      storage: 1}}}}}}
      containers: [{name: c, image: i, volumeDevices: [{name: v, devicePath: /a}]}]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      volumes:
        - {name: v0, emptyDir: {}}
        - {name: v1, hostPath: {}}
        - {name: v2, gitRepo: {}}
        - {name: v3, gcePersistentDisk: {}}
        - {name: v4, awsElasticBlockStore: {}}
        - {name: v5, secret: {}}
        - {name: v6, nfs: {}}
        - {name: v7, iscsi: {}}
        - {name: v8, glusterfs: {}}
        - {name: v9, flocker: {}}
        - {name: v10, persistentVolumeClaim: {}}
        - {name: v11, rbd: {}}
        - {name: v12, cinder: {}}
        - {name: v13, cephfs: {}}
        - {name: v14, quobyte: {}}
        - {name: v15, downwardAPI: {}}
        - {name: v16, fc: {}}
        - {name: v17, flexVolume: {}}
        - {name: v18, configMap: {}}
        - {name: v19, azureFile: {}}
        - {name: v20, vsphereVolume: {}}
        - {name: v21, photonPersistentDisk: {}}
        - {name: v22, portworxVolume: {}}
        - {name: v23, azureDisk: {}}
        - {name: v24, storageos: {}}
        - {name: v25, projected: {}}
        - {name: v26, scaleIO: {}}
        - {name: v27, csi: {}}
        - {name: v28, ephemeral: {}}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      containers: []
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      restartPolicy: x
      dnsPolicy: x
      subdomain: A
      preemptionPolicy: PreemptLowerPriority
      os: {name: x}
      containers:
        - {name: A, image: i, imagePullPolicy: x, terminationMessagePolicy: x, ports: [{name: a--b, containerPort: 1, protocol: x}, {name: a, containerPort: 2},
              {name: a, containerPort: 3}]}
        - {name: A, image: i}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      containers:
        - {name: c, image: i, env: [{name: a, valueFrom: {fileKeyRef: {key: k}}}, {name: b, valueFrom: {fieldRef: {fieldPath: status.phase}}}, {name: c,
                valueFrom: {fieldRef: {fieldPath: metadata.labels}}}, {name: d, valueFrom: {resourceFieldRef: {resource: limits.hugepages-2Mi, divisor: 1m}}},
              {name: e, valueFrom: {configMapKeyRef: {name: a, key: a/b}}}]}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      volumes:
        - {name: a, hostPath: {path: /a/../b, type: x}}
        - {name: b, gitRepo: {repository: a, directory: /a}}
        - {name: c, iscsi: {targetPortal: a, iqn: iqn.x, lun: 256, chapAuthSession: true, initiatorName: x}}
        - {name: d, fc: {targetWWNs: [a], wwids: [a]}}
        - {name: e, flocker: {datasetName: a/b, datasetUUID: a}}
        - {name: f, flexVolume: {driver: a, options: {k8s.io/a: b}}}
        - {name: g, quobyte: {registry: a, volume: a}}
        - {name: h, awsElasticBlockStore: {volumeID: a, partition: 256}}
        - {name: i, csi: {driver: a, nodePublishSecretRef: {}}}
        - {name: j, cinder: {volumeID: a, secretRef: {}}}
        - {name: k, storageos: {volumeName: A, volumeNamespace: a.b, secretRef: {}}}
        - {name: l, azureDisk: {diskName: a, diskURI: a, kind: Managed, cachingMode: x}}
        - {name: m, ephemeral: {volumeClaimTemplate: {spec: {}}}}
        - {name: o, configMap: {name: a, defaultMode: -1, items: [{key: a, path: ..a}]}}
        - {name: p}
        - {name: p}
  ignoreCauses: ["spec.volumes[2].iscsi.initiatorName", "spec.volumes[2].iscsi.initiatorname"]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      resourceClaims: [{}, {name: a, resourceClaimName: A, resourceClaimTemplateName: B}, {name: a}]
      containers: [{name: c, image: i, resources: {claims: [{name: a, request: b}, {name: a, request: b}, {name: a}]}}]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      resources: {limits: {ephemeral-storage: 1, a.b/c: 1}}
      containers: [{name: c, image: i, resources: {limits: {hugepages-2Mi: 2Mi}}}]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      containers:
        - {name: c, image: i, securityContext: {procMount: Unmasked, runAsGroup: -1, allowPrivilegeEscalation: false, capabilities: {add: [CAP_SYS_ADMIN]},
              seccompProfile: {type: Localhost, localhostProfile: /a}}}
      securityContext: {supplementalGroups: [-1], sysctls: [{name: A}, {name: a}, {name: a}]}
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      containers: [{name: c, image: i, securityContext: {windowsOptions: {hostProcess: true}}}, {name: d, image: i}]
- post: *pods
  body:
    metadata: {name: p}
    spec:
      <<: *base
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {}, preferredDuringSchedulingIgnoredDuringExecution: [{weight: 101, preference: {
                matchExpressions: [{key: a, operator: Gt}, {operator: x}, {key: a, operator: Exists, values: [a]}], matchFields: [{key: a, operator: Exists},
                  {key: metadata.name, operator: In, values: [A, b]}]}}]}}
