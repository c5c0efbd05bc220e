# A Job's pod in the form that `kubectl get pod -o yaml` gives, caught while it was being deleted.
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: "2025-01-02T03:04:05Z"
  deletionGracePeriodSeconds: 30
  deletionTimestamp: "2025-01-02T03:09:05Z"
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: report-
  generation: 2
  labels:
    job-name: report
  name: report-x7k2p
  namespace: shop
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: report
    uid: 11111111-2222-4333-8444-555555555555
  resourceVersion: "4711"
  uid: 66666666-7777-4888-9999-000000000000
spec:
  containers:
  - command:
    - hostname
    image: example.test/busybox:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-q9z4d
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: worker-3
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-q9z4d
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2025-01-02T03:04:09Z"
    status: "False"
    type: Ready
  containerStatuses:
  - containerID: containerd://0123abcd
    image: example.test/busybox:1
    imageID: ""
    lastState: {}
    name: app
    ready: false
    restartCount: 4
    started: false
    state:
      terminated:
        exitCode: 1
        finishedAt: "2025-01-02T03:04:09Z"
        reason: Error
        startedAt: "2025-01-02T03:04:08Z"
  hostIP: 192.0.2.13
  phase: Failed
  podIP: 10.244.3.17
  qosClass: BestEffort
  startTime: "2025-01-02T03:04:05Z"
