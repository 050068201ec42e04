# What the kind provider adds to control-plane.yaml, and to a profile in kind-profiles/.
# The kind that is fetched when there is none on the PATH.
kind: 0.33.0
# The oldest kind that can start each of these minors. Before 0.22 it refuses several ports that the engine picks.
needs_kind: {"1.29": 0.22.0, "1.37": 0.32.0}
# An allowance for each node, not a measurement: kind advises 512 in all, and Ubuntu's 128 is known to be too few.
inotify_instances: 40

# Where each program answers inside the control-plane node. The engine publishes these on loopback.
ports:
  etcd: 2381
  kube-controller-manager: 10257
  kube-scheduler: 10259
  kube-scheduler-2: 10260

kubelet:
  # From 1.35 a kubelet would refuse a host with cgroup v1.
  failCgroupV1: false
