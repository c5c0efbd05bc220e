apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2025-01-31T12:00:00Z"
    deletionGracePeriodSeconds: 30
    deletionTimestamp: "2025-01-31T13:00:00Z"
    finalizers:
    - batch.kubernetes.io/job-tracking
    generateName: web-5d9f-
    generation: 7
    managedFields:
    - fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          k:{"name":"app"}: {}
      manager: kubelet
    name: web-5d9f-x2b4z
    namespace: shop
    ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9f, uid: 0b0c}
    resourceVersion: "812"
    uid: 6f1c2a9e-0000-4000-8000-000000000001
  spec:
    containers:
    - image: nginx:1.29
      name: app
      resources: {}
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-7xk2p
        readOnly: true
    ephemeralContainers:
    - {image: busybox, name: debugger}
    nodeName: worker-3
    priority: 0
    serviceAccount: default
    volumes:
    - name: kube-api-access-7xk2p
      projected:
        sources:
        - serviceAccountToken: {expirationSeconds: 3607, path: token}
        - configMap: {name: kube-root-ca.crt}
    - name: files
      nfs: {path: /, server: files.test}
  status:
    fieldOfALaterVersion: 1
    phase: Running
    qosClass: Guaranteed
kind: List
metadata:
  resourceVersion: ""
