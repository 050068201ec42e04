# How a control plane for the scale profile departs from control-plane.yaml and local.yaml.
# Null takes a flag away. docs/scale.md says what each group saves.
flags:
  etcd:
    quota-backend-bytes: 8589934592
  kube-apiserver:
    # There are three clients, and each limits itself.
    enable-priority-and-fairness: "false"
    max-requests-inflight: 0
    max-mutating-requests-inflight: 0
    # Writes are counted from /metrics instead.
    audit-policy-file: null
    audit-log-path: null
  kube-scheduler:
    v: 0
  kube-controller-manager:
    v: 0
    controllers: persistentvolume-binder,pvc-protection,pv-protection,ephemeral-volume
    # Each sync visits every claim and volume, so it is back at its default.
    pvclaimbinder-sync-period: null

# Memory is traded for time. A variable that the user has set stays as it is.
environment:
  GOGC: "400"
