# A patch of etcd's static pod. This etcd is older than the paths that kubeadm probes.
spec:
  containers:
    - name: etcd
      livenessProbe: {httpGet: {path: /health}}
      readinessProbe: {httpGet: {path: /health}}
      startupProbe: {httpGet: {path: /health}}
