# A confined pod that reads a ConfigMap, a Secret and facts about itself.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  LOG_LEVEL: debug
  motd: |
    Settings can be files, too.
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  password: not-a-real-password
---
apiVersion: v1
kind: Pod
metadata:
  name: config
spec:
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 65534
    fsGroup: 65534
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: show
      image: minke.invalid/host
      command: [sh, -c]
      args:
        - |
          echo "log level $(LOG_LEVEL), $(MEMORY) MiB, at $(ADDRESS)"
          cat /etc/settings/motd
          echo "the password has $(wc -c < /etc/database/password) bytes"
          id
      envFrom:
        - configMapRef:
            name: settings
      env:
        - name: ADDRESS
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: MEMORY
          valueFrom:
            resourceFieldRef:
              resource: limits.memory
              divisor: 1Mi
      resources:
        limits:
          cpu: 0.5
          memory: 64Mi
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: settings
          mountPath: /etc/settings
        - name: database
          mountPath: /etc/database
  volumes:
    - name: settings
      configMap:
        name: settings
    - name: database
      secret:
        secretName: database
        defaultMode: 0400
