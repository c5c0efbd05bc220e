# An init container, a sidecar and an app, starting and stopping in order.
# The built-in image is this machine's own /usr, so nothing is downloaded.
apiVersion: v1
kind: Pod
metadata:
  name: lifecycle
spec:
  restartPolicy: Never
  volumes:
    - name: work
      emptyDir: {}
  initContainers:
    - name: init
      image: minke.invalid/host
      command: [sh, -c]
      args:
        - |
          echo "writing the greeting"
          echo "hello from $HOSTNAME" > /work/greeting
      volumeMounts: &work
        - name: work
          mountPath: /work
    - name: sidecar
      image: minke.invalid/host
      restartPolicy: Always
      command: [sh, -c]
      args:
        - |
          trap 'echo "the app is done, so I stop"; exit 0' TERM
          echo "up before the app"
          touch /work/up
          sleep 3600 & wait
      startupProbe:
        exec:
          command: [test, -e, /work/up]
      volumeMounts: *work
  containers:
    - name: app
      image: minke.invalid/host
      command: [cat, /work/greeting]
      volumeMounts: *work
