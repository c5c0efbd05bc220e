# Jobs and CronJobs.
# Who manages metadata that the server sets or puts back differs.
- ignoreBelow: ["**.f:metadata"]
- post: &jobs /apis/batch/v1/namespaces/$NS/jobs
  body: {metadata: {name: a}, spec: &base {template: &template {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}
- {post: *jobs, body: {metadata: {name: b, labels: {a: b}}, spec: {<<: *base, parallelism: 3, suspend: true}}}
- post: *jobs
  body:
    metadata: {name: indexed}
    spec:
      <<: &manual {manualSelector: true, selector: {matchLabels: {a: b}}, template: *template}
      completionMode: Indexed
      completions: 9
      backoffLimitPerIndex: 1
      managedBy: a.b/c
      successPolicy: {rules: [{succeededIndexes: "0,2-4", succeededCount: 4}]}
      podFailurePolicy: {rules: [{action: FailIndex, onPodConditions: [{type: a}]}, {action: Ignore, onExitCodes: {operator: NotIn, values: [0, 1], containerName: c}}]}
- {post: *jobs, body: {metadata: {name: c}}}
- {post: *jobs, body: {metadata: {name: c}, spec: {<<: *base, manualSelector: true}}}
- {post: *jobs, body: {metadata: {name: c}, spec: {<<: *base, selector: {matchLabels: {a: c}}}}}
- {post: *jobs, body: {metadata: {name: c}, spec: {template: {<<: *template, metadata: {labels: {job-name: x, batch.kubernetes.io/controller-uid: x}}}}}}
- {post: *jobs, body: {metadata: {name: c123456789012345678901234567890123456789012345678901234567890123}, spec: *base}}
- {post: *jobs, body: {metadata: {name: c.d}, spec: {<<: *base, completionMode: Indexed, completions: 200000, parallelism: 10001, backoffLimitPerIndex: 0}}}
- {post: *jobs, body: {metadata: {name: c}, spec: {<<: *base, completionMode: Indexed, parallelism: 100001, maxFailedIndexes: 1, successPolicy: {}}}}
- post: *jobs
  body:
    metadata: {name: c}
    spec:
      <<: *base
      completionMode: x
      parallelism: -1
      completions: -1
      backoffLimit: -1
      activeDeadlineSeconds: -1
      ttlSecondsAfterFinished: -1
      backoffLimitPerIndex: 1
      managedBy: a
      podReplacementPolicy: x
      successPolicy: {}
  ignoreCauses: [spec.backoffLimitPerIndex]
- post: *jobs
  body:
    metadata: {name: c}
    spec:
      template: {spec: {restartPolicy: OnFailure, containers: [{name: c, image: i}]}}
      completionMode: Indexed
      completions: 3
      podReplacementPolicy: TerminatingOrFailed
      successPolicy: {rules: [{}, {succeededIndexes: "1,1"}, {succeededIndexes: "0-3"}, {succeededCount: 4}, {succeededIndexes: "1", succeededCount: 2}]}
      podFailurePolicy:
        rules:
          - {}
          - {action: FailIndex, onExitCodes: {containerName: x}, onPodConditions: [{status: x}]}
          - {action: x, onExitCodes: {operator: In, values: [2, 0, 2]}}

- {merge: &a /apis/batch/v1/namespaces/$NS/jobs/a, body: {spec: {parallelism: 2, backoffLimit: 1, suspend: true, ttlSecondsAfterFinished: 1}}}
- {merge: *a, body: {spec: {completions: 2, completionMode: Indexed, managedBy: a.b/c, template: {spec: {hostname: a}}}}}
- {merge: *a, body: {spec: {completions: 2, selector: {matchLabels: {a: b}}}}}
- {merge: /apis/batch/v1/namespaces/$NS/jobs/b, body: &moved {spec: {template: {metadata: {annotations: {a: b}}, spec: {nodeSelector: {a: b}, tolerations: [{operator: Exists}]}}}}}
- {merge: &indexed /apis/batch/v1/namespaces/$NS/jobs/indexed, body: *moved}
- {merge: *indexed, body: {spec: {completions: 8}}}
- {merge: *indexed, body: {spec: {completions: 8, parallelism: 8}}}
- &rows {get: *jobs, accept: table, ignore: ["rows.*.cells.4"]}

- {merge: &status /apis/batch/v1/namespaces/$NS/jobs/indexed/status, body: {status: {active: 1, ready: 2, failed: -1, completedIndexes: "8", uncountedTerminatedPods: {failed: [a, ""], succeeded: [a]}}}}
- {merge: *status, body: {status: {completedIndexes: "1-3", failedIndexes: "3"}}}
- {merge: *status, body: {status: {active: 1, terminating: 1, conditions: [&complete {type: Complete, status: "True"}]}}}
- {merge: *status, body: {status: {completionTime: "2001-01-01T00:00:00Z", conditions: [{type: Failed, status: "True"}]}}}
- {merge: *status, body: {status: {startTime: "2001-01-01T00:00:00Z", succeeded: 3, failed: 1, completedIndexes: "1-3", conditions: [&met {type: SuccessCriteriaMet, status: "True"}]}}}
- *rows
- {merge: *status, body: {status: {startTime: null, succeeded: 2, failed: 0, conditions: null}}}
- {merge: *status, body: {status: {completionTime: "2000-01-01T00:00:00Z", conditions: [*met, *complete]}}}
- {merge: *status, body: {status: {completionTime: "2001-01-01T00:02:05Z", conditions: [*met, *complete]}}}
- {merge: *status, body: {status: {completionTime: "2002-01-01T00:00:00Z"}}}
- {merge: /apis/batch/v1/namespaces/$NS/jobs/a/status, body: {status: {completedIndexes: "0", failedIndexes: "0"}}}
- {merge: /apis/batch/v1/namespaces/$NS/jobs/b/status, body: {status: {conditions: [{type: Suspended, status: "True"}]}}}
- *rows
- get: /apis/batch/v1/namespaces/$NS/jobs?fieldSelector=status.successful=3
# Only the write that resumes a Job may move its start.
- {merge: &resumed /apis/batch/v1/namespaces/$NS/jobs/b/status, body: {status: {startTime: "2001-01-01T00:00:00Z"}}}
- {merge: /apis/batch/v1/namespaces/$NS/jobs/b, body: {spec: {suspend: false}}}
- {merge: *resumed, body: {status: {startTime: "2002-01-01T00:00:00Z"}}}
- {merge: *resumed, body: {status: {startTime: "2002-01-01T00:00:00Z", conditions: [{type: Suspended, status: "False"}]}}}
- {merge: *resumed, body: {status: {startTime: "2003-01-01T00:00:00Z"}}}

- {post: &crons /apis/batch/v1/namespaces/$NS/cronjobs, body: {metadata: {name: a}, spec: {schedule: "*/5 ? 1,15 JAN-mar sun", jobTemplate: {spec: *base}}}}
- {post: *crons, body: {metadata: {name: b}}}
- post: *crons
  body:
    metadata: {name: b1234567890123456789012345678901234567890123456789012}
    spec: {schedule: "TZ=UTC * * * * *", concurrencyPolicy: x, startingDeadlineSeconds: -1, failedJobsHistoryLimit: -1, jobTemplate: {spec: {<<: *manual, parallelism: -1}}}
- {merge: &cron /apis/batch/v1/namespaces/$NS/cronjobs/a, body: {spec: {schedule: "@every 1h30.5m"}}}
- {merge: *cron, body: {spec: {schedule: "@midnight"}}}
- {merge: *cron, body: {spec: {schedule: "@every 5"}}}
- {merge: *cron, body: {spec: {schedule: "@reboot"}}}
- {merge: *cron, body: {spec: {schedule: "* * * * * *"}}}
- {merge: *cron, body: {spec: {schedule: "* * * * 7"}}}
- {merge: *cron, body: {spec: {schedule: "* * L * *"}}}
- {merge: *cron, body: {spec: {schedule: "5-2 * * * *"}}}
- {merge: *cron, body: {spec: {schedule: "*/0 * * * *"}}}
- {merge: *cron, body: {spec: {schedule: " 1/90  * 31 2 1,,2 "}}}
- {merge: *cron, body: {spec: {timeZone: ""}}}
- {merge: *cron, body: {spec: {timeZone: "Local"}}}
- {merge: *cron, body: {spec: {timeZone: "../UTC"}}}
- {merge: *cron, body: {spec: {timeZone: "Mars/Olympus"}}}
- {merge: *cron, body: {spec: {timeZone: "UTC"}}}
- {merge: /apis/batch/v1/namespaces/$NS/cronjobs/a/status, body: {status: {lastScheduleTime: "2001-01-01T00:00:00Z", active: [{name: a}]}}}
- {get: *crons, accept: table, ignore: ["rows.*.cells.6"]}
