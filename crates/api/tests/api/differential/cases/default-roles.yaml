# Every default role and binding is as upstream has it.
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/cluster-admin
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:aggregate-to-admin
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:aggregate-to-edit
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:aggregate-to-view
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:auth-delegator
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:basic-user
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:discovery
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:kubelet-api-admin
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:monitoring
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:node-problem-detector
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:node-proxier
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:persistent-volume-provisioner
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:public-info-viewer
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:service-account-issuer-discovery
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/system:volume-scheduler
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/cluster-admin
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:discovery
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:monitoring
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:public-info-viewer
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:service-account-issuer-discovery
  ignore: [metadata.managedFields]
- get: /apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/roles/extension-apiserver-authentication-reader
  ignore: [metadata.managedFields]
# Upstream runs with no controller here, so it has gathered no rules.
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/admin
  ignore: [metadata.managedFields, rules]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/edit
  ignore: [metadata.managedFields, rules]
- get: /apis/rbac.authorization.k8s.io/v1/clusterroles/view
  ignore: [metadata.managedFields, rules]
