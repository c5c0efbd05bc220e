apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: abcdef.0123456789abcdef}]
nodeRegistration:
  criSocket: "@SOCKET@"
  taints: []
  # These judge the real machine.
  ignorePreflightErrors: [NumCPU, Mem, Swap, SystemVerification]
patches: {directory: /etc/patches}
# conda-forge has no CoreDNS.
skipPhases: [addon/coredns]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: "@VERSION@"
networking: {podSubnet: 10.244.0.0/16}
etcd: {local: {imageTag: 3.4.16}}
apiServer:
  extraArgs:
    # So that logs and exec work only with a serving certificate from the cluster.
    - {name: kubelet-certificate-authority, value: /etc/kubernetes/pki/ca.crt}
controllerManager:
  extraArgs:
    - {name: cluster-signing-duration, value: 3m}
    - {name: node-monitor-grace-period, value: 30s}
    - {name: leader-elect, value: "false"}
scheduler:
  extraArgs: [{name: leader-elect, value: "false"}]
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
serverTLSBootstrap: true
# Whatever the real machine is like, the nodes are to start and evict nothing.
failSwapOn: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# The size of the table is the real machine's.
conntrack: {maxPerCore: 0}
