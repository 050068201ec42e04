# How a control plane for the cost step departs from load.yaml. These settings overrule the user's own.
flags:
  kube-apiserver:
    # These histograms are most of /metrics, and reading that page would cost more than a workload does.
    disabled-metrics: "apiserver_request_duration_seconds,apiserver_request_sli_duration_seconds,\
      apiserver_request_slo_duration_seconds,apiserver_response_sizes,apiserver_request_body_size_bytes,\
      etcd_request_duration_seconds,apiserver_watch_cache_read_wait_seconds,apiserver_watch_list_duration_seconds,\
      apiserver_watch_events_sizes,field_validation_request_duration_seconds,workqueue_queue_duration_seconds,\
      workqueue_work_duration_seconds"
  kube-controller-manager:
    kube-api-qps: 5000
    kube-api-burst: 5000
scheduler:
  clientConnection: {qps: 5000, burst: 5000}
  podInitialBackoffSeconds: 1
  podMaxBackoffSeconds: 1

# With one thread, no CPU goes into looking for work. The suite has the garbage collected between workloads, so that
# few collections fall into one. The heap is sampled more often than every 512 kB, for the sake of short workloads.
environment:
  kube-scheduler: &steady {GOMAXPROCS: "1", GOGC: "1000", GODEBUG: "memprofilerate=32768,madvdontneed=0"}
  kube-controller-manager: *steady
  kube-apiserver: {<<: *steady, GODEBUG: "memprofilerate=131072,madvdontneed=0"}

# No metric has both the client and the resource of a request, so requests are counted from the audit log.
audit:
  apiVersion: audit.k8s.io/v1
  kind: Policy
  omitStages: [RequestReceived]
  rules:
    - {level: None, users: [conformance]}
    - {level: Metadata}

# These run beside those for volumes, unless the user has turned them off.
controllers:
  [replicaset, deployment, statefulset, daemonset, job, disruption, attachdetach, garbagecollector, resource-claim-controller]

nodes: 200
zones: [zone-a, zone-b, zone-c]
node:
  metadata:
    annotations: {volumes.kubernetes.io/controller-managed-attach-detach: "true"}
  status:
    allocatable: &room {cpu: "64", memory: 256Gi, ephemeral-storage: 1Ti, pods: "110"}
    capacity: *room
    conditions: [{type: Ready, status: "True"}]
# Every node has both drivers, and each has a StorageClass of its name.
drivers:
  local: {attachRequired: false}
  attached: {attachRequired: true}
