# The project's CSI driver, and one volume that only one node at a time may have. The hosts share its store.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: folders.minke.test}
spec: {attachRequired: true}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csi}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments, volumeattachments/status], verbs: [list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csi}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi}
subjects: [{kind: ServiceAccount, name: csi, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: csi, namespace: kube-system}
data:
  kubeconfig: |
    current-context: own
    contexts: [{name: own, context: {cluster: own, user: own}}]
    clusters:
      - name: own
        cluster: {server: "https://10.96.0.1", certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
    users: [{name: own, user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi, namespace: kube-system}
spec:
  selector: {matchLabels: {app: csi}}
  template:
    metadata: {labels: {app: csi}}
    spec:
      serviceAccountName: csi
      tolerations: [{operator: Exists}]
      containers:
        - name: driver
          # For its C library.
          image: example.test/cni:1
          command: [/shared/program, driver, --store=/shared/store, --kubeconfig=/config/kubeconfig]
          securityContext: {privileged: true}
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts:
            - {name: shared, mountPath: /shared}
            - {name: config, mountPath: /config}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
      volumes:
        - {name: shared, hostPath: {path: /var/tmp/csi}}
        - {name: config, configMap: {name: csi}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: diary}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOnce]
  csi: {driver: folders.minke.test, volumeHandle: diary}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: diary}
spec:
  volumeName: diary
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Mi}}
