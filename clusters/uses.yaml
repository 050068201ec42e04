# How to tell that a case uses a part of Kubernetes, so that it is skipped if the user has turned that part off.
#
# A use is a kind and a path into an object of that kind. Lists are looked through. A word after a plain value is
# compared with it, and ! before the word turns that round. * in a key stands for any text, and the word {} matches an
# empty map. The word huge matches a quantity that is negative, or 1P or more.
# `abilities` are those that are lost with the part, and `breaks` the invariants that cannot hold without it.

# A plugin is off if it is off at any of its `points`.
plugins:
  SchedulingGates: {points: [preEnqueue], uses: [Pod spec schedulingGates]}
  NodeUnschedulable: {points: [filter], uses: [Node spec unschedulable]}
  TaintToleration:
    points: [filter]
    # Every new node has that taint for a moment.
    uses: [Node spec taints key !node.kubernetes.io/not-ready]
  NodeAffinity:
    points: [filter]
    uses: [Pod spec nodeSelector, Pod spec affinity nodeAffinity requiredDuringSchedulingIgnoredDuringExecution]
  NodePorts:
    points: [preFilter, filter]
    uses: [Pod spec containers ports hostPort, Pod spec initContainers ports hostPort]
    breaks: [host-port-given-once]
  NodeResourcesFit:
    points: [preFilter, filter]
    uses: &requests
      - Pod spec containers resources
      - Pod spec initContainers resources
      - Pod spec resources
      - Pod spec overhead
    abilities: [size-node]
    breaks: [nodes-not-overcommitted]
  VolumeRestrictions:
    points: [preFilter, filter]
    uses:
      - PersistentVolumeClaim spec accessModes ReadWriteOncePod
      - Pod spec volumes awsElasticBlockStore
      - Pod spec volumes gcePersistentDisk
      - Pod spec volumes iscsi
      - Pod spec volumes rbd
    breaks: [inline-disk-given-once, single-pod-claim-given-once]
  NodeVolumeLimits:
    points: [filter]
    uses: [CSINode spec drivers allocatable, CSIDriver spec preventPodSchedulingIfMissing]
    breaks: [volume-limits-kept]
  VolumeBinding:
    points: [preFilter, filter, reserve, preBind]
    uses: [Pod spec volumes persistentVolumeClaim, Pod spec volumes ephemeral]
    breaks: [claims-bound-first, pod-beside-volumes]
  VolumeZone:
    points: [filter]
    uses:
      - PersistentVolume metadata labels topology.kubernetes.io/zone
      - PersistentVolume metadata labels topology.kubernetes.io/region
      - PersistentVolume metadata labels failure-domain.beta.kubernetes.io/zone
      - PersistentVolume metadata labels failure-domain.beta.kubernetes.io/region
  PodTopologySpread:
    points: [preFilter, filter]
    uses: [Pod spec topologySpreadConstraints, Service]
  InterPodAffinity:
    points: [preFilter, filter]
    uses: [Pod spec affinity podAffinity, Pod spec affinity podAntiAffinity]
  DynamicResources:
    points: [preEnqueue, preFilter, filter, postFilter, reserve, preBind]
    uses: [Pod spec resourceClaims, DeviceClass]
  DefaultPreemption: {points: [postFilter], uses: [PriorityClass]}
  NodeDeclaredFeatures: {points: [preFilter, filter], uses: [Node status declaredFeatures]}
  GangScheduling: {points: [preEnqueue], uses: [Workload, PodGroup]}

scores:
  # Those of the plugins with no weight among the defaults, which have a score all the same.
  unweighted: [VolumeBinding, DynamicResources]
  arguments:
    InterPodAffinity: [hardPodAffinityWeight, ignorePreferredTermsOfExistingPods]
    NodeResourcesBalancedAllocation: [resources]
    NodeResourcesFit: [scoringStrategy]
    PodTopologySpread: [defaultingType, defaultConstraints]
    VolumeBinding: [shape]
  # Many cases steer a pod with a preferred node. By default that outweighs what these two make of any requests.
  preferences: [Pod spec affinity nodeAffinity preferredDuringSchedulingIgnoredDuringExecution]
  of_requests: [NodeResourcesFit, NodeResourcesBalancedAllocation]
  requests: *requests

# The pods that a default constraint applies to.
default_constraints: [Pod metadata ownerReferences, Service]

