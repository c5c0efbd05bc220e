# A CI job: a test runs against a real PostgreSQL, and its exit code becomes minke's.
# The database is a sidecar, so it is ready before the test starts and is stopped when the test ends.
apiVersion: batch/v1
kind: Job
metadata:
  name: database-test
spec:
  template:
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: 600
      initContainers:
        - name: postgres
          image: postgres:17-alpine
          restartPolicy: Always
          env:
            - name: POSTGRES_PASSWORD
              value: &password only-for-this-test
          startupProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1]
            periodSeconds: 1
            failureThreshold: 60
      containers:
        - name: test
          image: postgres:17-alpine
          command: [psql, --host=127.0.0.1, --username=postgres, --command=SELECT version()]
          env:
            - name: PGPASSWORD
              value: *password
