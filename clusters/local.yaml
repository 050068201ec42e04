# What the local provider adds to control-plane.yaml. Addresses and credentials are added per cluster.
kube-apiserver:
  authorization-mode: RBAC
  anonymous-auth: "false"
  service-account-issuer: https://kubernetes.default.svc
  service-cluster-ip-range: 10.96.0.0/24
  # The reconciler refuses a loopback address.
  endpoint-reconciler-type: none
  # No controller here makes service accounts or lifts the not-ready taint.
  disable-admission-plugins: ServiceAccount,TaintNodesByCondition

# The node lifecycle controller is left out because fake nodes send no heartbeats.
controllers:
  always:
    [persistentvolume-binder, pvc-protection, pv-protection, ephemeral-volume,
     deployment, replicaset, statefulset, job]
  attaching: [attachdetach, podgc]
  budgets: [disruption]
