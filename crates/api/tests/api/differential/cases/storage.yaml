- post: /apis/storage.k8s.io/v1/storageclasses?dryRun=All
  body: {metadata: {name: $NS}, provisioner: 'a b', reclaimPolicy: Recycle, volumeBindingMode: X, parameters: {'': a}}
- post: /apis/storage.k8s.io/v1/storageclasses?dryRun=All
  body: {metadata: {name: $NS}, provisioner: a, allowedTopologies: [{matchLabelExpressions: [{key: 'a b'}, {key: a, values: [b, b]}, {key: a, values: [b]}]}, {}, {}]}
  ignoreCauses: ["allowedTopologies[1].matchLabelExpressions"]
- put: /apis/storage.k8s.io/v1/storageclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, provisioner: Example.com/a, parameters: {a: b}}
- post: /apis/storage.k8s.io/v1/storageclasses
  body: {metadata: {name: $NS}, provisioner: Example.com/a, parameters: {a: b}}
- put: /apis/storage.k8s.io/v1/storageclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, provisioner: Example.com/a, parameters: {a: b}}
- merge: /apis/storage.k8s.io/v1/storageclasses/$NS
  body: {provisioner: b, parameters: {a: c}, reclaimPolicy: Retain, volumeBindingMode: WaitForFirstConsumer}
- merge: /apis/storage.k8s.io/v1/storageclasses/$NS
  body: {allowVolumeExpansion: true}
- get: /apis/storage.k8s.io/v1/storageclasses/$NS
  accept: table
- delete: /apis/storage.k8s.io/v1/storageclasses/$NS

- post: /apis/storage.k8s.io/v1/volumeattributesclasses?dryRun=All
  body: {metadata: {name: $NS}, driverName: 'a b'}
  ignore: [metadata.finalizers]
- put: /apis/storage.k8s.io/v1/volumeattributesclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, driverName: a, parameters: {a: b}}
  ignore: [metadata.finalizers]
- post: /apis/storage.k8s.io/v1/volumeattributesclasses
  body: {metadata: {name: $NS}, driverName: a, parameters: {a: b}}
  ignore: [metadata.finalizers]
- put: /apis/storage.k8s.io/v1/volumeattributesclasses/$NS?dryRun=All
  body: {metadata: {name: $NS}, driverName: a, parameters: {a: b}}
  ignore: [metadata.finalizers]
- merge: /apis/storage.k8s.io/v1/volumeattributesclasses/$NS
  body: {driverName: b, parameters: {a: c}}
  ignore: [metadata.finalizers]
- merge: /apis/storage.k8s.io/v1/volumeattributesclasses/$NS
  body: {metadata: {finalizers: null}}
  ignore: [metadata.finalizers]
- get: /apis/storage.k8s.io/v1/volumeattributesclasses/$NS
  accept: table
- delete: /apis/storage.k8s.io/v1/volumeattributesclasses/$NS
  ignore: [metadata.finalizers]

- post: /apis/storage.k8s.io/v1/csidrivers?dryRun=All
  body: {metadata: {name: $NS}, spec: {fsGroupPolicy: X, volumeLifecycleModes: [X], tokenRequests: [{audience: a, expirationSeconds: 1}, {audience: a}]}}
- put: /apis/storage.k8s.io/v1/csidrivers/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
- post: /apis/storage.k8s.io/v1/csidrivers
  body: {metadata: {name: $NS}, spec: {}}
- put: /apis/storage.k8s.io/v1/csidrivers/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
- merge: /apis/storage.k8s.io/v1/csidrivers/$NS
  body: {spec: {attachRequired: false, volumeLifecycleModes: [Ephemeral]}}
- merge: /apis/storage.k8s.io/v1/csidrivers/$NS
  body: {spec: {podInfoOnMount: true, tokenRequests: [{audience: a}], nodeAllocatableUpdatePeriodSeconds: 20}}
- get: /apis/storage.k8s.io/v1/csidrivers/$NS
  accept: table
- delete: /apis/storage.k8s.io/v1/csidrivers/$NS

- post: /apis/storage.k8s.io/v1/csinodes?dryRun=All
  body: {metadata: {name: $NS}, spec: {drivers: [{}, {name: a, nodeID: a, allocatable: {count: -1}, topologyKeys: ['a b', c, c]}, {name: a, nodeID: a}]}}
- put: /apis/storage.k8s.io/v1/csinodes/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {drivers: [{name: a, nodeID: a}]}}
- post: /apis/storage.k8s.io/v1/csinodes
  body: {metadata: {name: $NS}, spec: {drivers: [{name: a, nodeID: a}]}}
- put: /apis/storage.k8s.io/v1/csinodes/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {drivers: [{name: a, nodeID: a}]}}
- merge: /apis/storage.k8s.io/v1/csinodes/$NS
  body: {spec: {drivers: [{name: a, nodeID: b}]}}
- get: /apis/storage.k8s.io/v1/csinodes/$NS
  accept: table
- delete: /apis/storage.k8s.io/v1/csinodes/$NS

- post: /apis/storage.k8s.io/v1/namespaces/$NS/csistoragecapacities?dryRun=All
  body: {metadata: {name: a}, capacity: '-1', nodeTopology: {matchLabels: {'a b': c}, matchExpressions: [{key: a, operator: In}, {key: a, operator: X}]}}
- put: /apis/storage.k8s.io/v1/namespaces/$NS/csistoragecapacities/a?dryRun=All
  body: {metadata: {name: a}, storageClassName: a, capacity: 1Gi}
- post: /apis/storage.k8s.io/v1/namespaces/$NS/csistoragecapacities
  body: {metadata: {name: a}, storageClassName: a, capacity: 1Gi}
- put: /apis/storage.k8s.io/v1/namespaces/$NS/csistoragecapacities/a?dryRun=All
  body: {metadata: {name: a}, storageClassName: a, capacity: 1Gi}
- merge: /apis/storage.k8s.io/v1/namespaces/$NS/csistoragecapacities/a
  body: {storageClassName: b, nodeTopology: {}}
- delete: /apis/storage.k8s.io/v1/namespaces/$NS/csistoragecapacities/a

- post: /apis/storage.k8s.io/v1/volumeattachments?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
- post: /apis/storage.k8s.io/v1/volumeattachments?dryRun=All
  body: {metadata: {name: $NS}, spec: {attacher: a, nodeName: a, source: {inlineVolumeSpec: {}}}}
- post: /apis/storage.k8s.io/v1/volumeattachments?dryRun=All
  body: {metadata: {name: $NS}, spec: {attacher: a, nodeName: a, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: a, volumeHandle: a}}}}}
- put: /apis/storage.k8s.io/v1/volumeattachments/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}
- post: /apis/storage.k8s.io/v1/volumeattachments
  body: {metadata: {name: $NS}, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}
- put: /apis/storage.k8s.io/v1/volumeattachments/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}
- merge: /apis/storage.k8s.io/v1/volumeattachments/$NS
  body: {spec: {nodeName: b}}
# Who manages metadata that the server sets or puts back differs.
- ignoreBelow: ["**.f:metadata"]
- merge: /apis/storage.k8s.io/v1/volumeattachments/$NS/status
  body: {metadata: {labels: {a: b}}, status: {attached: true}}
- get: /apis/storage.k8s.io/v1/volumeattachments/$NS
  accept: table
  ignore: [columnDefinitions.1.format]
- delete: /apis/storage.k8s.io/v1/volumeattachments/$NS