controllers:
  persistentvolume-binder-controller: {uses: [PersistentVolumeClaim, PersistentVolume]}
  persistentvolumeclaim-protection-controller: {uses: [PersistentVolumeClaim]}
  persistentvolume-protection-controller: {uses: [PersistentVolume]}
  persistentvolume-attach-detach-controller: {abilities: [script-attacher, hold-detach]}
  pod-garbage-collector-controller: {abilities: [script-attacher, hold-detach]}
  ephemeral-volume-controller: {uses: [Pod spec volumes ephemeral]}
  resourceclaim-controller: {uses: [ResourceClaimTemplate]}
  serviceaccount-controller: {uses: [Pod spec serviceAccountName]}
  deployment-controller: {uses: [Deployment]}
  replicaset-controller: {uses: [Deployment, ReplicaSet]}
  statefulset-controller: {uses: [StatefulSet]}
  job-controller: {uses: [Job, CronJob]}
  cronjob-controller: {uses: [CronJob]}
  daemonset-controller: {uses: [DaemonSet]}
  replicationcontroller-controller: {uses: [ReplicationController]}
  disruption-controller: {uses: [PodDisruptionBudget]}
  resourcequota-controller: {uses: [ResourceQuota]}

admission_plugins:
  DefaultStorageClass: {uses: [StorageClass metadata annotations storageclass.kubernetes.io/is-default-class]}
  LimitRanger: {uses: [LimitRange]}
  PodTopologyLabels: {uses: [Pod metadata labels topology.kubernetes.io/zone]}
  Priority: {uses: [PriorityClass]}
  ResourceQuota: {uses: [ResourceQuota]}
  RuntimeClass: {uses: [RuntimeClass]}
  StorageObjectInUseProtection: {uses: [PersistentVolumeClaim, PersistentVolume]}
  ValidatingAdmissionWebhook: {uses: [ValidatingWebhookConfiguration]}

# A gate is off if the user has turned it off in any of its `components`, by default kube-apiserver and kube-scheduler.
gates:
  DynamicResourceAllocation:
    components: [kube-apiserver, kube-scheduler, kube-controller-manager]
    uses: [DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice, Pod spec resourceClaims]
  DRAAdminAccess: {uses: [ResourceClaim spec devices requests exactly adminAccess]}
  DRAConsumableCapacity:
    uses:
      - ResourceSlice spec devices allowMultipleAllocations
      - ResourceClaim spec devices constraints distinctAttribute
  DRADeviceBindingConditions: {uses: [ResourceSlice spec devices bindingConditions]}
  DRADeviceTaintRules: {uses: [DeviceTaintRule]}
  DRADeviceTaints: {uses: [ResourceSlice spec devices taints, DeviceTaintRule]}
  DRAExtendedResource: {uses: [DeviceClass spec extendedResourceName]}
  DRAPartitionableDevices: {uses: [ResourceSlice spec sharedCounters]}
  DRAPrioritizedList: {uses: [ResourceClaim spec devices requests firstAvailable]}
  MatchLabelKeysInPodTopologySpread: {uses: [Pod spec topologySpreadConstraints matchLabelKeys]}
  PodLevelResources: {uses: [Pod spec resources]}
  SELinuxChangePolicy: {components: [kube-controller-manager], uses: [Pod spec securityContext seLinuxOptions]}
  SidecarContainers: {uses: [Pod spec initContainers restartPolicy Always]}

# Flags that take something away by having this value.
flags:
  - component: kube-apiserver
    flag: enable-admission-plugins
    value: LimitPodHardAntiAffinityTopology
    takes: anti-affinity beyond one node
    uses:
      - >-
        Pod spec affinity podAntiAffinity requiredDuringSchedulingIgnoredDuringExecution topologyKey
        !kubernetes.io/hostname
  - component: kube-controller-manager
    flag: enable-dynamic-provisioning
    value: "false"
    takes: provisioning
    uses: [StorageClass provisioner !kubernetes.io/no-provisioner]
  - component: kube-controller-manager
    flag: disable-force-detach-on-timeout
    value: "true"
    takes: forced detaches
    abilities: [force-detach]
  - component: kube-controller-manager
    flag: disable-attach-detach-reconcile-sync
    value: "true"
    takes: the periodic check of attachments
    abilities: [verify-attachments]
