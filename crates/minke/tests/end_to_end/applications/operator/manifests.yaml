apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {text: {type: string}, author: {type: string}}}
          status: {type: object, properties: {writtenBy: {type: string}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: scribe}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: scribe}
rules:
- {apiGroups: [example.test], resources: [notes], verbs: [list, watch]}
- {apiGroups: [example.test], resources: [notes/status], verbs: [patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [create, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: scribe}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scribe}
subjects: [{kind: ServiceAccount, name: scribe}]
---
apiVersion: v1
kind: Service
metadata: {name: scribe}
spec:
  selector: {app: scribe}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scribe}
spec:
  replicas: 2
  selector: {matchLabels: {app: scribe}}
  template:
    metadata: {labels: {app: scribe}}
    spec:
      serviceAccountName: scribe
      securityContext: {runAsNonRoot: true, runAsUser: 999}
      terminationGracePeriodSeconds: 1
      containers:
      - name: scribe
        image: python:debian
        command: [python3, /code/scribe.py]
        env: [{name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
        ports: [{name: webhook, containerPort: 9443}]
        readinessProbe: {tcpSocket: {port: webhook}, periodSeconds: 1, timeoutSeconds: 20}
        volumeMounts: [{name: code, mountPath: /code}, {name: tls, mountPath: /tls}]
      volumes:
      - {name: code, configMap: {name: scribe}}
      - {name: tls, secret: {secretName: scribe}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: scribe}
webhooks:
- name: scribe.example.test
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  rules: [{apiGroups: [example.test], apiVersions: [v1], resources: [notes], operations: [CREATE]}]
  clientConfig:
    service: {namespace: default, name: scribe}
    caBundle: CA_BUNDLE
