# How Cluster Autoscaler departs from its defaults. Its provider and addresses are added for each cluster.
flags:
  scan-interval: 500ms
  # Otherwise it scans without a pause for as long as a pod is pending.
  frequent-loops-enabled: "false"
  kube-client-qps: 100
  kube-client-burst: 100
  # Level 4 logs each scan, which explains a failure and serves as a barrier.
  v: 4

# Only where a scenario is about removing nodes. By default that takes ten minutes and more.
scaling-down:
  scale-down-unneeded-time: 1s
  scale-down-delay-after-add: 0s
  unremovable-node-recheck-timeout: 1s
  node-delete-delay-after-taint: 0s
