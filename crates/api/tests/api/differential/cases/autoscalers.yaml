- post: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {kind: a/b}, minReplicas: 0, targetCPUUtilizationPercentage: 0}}
  ignore: [metadata.annotations]
- put: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}
  ignore: [metadata.annotations]
- post: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}
  ignore: [metadata.annotations]
- put: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}
  ignore: [metadata.annotations]
- merge: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a
  body: {spec: {targetCPUUtilizationPercentage: 50}}
  ignore: [metadata.annotations]
# Who manages metadata that the server sets or puts back differs. So do the annotations in a row.
- ignoreBelow: ["**.f:metadata", "rows.*.object.metadata.annotations"]
- merge: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a/status
  body: {status: {currentReplicas: 2, currentCPUUtilizationPercentage: 10}}
  ignore: [metadata.annotations]
- get: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a
  accept: table
- delete: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/a
  ignore: [metadata.annotations]

- post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3, minReplicas: 4, behavior: {scaleUp: {policies: [{}], selectPolicy: X, stabilizationWindowSeconds: 4000}}}}
- post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3, metrics: [{}, {type: Pods}, {type: X, pods: {}}, {type: Object, object: {}, external: {}}, {type: External, external: {}}]}}
- post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3, metrics: [{type: ContainerResource, containerResource: {}}, {type: Resource, resource: {target: {type: X, value: '0', averageValue: '0', averageUtilization: 0}}}]}}
- put: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}
- post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}
- put: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a?dryRun=All
  body: {metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}
- merge: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a/status
  body: {status: {desiredReplicas: -1}}
- get: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a
  accept: table
- delete: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/a

# What v1 has no fields for survives a write through it.
- post: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers
  body:
    metadata: {name: b}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
      maxReplicas: 3
      behavior: {scaleDown: {stabilizationWindowSeconds: 5, tolerance: "0.1"}}
      metrics:
        - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
        - {type: External, external: {metric: {name: e, selector: {matchLabels: {a: b}}}, target: {type: AverageValue, averageValue: "3"}}}
        - {type: Object, object: {describedObject: {kind: K, name: a}, metric: {name: o}, target: {type: Value, value: 2k}}}
        - {type: Pods, pods: {metric: {name: p}, target: {type: AverageValue, averageValue: 1k}}}
        - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
- merge: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/b/status
  body: {status: {currentMetrics: [{type: Resource, resource: {name: memory, current: {averageValue: 1Mi}}}], conditions: [{type: A, status: 'True'}]}}
- merge: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/b
  body: {spec: {maxReplicas: 4}}
  ignore: [metadata.annotations]
- get: /apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers/b
- get: /apis/autoscaling/v1/namespaces/$NS/horizontalpodautoscalers/b
  accept: table
