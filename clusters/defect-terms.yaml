# The words for a known defect's `effect` and `trigger`.
#
# A severity is that of the effect, and says nothing of how likely the trigger is.
effects:
  crash:
    words: A control-plane component crashes, and crashes again after each restart.
    severity: critical
    lasts: until the object that triggers it is removed
  misplacement:
    words: A pod gets a node, a volume or a device that it must not have.
    severity: high
    lasts: until that pod is replaced
  refusal:
    words: A pod that fits stays Pending, or its claim stays unbound.
    severity: high
    lasts: as long as the trigger is there
  wrong-eviction:
    words: The wrong pod is evicted, or a pod that should be evicted is not.
    severity: high
    lasts: until the pods concerned are replaced
  double-attach:
    words: A single-node volume is requested on a second node too early, and only its driver can refuse that.
    severity: high
    lasts: until the first detach has ended
  lasting-stall:
    words: A preemptor that now fits stays Pending, and the scheduler's five-minute retry skips it.
    severity: high
    lasts: indefinitely, or about five minutes on a release that has the fix k/k#139162
    workaround: Restart kube-scheduler to free the pod.
  stall:
    words: A pod that now fits stays Pending.
    severity: medium
    lasts: until another event requeues the pod, or about five minutes
    # A case reports a stall only after a restart has freed its pod.
    workaround: Restart kube-scheduler to free the pod.
  slow-volume:
    words: A volume is attached or detached late, so a pod waits for it.
    severity: medium
    lasts: several minutes
  leak:
    words: A volume, a claim, an attachment or a device is not released as it should be.
    severity: medium
    lasts: until it is cleaned up by hand
  wrong-scaling:
    words: The autoscaler adds or removes the wrong number of nodes.
    severity: medium
    lasts: as long as the trigger is there
  delay:
    words: A pod needs more attempts, or more time, than it should.
    severity: low
    lasts: until a later attempt succeeds
  poor-choice:
    words: A pod runs, but not on the node that suits it best.
    severity: low
    lasts: until that pod is replaced
  misreport:
    words: A status, an event or a metric is wrong. Placement is not affected.
    severity: low
    lasts: until it is next written
  waste:
    words: A control-plane component uses more memory than it needs. Placement is not affected.
    severity: low
    lasts: as long as the trigger is there

