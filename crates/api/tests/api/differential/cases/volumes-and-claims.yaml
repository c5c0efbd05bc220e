- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [X, ReadWriteOncePod, ReadOnlyMany], resources: {requests: {storage: '0'}}, storageClassName: A, volumeMode: X, volumeAttributesClassName: A, selector: {matchLabels: {'a b': c}, matchExpressions: [{key: a, operator: In}, {key: a, operator: X}]}}}
  ignore: [metadata.finalizers]
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: a}}}
  ignore: [metadata.finalizers]
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: X, name: a}}}
  ignore: [metadata.finalizers]
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSourceRef: {apiGroup: a.b, kind: X, name: a, namespace: a}}}
  ignore: [metadata.finalizers]
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSourceRef: {kind: X}}}
  ignore: [metadata.finalizers]
- post: /api/v1/namespaces/$NS/persistentvolumeclaims?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: a}, dataSourceRef: {kind: PersistentVolumeClaim, name: b}}}
  ignore: [metadata.finalizers]
- put: /api/v1/namespaces/$NS/persistentvolumeclaims/a?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  ignore: [metadata.finalizers]
- post: /api/v1/namespaces/$NS/persistentvolumeclaims
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  ignore: [metadata.finalizers]
- put: /api/v1/namespaces/$NS/persistentvolumeclaims/a?dryRun=All
  body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {resources: {requests: {storage: 2Gi}}}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeMode: Block}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeName: a, storageClassName: a}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeName: b}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {storageClassName: b}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {volumeAttributesClassName: a}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: a}}}
  ignore: [metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a/status
  body: {status: {capacity: {storage: '-1'}, allocatedResourceStatuses: {a: X}}}
  ignore: [metadata.finalizers]
  ignoreCauses: [status.allocatedResourceStatuses]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a/status
  body: {status: {phase: Bound, capacity: {storage: 1Gi}, accessModes: [ReadOnlyMany, ReadWriteOnce]}}
  ignore: [metadata.finalizers]
- get: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  accept: table
  ignore: [rows.*.object.metadata.finalizers]
- merge: /api/v1/namespaces/$NS/persistentvolumeclaims/a
  body: {spec: {resources: {requests: {storage: 1Mi}}}}

- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [X], capacity: {storage: '0', cpu: '1'}, persistentVolumeReclaimPolicy: X, volumeMode: X, nfs: {}, local: {}, storageClassName: A}}
  ignore: [metadata.finalizers]
  ignoreCauses: [spec.nodeAffinity]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: a/../b}}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a}, nodeAffinity: {}}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt}]}]}}}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /}, persistentVolumeReclaimPolicy: Recycle, volumeAttributesClassName: a}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {nodePublishSecretRef: {name: A}}}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: A.b, volumeHandle: a}}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, rbd: {monitors: [a], image: a}}}
  ignore: [metadata.finalizers]
- put: /api/v1/persistentvolumes/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}, claimRef: {namespace: a, name: b}}}
  ignore: [metadata.finalizers]
- post: /api/v1/persistentvolumes
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}, claimRef: {namespace: a, name: b}}}
  ignore: [metadata.finalizers]
- put: /api/v1/persistentvolumes/$NS?dryRun=All
  body: {metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}, claimRef: {namespace: a, name: b}}}
  ignore: [metadata.finalizers]
- merge: /api/v1/persistentvolumes/$NS
  body: {spec: {hostPath: {path: /b}, volumeMode: Block}}
  ignore: [metadata.finalizers]
- merge: /api/v1/persistentvolumes/$NS
  body: {spec: {capacity: {storage: 2Gi}, nodeAffinity: {required: {nodeSelectorTerms: [{}]}}}}
  ignore: [metadata.finalizers]
- merge: /api/v1/persistentvolumes/$NS
  body: {spec: {nodeAffinity: null}}
  ignore: [metadata.finalizers]
- merge: /api/v1/persistentvolumes/$NS/status
  body: {status: {phase: Bound}}
  ignore: [metadata.finalizers]
- get: /api/v1/persistentvolumes/$NS
  accept: table
  ignore: [rows.*.object.metadata.finalizers]
- merge: /api/v1/persistentvolumes/$NS
  body: {metadata: {finalizers: null}}
- delete: /api/v1/persistentvolumes/$NS
