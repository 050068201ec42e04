# What the kind provider adds to control-plane.yaml, and to a profile in kind-profiles/.
# The kind that is fetched when there is none on the PATH.
kind: 0.33.0
# The oldest kind that can start each of these minors. Before 0.22 it refuses several ports that the engine picks.
needs_kind: {"1.29": 0.22.0, "1.37": 0.32.0}
# An allowance for each node, not a measurement: kind advises 512 in all, and Ubuntu's 128 is known to be too few.
inotify_instances: 40

# Where each program answers inside the control-plane node. The engine publishes these on loopback.
# They are also open on the cluster's own Docker network, where etcd's metrics need no certificate.
ports:
  etcd: 2381
  kube-apiserver: 6443
  kube-apiserver-2: 6444
  kube-controller-manager: 10257
  kube-scheduler: 10259

kubelet:
  # From 1.35 a kubelet would refuse a host with cgroup v1.
  failCgroupV1: false
  # A volume is attached or detached only once the node's status shows it, by default within 10 s.
  nodeStatusUpdateFrequency: 1s
  nodeStatusReportFrequency: 5m

# The machine that each worker's kubelet is shown. What a node is not to have of it is reserved for the system.
machine: {cpu: 16, memory: 128Gi}
# The room for a case's pods on a worker, which is that of a fake node.
node_size: {cpu: 4, memory: 16Gi, pods: 110}

# The cluster for a first case that needs fake nodes.
no_workers:
  apiVersion: kind.x-k8s.io/v1alpha4
  kind: Cluster
  nodes: [{role: control-plane}]
