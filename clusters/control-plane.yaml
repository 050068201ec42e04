# How a control plane that the suite starts, local or on kind, departs from Kubernetes' defaults.
flags:
  etcd:
    # The data lives for one run and there is nobody to elect.
    unsafe-no-fsync: "true"
    heartbeat-interval: 50
    election-timeout: 250
    logger: zap
  kube-apiserver: {}
  kube-scheduler:
    # Level 3 logs each attempt, which explains a failure and tells the order of the queue.
    v: 3
  kube-controller-manager:
    v: 2
    leader-elect: "false"
    use-service-account-credentials: "true"

flags_for_questions:
  # Most of a question's cost is the API server's.
  kube-apiserver:
    enable-priority-and-fairness: "false"
    # Each question makes an event, and etcd expires them for less than deleting them costs.
    event-ttl: 30s
    audit-policy-file: null
    audit-log-path: null
  kube-scheduler:
    # Only this level has the scores. The code is in the second file from 1.38 on.
    vmodule: schedule_one=10,algorithm=10

# No answer depends on the rate limit, so this overrules the user's.
scheduler_for_questions:
  clientConnection:
    qps: 100000
    burst: 100000

# The scheduler that takes relayed questions spends its time on little else. No finding rests on its answers.
relayed_questions:
  flags:
    kube-scheduler:
      v: 0
  environment:
    kube-scheduler:
      GOMAXPROCS: "1"
  scheduler:
    parallelism: 1

scheduler:
  apiVersion: kubescheduler.config.k8s.io/v1
  kind: KubeSchedulerConfiguration
  # It elects a leader only where a scenario has two.
  leaderElection:
    leaderElect: false

# For speed. --stock, or any setting of the user's, takes this away.
tuning:
  flags:
    kube-controller-manager:
      kube-api-qps: 1000
      kube-api-burst: 1000
      # A claim that met a conflict or a missing volume waits for the next sync, 15 s by default.
      pvclaimbinder-sync-period: 1s
  scheduler:
    clientConnection:
      qps: 1000
      burst: 1000
    # A stall is told by a quiet time well past the longest backoff, which is 10 s by default.
    podInitialBackoffSeconds: 1
    podMaxBackoffSeconds: 1

# A watch hides writes that change nothing or are refused; the audit log has them all.
audit:
  apiVersion: audit.k8s.io/v1
  kind: Policy
  omitStages: [RequestReceived]
  rules:
    - level: Request
      users: [system:kube-scheduler]
      verbs: [create, update, patch, delete]
      resources:
        - resources: [pods, pods/status, pods/binding, persistentvolumeclaims, persistentvolumes]
    - level: None
