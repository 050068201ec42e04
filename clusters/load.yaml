# How a control plane for the scale profile departs from control-plane.yaml and local.yaml.
# Null takes a flag away.
flags:
  etcd:
    # Nothing is compacted within a run.
    quota-backend-bytes: 8589934592
  kube-apiserver:
    # There are three clients, and each limits itself.
    enable-priority-and-fairness: "false"
    max-requests-inflight: 0
    max-mutating-requests-inflight: 0
    # Writes are counted from /metrics instead.
    audit-policy-file: null
    audit-log-path: null
  # A line for each attempt is more than anyone reads.
  kube-scheduler:
    v: 0
  kube-controller-manager:
    v: 0
    # Each sync visits every claim and volume, so it is back at its default.
    pvclaimbinder-sync-period: null

# Memory is traded for time. A variable that the user has set stays as it is.
environment:
  GOGC: "400"

# GOMAXPROCS is half the cores for these. All cores are busy anyway, and idle threads only pay for looking for work.
sharing_cores: [etcd, kube-apiserver, kube-controller-manager]

flags_for_questions:
  kube-scheduler:
    # It then logs each bound pod that it hears of, which a barrier between a snapshot's questions waits for.
    vmodule: eventhandlers=3
