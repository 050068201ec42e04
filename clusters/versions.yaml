# A new minor also needs its gates in `names` and `in_scope` of gates.yaml. The locked gates that it has
# removed go in `gates_until` below.

# The newest minor that known-defects.yaml covers. Without --kube-version, a source's newest up to this runs.
newest: "1.38"
# The suite has not been run on anything older.
oldest: "1.29"
# From each of these minors of Kubernetes on, the etcd to get. It is of the minor that kubeadm installs.
etcd:
  "1.29": "3.5.21"
  "1.34": "3.6.17"
  "1.37": "3.7.3"
# Where a release needs a newer Go than is installed, the toolchain that it was run with.
go_toolchains:
  "1.27": "1.27.3"
# Before the release that introduced a gate, a scenario that wants it off runs without it.
gates_since:
  WatchListClient: "1.30"
  NominatedNodeNameForExpectation: "1.34"
  ClearingNominatedNodeNameAfterBinding: "1.34"
  DRAFractionalCapacityRange: "1.37"
  InPlacePodLevelResourcesVerticalScaling: "1.35"
  PodLevelResourcesFixDefaulting: "1.37"
  PodLevelResourcesFixKubeletQOSClass: "1.37"
# After the last release that had a gate, a scenario that wants it on runs without it.
gates_until:
  MinDomainsInPodTopologySpread: "1.31"
  PodDisruptionConditions: "1.33"
  StatefulSetAutoDeletePVC: "1.34"
  CSIMigrationPortworx: "1.35"
  HonorPVReclaimPolicy: "1.35"
  SchedulerQueueingHints: "1.36"
  SidecarContainers: "1.36"
  DynamicResourceAllocation: "1.37"
  InPlacePodVerticalScaling: "1.37"
  MatchLabelKeysInPodAffinity: "1.37"
  PodSchedulingReadiness: "1.37"
  RecoverVolumeExpansionFailure: "1.37"
  # Since then part of GenericWorkload.
  GangScheduling: "1.36"
