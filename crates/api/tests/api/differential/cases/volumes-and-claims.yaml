- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [X, ReadWriteOncePod, ReadOnlyMany], resources: {requests: {storage: '0'}}, storageClassName: A, volumeMode: X, volumeAttributesClassName: A, selector: {matchLabels: {'a b': c}, matchExpressions: [{key: a, operator: In}, {key: a, operator: X}]}}}
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: a}}}
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: X, name: a}}}
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSourceRef: {apiGroup: a.b, kind: X, name: a, namespace: a}}}
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSourceRef: {kind: X}}}
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: a}, dataSourceRef: {kind: PersistentVolumeClaim, name: b}}}
- put: /api/v1/namespaces/$NS/persistentvolumeclaims/a?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- post: /api/v1/namespaces/$NS/persistentvolumeclaims
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- put: /api/v1/namespaces/$NS/persistentvolumeclaims/a?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {resources: {requests: {storage: 2Gi}}}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeMode: Block}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeName: a, storageClassName: a}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeName: b}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {storageClassName: b}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeAttributesClassName: a}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: a}}}
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a/status
  body: {status: {capacity: {storage: '-1'}, allocatedResourceStatuses: {a: X}}}
  ignoreCauses: [status.allocatedResourceStatuses]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a/status
  body: {status: {phase: Bound, capacity: {storage: 1Gi}, accessModes: [ReadOnlyMany, ReadWriteOnce]}}
- get: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  accept: table
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {resources: {requests: {storage: 1Mi}}}}

- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [X], capacity: {storage: '0', cpu: '1'}, persistentVolumeReclaimPolicy: X, volumeMode: X, nfs: {}, local: {}, storageClassName: A}}
  ignoreCauses: [spec.nodeAffinity]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: a/../b}}}
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a}, nodeAffinity: {}}}
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt}]}]}}}}
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /}, persistentVolumeReclaimPolicy: Recycle, volumeAttributesClassName: a}}
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {nodePublishSecretRef: {name: A}}}}
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: A.b, volumeHandle: a}}}
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, rbd: {monitors: [a], image: a}}}
- put: /api/v1/persistentvolumes/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}, claimRef: {namespace: a, name: b}}}
- post: /api/v1/persistentvolumes
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}, claimRef: {namespace: a, name: b}}}
- put: /api/v1/persistentvolumes/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}, claimRef: {namespace: a, name: b}}}
- merge: /api/v1/persistentvolumes/$NS
  body: {spec: {hostPath: {path: /b}, volumeMode: Block}}
- merge: /api/v1/persistentvolumes/$NS
  body: {spec: {capacity: {storage: 2Gi}, nodeAffinity: {required: {nodeSelectorTerms: [{}]}}}}
- merge: /api/v1/persistentvolumes/$NS
  body: {spec: {nodeAffinity: null}}
- merge: /api/v1/persistentvolumes/$NS/status
  body: {status: {phase: Bound}}
- get: /api/v1/persistentvolumes/$NS
  accept: table
- merge: /api/v1/persistentvolumes/$NS
  body: {metadata: {finalizers: null}}
- delete: /api/v1/persistentvolumes/$NS
