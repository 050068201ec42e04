# The words for a known defect's `effect` and `trigger`. docs/known-defects.md explains them.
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

# `fields` has paths, in the notation of uses.yaml, into a workload's pod (`spec ...`) and its claims (`claim spec ...`).
# A workload with any of them has the trigger. Without `fields`, manifests do not tell who can meet the defect.
# `gate` is the feature gate without which the trigger cannot exist.
triggers:
  any: {words: any pod, fields: [spec]}
  volume: {words: a persistent volume, fields: [spec volumes persistentVolumeClaim, spec volumes ephemeral]}
  ephemeral-volume: {words: a generic ephemeral volume, fields: [spec volumes ephemeral]}
  single-pod-claim: {words: a ReadWriteOncePod claim, fields: [claim spec accessModes ReadWriteOncePod], of_claim: true}
  inline-disk:
    words: an in-tree disk in the pod's own spec
    fields: [spec volumes awsElasticBlockStore, spec volumes azureDisk, spec volumes gcePersistentDisk,
             spec volumes portworxVolume, spec volumes vsphereVolume, spec volumes cinder, spec volumes iscsi,
             spec volumes rbd]
  spread: {words: a topology spread constraint, fields: [spec topologySpreadConstraints]}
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
  device: {words: a device claim, gate: DynamicResourceAllocation, fields: [spec resourceClaims]}
  extended-resource:
    words: an extended resource
    fields: [spec containers resources * */*, spec initContainers resources * */*]
  preemption: {words: preemption}
  budget: {words: preemption among pods with disruption budgets}
  nomination: {words: a nominated pod}
  outside-binding: {words: a pod that something other than its scheduler binds}
  scheduling-gate: {words: a scheduling gate, gate: PodSchedulingReadiness}
  best-effort: {words: a pod with no requests}
  resize: {words: a pod that is resized in place, gate: InPlacePodVerticalScaling}
  image-volume: {words: an image volume, gate: ImageVolume}
  huge-amount: {words: an amount that is negative or near the limit of 64 bits}
  capacity-tracking: {words: a CSI driver that publishes its capacity}
  volume-limit: {words: a node at its limit of volumes}
  in-tree-volume: {words: an in-tree volume that is migrated to CSI}
  driver-change: {words: a change of a CSI driver's registration}
  storage-error: {words: a failed call to the storage back end}
  api-error: {words: a slow or failed call to the API server}
  restart: {words: a restart of the controller manager}
  node-deletion: {words: the deletion of a node}
  taint: {words: a tainted node}
  selinux: {words: SELinux labels}
  retention-policy: {words: a StatefulSet's claim retention policy}
  scheduler-settings: {words: an extender or addedAffinity in the scheduler's configuration}
  gang: {words: a pod group}
  shared-handle: {words: two persistent volumes with one volumeHandle}
