# A workload of your own, for `conformance qualify --cost-workloads`.
# docs/generated/formats.md gives the format.
schema: 1
workloads:
  - name: batch
    summary: A Job starts many pods that prefer to share a zone
    size: 60
    steps:
      - create:
          apiVersion: batch/v1
          kind: Job
          metadata: {name: render}
          spec:
            parallelism: $size
            template:
              metadata: {labels: {app: render}}
              spec:
                restartPolicy: Never
                containers: [{name: main, image: render, resources: {requests: {cpu: "2"}}}]
                affinity:
                  podAffinity:
                    preferredDuringSchedulingIgnoredDuringExecution:
                      - weight: 50
                        podAffinityTerm: {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: render}}}
        until: {bound: 1}