# A defect needs all of its triggers. A trigger is there if any of its paths is, in the notation of uses.yaml.
#
# `fields` are paths into one workload. They begin with:
#   spec           its pods and pod templates
#   controller     the spec of its StatefulSet, Deployment or DaemonSet
#   claim          its PersistentVolumeClaims and their templates
#   device_claim   `spec.devices` of its ResourceClaims and their templates. Subrequests count as `requests`
#   derived        what conformance/workloads/triggers.py works out, because no one field shows it
# `objects` are paths into the cluster's other objects, and begin with a kind.
# `affects_others` means that one workload's fields expose the other workloads too.
# Manifests are only a part of a cluster, so only a snapshot rules out a trigger with `objects` or `affects_others`.
# If it has no object of a trigger's kind, its header must show that `conformance snapshot` listed that kind.
# `settings` are paths into the scheduler's configuration.
# `defaults` are paths into that configuration too. They give the trigger to every workload.
# `gate` is the feature gate without which the trigger cannot exist.
triggers:
  any: {words: any pod, fields: [spec]}
  volume: {words: a persistent volume, fields: [spec volumes persistentVolumeClaim, spec volumes ephemeral]}
  ephemeral-volume: {words: a generic ephemeral volume, fields: [spec volumes ephemeral]}
  single-pod-claim: {words: a ReadWriteOncePod claim, fields: [claim spec accessModes ReadWriteOncePod]}
  inline-disk:
    words: an in-tree disk in the pod's own spec
    fields: &disks
      [spec volumes awsElasticBlockStore, spec volumes azureDisk, spec volumes gcePersistentDisk,
       spec volumes portworxVolume, spec volumes vsphereVolume, spec volumes cinder, spec volumes iscsi, spec volumes rbd]
  spread:
    words: a topology spread constraint
    fields: [spec topologySpreadConstraints]
    defaults: [profiles pluginConfig args defaultConstraints whenUnsatisfiable DoNotSchedule]
  empty-spread:
    words: a spread constraint with an empty selector
    fields:
      - spec topologySpreadConstraints labelSelector {}
      - spec topologySpreadConstraints labelSelector matchLabels {}
  affinity: {words: required pod affinity, fields: [spec affinity podAffinity required*]}
  anti-affinity: {words: required pod anti-affinity, fields: [spec affinity podAntiAffinity required*]}
  pod-rule: {words: required pod affinity or anti-affinity, fields: [spec affinity pod*Affinity required*]}
  namespace-selector:
    words: a namespaceSelector in a rule between pods
    fields:
      - spec affinity * required* namespaceSelector
      - spec affinity * required* namespaceSelector {}
      - spec affinity * preferred* podAffinityTerm namespaceSelector
      - spec affinity * preferred* podAffinityTerm namespaceSelector {}
  negative-namespace-selector:
    words: a namespaceSelector with NotIn or DoesNotExist
    fields:
      - spec affinity * required* namespaceSelector matchExpressions operator NotIn
      - spec affinity * required* namespaceSelector matchExpressions operator DoesNotExist
      - spec affinity * preferred* podAffinityTerm namespaceSelector matchExpressions operator NotIn
      - spec affinity * preferred* podAffinityTerm namespaceSelector matchExpressions operator DoesNotExist
  node-rule:
    words: a node selector or required node affinity
    fields: [spec nodeSelector, spec affinity nodeAffinity required*]
  node-name:
    words: node affinity by a node's name
    fields:
      - spec affinity nodeAffinity required* nodeSelectorTerms matchFields
      - spec affinity nodeAffinity preferred* preference matchFields
  sidecar: {words: a sidecar container, gate: SidecarContainers, fields: [spec initContainers restartPolicy Always]}
  sidecar-port: {words: a sidecar's host port, gate: SidecarContainers, fields: [spec initContainers ports hostPort]}
  pod-level-requests: {words: pod-level requests, gate: PodLevelResources, fields: [spec resources]}
  device:
    words: a device claim
    gate: DynamicResourceAllocation
    fields: [spec resourceClaims, spec *ontainers resources * deviceclass.resource.kubernetes.io/*]
  all-devices: {words: a request for all devices, fields: [device_claim requests allocationMode All]}
  device-choices: {words: a prioritized list of device requests, fields: [device_claim requests firstAvailable]}
  device-constraint: {words: a constraint between devices, fields: [device_claim constraints]}
  device-capacity: {words: a request for a device's capacity, fields: [device_claim requests capacity]}
  device-toleration: {words: a toleration of device taints, fields: [device_claim requests tolerations]}
  shared-device-claim:
    words: a ResourceClaim that several pods can name
    fields: [spec resourceClaims resourceClaimName, spec resourceClaims source resourceClaimName]
  device-class: {words: a DeviceClass, objects: [DeviceClass]}
  # Unless this is ruled out, a workload with `extended-resource` has `device` too.
  extended-resource-class:
    words: a DeviceClass that backs an extended resource
    objects: [DeviceClass spec extendedResourceName]
  extended-resource:
    words: an extended resource
    fields: [spec containers resources * */*, spec initContainers resources * */*]
  preemption: {words: preemption, fields: [spec priority, spec priorityClassName], affects_others: true}
  # Without a snapshot, a workload that has this has `priority-conflict` too.
  hard-rule:
    words: required pod anti-affinity or a hard spread constraint
    fields: [spec affinity podAntiAffinity required*, spec topologySpreadConstraints whenUnsatisfiable DoNotSchedule]
  # A rule that only keeps a workload's own pods apart never causes preemption, since they have one priority.
  priority-conflict:
    words: a hard rule or an inline disk that keeps pods of different priorities apart
    fields: [derived priority_conflict, spec volumes awsElasticBlockStore, spec volumes gcePersistentDisk,
             spec volumes iscsi, spec volumes rbd]
  budget: {words: a disruption budget, objects: [PodDisruptionBudget]}
  scheduling-gate: {words: a scheduling gate, gate: PodSchedulingReadiness, fields: [spec schedulingGates]}
  best-effort: {words: a pod with no requests, fields: [derived best_effort]}
  image-volume: {words: an image volume, gate: ImageVolume, fields: [spec volumes image, "spec volumes image {}"]}
  huge-amount:
    words: an amount that is negative or near the limit of 64 bits
    fields:
      - spec *ontainers resources * * huge
      - spec resources * * huge
      - spec overhead * huge
      - claim spec resources * * huge
      - device_claim requests count huge
      - device_claim requests capacity requests * huge
  huge-capacity:
    words: a size or a capacity near the limit of 64 bits
    fields: [claim spec resources * * huge]
    objects:
      - PersistentVolume spec capacity * huge
      - CSIStorageCapacity capacity huge
      - CSIStorageCapacity maximumVolumeSize huge
      - ResourceSlice spec sharedCounters counters * value huge
  capacity-tracking: {words: a CSI driver that publishes its capacity, objects: [CSIDriver spec storageCapacity]}
  volume-limit: {words: a node at its limit of volumes, objects: [CSINode spec drivers allocatable]}
  volume-by-node-name:
    words: a persistent volume whose node affinity has matchFields
    objects: [PersistentVolume spec nodeAffinity required nodeSelectorTerms matchFields]
  in-tree-volume:
    words: an in-tree volume that is migrated to CSI
    fields: *disks
    objects: [PersistentVolume spec awsElasticBlockStore, PersistentVolume spec azureDisk, PersistentVolume spec cinder,
              PersistentVolume spec gcePersistentDisk, PersistentVolume spec portworxVolume,
              PersistentVolume spec vsphereVolume]
  shared-handle: {words: two persistent volumes with one volumeHandle, objects: [PersistentVolume derived shares_handle]}
  selinux:
    words: SELinux labels
    fields: [spec securityContext seLinuxOptions, spec *ontainers securityContext seLinuxOptions]
  retention-policy:
    words: a StatefulSet's claim retention policy
    fields: [controller persistentVolumeClaimRetentionPolicy * Delete]
  # A controller may put a workload's pods into a group, which its manifest then does not show.
  gang: {words: a pod group, gate: GenericWorkload, fields: [spec schedulingGroup, spec workloadRef], affects_others: true}
  scheduler-settings:
    words: an extender or addedAffinity in the scheduler's configuration
    settings: [extenders, profiles pluginConfig args addedAffinity]

  # These can happen in any cluster at any time, so no input rules them out.
  nomination: {words: a nominated pod}
  outside-binding: {words: a pod that something other than its scheduler binds}
  resize: {words: a pod that is resized in place, gate: InPlacePodVerticalScaling}
  driver-change: {words: a change of a CSI driver's registration}
  storage-error: {words: a failed call to the storage back end}
  api-error: {words: a slow or failed call to the API server}
  restart: {words: a restart of the controller manager}
  node-deletion: {words: the deletion of a node}
  taint: {words: a tainted node}
