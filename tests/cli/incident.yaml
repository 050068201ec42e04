# As kubectl prints it: a database whose replicas keep apart, and a neighbour that keeps away from them.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
      namespace: prod
      uid: 6f1f0a3e-0000-4000-8000-000000000001
      resourceVersion: "81723"
      creationTimestamp: 2026-01-02T03:04:05Z
    spec:
      replicas: 2
      serviceName: db
      selector:
        matchExpressions: [{key: app, operator: In, values: [db]}]
      template:
        metadata:
          labels: {app: db}
        spec:
          priorityClassName: critical
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector: {matchLabels: {app: db}}
          containers:
            - name: postgres
              image: postgres:17
              resources: {requests: {cpu: 0.5, memory: 1Gi}}
      volumeClaimTemplates:
        - metadata: {name: data}
          spec:
            accessModes: [ReadWriteOnce]
            storageClassName: gp3
            resources: {requests: {storage: 10Gi}}
    status: {replicas: 2, readyReplicas: 1}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
parameters: {type: gp3}
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: critical}
value: 1000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: prod}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: db}}
---
apiVersion: v1
kind: Secret
metadata: {name: password, namespace: prod}
stringData: {password: hunter2hunter2}
---
apiVersion: v1
kind: Namespace
metadata:
  name: batch
  labels: {team: batch}
---
