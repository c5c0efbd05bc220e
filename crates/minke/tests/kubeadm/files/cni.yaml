# A network add-on of Calico's shape: privileged, on the host's network, with an init container that installs plugins.
# It reaches the API by its Service, so it needs kube-proxy.
apiVersion: v1
kind: ServiceAccount
metadata: {name: cni, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cni}
rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cni}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cni}
subjects: [{kind: ServiceAccount, name: cni, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cni, namespace: kube-system}
data:
  # Prints each node's name, range and address.
  nodes: |
    #!/bin/sh
    cd /var/run/secrets/kubernetes.io/serviceaccount
    curl -fsS -m 3 --cacert ca.crt -H "Authorization: Bearer $(cat token)" "https://$KUBERNETES_SERVICE_HOST/api/v1/nodes" |
      jq -r '.items[] | select(.spec.podCIDR) | "\(.metadata.name) \(.spec.podCIDR) \(.status.addresses[0].address)"'
  install: |
    #!/bin/sh -e
    until range=$(/scripts/nodes | awk -v node="$NODE" '$1 == node { print $2 }') && [ "$range" ]; do sleep 1; done
    cp -f /plugins/* /host/opt/cni/bin
    cd /host/etc/cni/net.d
    jq -n --arg range "$range" '{cniVersion: "1.0.0", name: "routed", plugins: [
      {type: "ptp", ipam: {type: "host-local", subnet: $range, routes: [{dst: "0.0.0.0/0"}]}},
      {type: "portmap", capabilities: {portMappings: true}}]}' >draft
    mv draft 10-routed.conflist
  route: |
    #!/bin/sh
    trap exit TERM
    while :; do
      /scripts/nodes | while read -r name range address; do
        [ "$name" = "$NODE" ] || ip route replace "$range" via "$address"
      done
      sleep 3 & wait
    done
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cni, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cni}}
  template:
    metadata: {labels: {app: cni}}
    spec:
      hostNetwork: true
      serviceAccountName: cni
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      initContainers:
        - name: install
          image: example.test/cni:1
          command: [/scripts/install]
          securityContext: {privileged: true}
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts:
            - {name: scripts, mountPath: /scripts}
            - {name: plugins, mountPath: /host/opt/cni/bin}
            - {name: config, mountPath: /host/etc/cni/net.d}
            - {name: state, mountPath: /var/run/cni-addon, mountPropagation: Bidirectional}
      containers:
        - name: route
          image: example.test/cni:1
          command: [/scripts/route]
          securityContext: {privileged: true}
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts:
            - {name: scripts, mountPath: /scripts}
            - {name: lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: scripts, configMap: {name: cni, defaultMode: 0755}}
        - {name: plugins, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: config, hostPath: {path: /etc/cni/net.d}}
        - {name: state, hostPath: {path: /var/run/cni-addon, type: DirectoryOrCreate}}
        - {name: lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
