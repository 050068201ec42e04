# What the local provider adds to control-plane.yaml. Addresses and credentials are added per cluster.
kube-apiserver:
  authorization-mode: RBAC
  anonymous-auth: "false"
  service-account-issuer: https://kubernetes.default.svc
  service-cluster-ip-range: 10.96.0.0/24
  # The reconciler refuses a loopback address.
  endpoint-reconciler-type: none

# Without --stock or a setting of the user's, nothing makes service accounts or lifts the not-ready taint.
disabled_admission_plugins: ServiceAccount,TaintNodesByCondition

# Memory is traded for time. A variable that the user has set stays as it is.
environment:
  GOGC: "200"

# GOMAXPROCS is half the cores for these, since idle threads only pay for looking for work. The scheduler and the
# controllers keep all cores, on which their races show.
sharing_cores: [etcd, kube-apiserver]

# Without --stock or a setting of the user's, only these run, and fake nodes send no heartbeats. So nothing
# collects garbage, or evicts a pod for a NoExecute taint, unless a scenario's `controllers` asks for that.
controllers:
  always: [persistentvolume-binder, pvc-protection, pv-protection, ephemeral-volume]
  # Under load only the above run, since the others would decode every pod for nothing.
  workloads: [deployment, replicaset, statefulset, job, disruption]
  attaching: [attachdetach, podgc]
  # What a scenario's `controllers` may say, besides any name that the controller manager knows.
  short_names: {garbage-collector: garbagecollector, quota: resourcequota}
  # Any of these that is not running starts when a scenario creates an object of its kind.
  by_kind:
    Deployment: [deployment, replicaset]
    ReplicaSet: [replicaset]
    StatefulSet: [statefulset]
    Job: [job]
    CronJob: [cronjob, job]
    DaemonSet: [daemonset]
    ReplicationController: [replicationcontroller]
    HorizontalPodAutoscaler: [horizontalpodautoscaling]
    PodDisruptionBudget: [disruption]
    ResourceQuota: [resourcequota]
    ResourceClaimTemplate: [resource-claim-controller]
