# The cases that `--plugin NAME` selects: those that are about that scheduler plugin or controller, and not
# those that only use it to set the scene. The patterns are as for --only. A controller has its full name
# here, and its other names in settings.yaml.

# The scheduler's core, where no plugin applies.
SchedulingQueue: [
  queue.*, nomination.*, "*wakes-nobody", matching.unrelated-changes-*, binding.requeue-race,
  binding.namesake-*, binding.*-frees-room, binding.deleted-pod-wakes-*, binding.held-pod-*,
  filter.new-node-*, placement.deleted-node-*, placement.removed-orphan-*, preemption.gated-*,
  preemption.*preemptor-of-held-*, preemption.vanished-*, lifecycle.*nominat*, scale.nomination-*]
cache: [
  queue.returning-node-*, queue.shrinking-*, queue.infeasible-*, queue.managed-fields-*, binding.pod-deleted,
  binding.*-frees-room, binding.held-pod-*, binding.namesake-*, filter.resizing-*, placement.deleted-node-*,
  placement.removed-orphan-*, placement.terminating-*, nomination.restart-*, nomination.listed-*,
  filter.changed-node-*, filter.relabelled-*, filter.moved-node-*, score.changed-node-*]
extender: [queue.*extender*, preemption.extender-*]

# The scheduler's plugins.
DefaultBinder: [
  queue.dispatcher-*, queue.failed-binding-*, binding.binds-once-*, nomination.cleared-on-binding,
  placement.failed-bind-*, topology.bound-pod-gets-*]
DefaultPreemption: [
  preemption.*, nomination.*preempt*, nomination.cleared-when-nothing-fits, devices.preemption-*,
  gang.*preempt*, gang.hopeless-*, gang.disruption-mode, limits.*-preempted,
  autoscaling.nominated-pod-adds-no-node]
DeferredPodScheduling: [preemption.*resize*]
DynamicResources: [
  devices.*, gang.*device*, filter.pod-limit-*, nomination.*device*, queue.claim-wakes-*,
  autoscaling.*device*, lifecycle.*-before-allocation]
GangScheduling: [gang.*, lifecycle.nominated-at-permit*]
ImageLocality: [score.*image*, score.changed-node-*]
InterPodAffinity: [
  filter.affinity-*, filter.hostname-*, filter.partner-*, filter.other-namespace-*, filter.pod-selector-*,
  "filter.empty-selector-*affinity]", filter.unrelated-change-*, "*=anti-affinity]", placement.*affinity*,
  placement.finalizer-*, placement.deleted-rule-owner-*, placement.own-label-*, placement.new-domain-*,
  placement.deleted-node-lifts-rule, nomination.relabelled-*, nomination.*anti-affinity,
  preemption.evicts-the-rule-owner, "*=affinity-to-victim]", queue.hints-*, score.pod-preferences-*,
  score.resident-rule-*, score.preference-selects-*, topology.statefulset-*,
  filter.every-anti-affinity-*, filter.relabelled-*, filter.moved-node-*]
NodeAffinity: [
  filter.*node-affinity*, filter.added-affinity-*, filter.node-label-*, filter.unrelated-change-*,
  "*[hindrance=node-selector]", score.node-preferences-*, score.added-preference-*,
  topology.selector-against-*, filter.node-rules-*, filter.changed-node-*]
NodeDeclaredFeatures: [filter.declared-*, devices.node-must-know-*]
NodePorts: ["*host-port*", filter.unrelated-change-*, "*[obstacle=sidecar-port]", queue.batch-*per_node=1*]
NodeResourcesBalancedAllocation: [score.*balance*]
NodeResourcesFit: [
  filter.resource-*, filter.pod-size-*, filter.overhead-*, filter.pod-level-*, filter.huge-*,
  filter.resizing-*, filter.shrinking-*, filter.larger-node-*, "*=cpu]", placement.sidecar-*,
  "*[obstacle=memory]", "*[obstacle=extended-resource]", "*[obstacle=sidecar-cpu]", "*[hindrance=too-large]",
  binding.*-room, binding.pod-deleted, binding.deleted-pod-wakes-*, nomination.*-room,
  nomination.unusable-*=full*, queue.shrinking-*, queue.infeasible-*, queue.returning-node-*, queue.*gauge*,
  queue.batch-*, score.strategy-*, score.*-counts-in-full, score.pod-level-*, devices.serve-*, devices.*-cpu*,
  gang.fills-*, filter.changed-node-*, preemption.frees-a-place-*]
NodeUnschedulable: [
  filter.lifted-taint-*bar=cordon*, "*node=cordoned]", placement.*-cordoned-zone, filter.changed-node-*]
NodeVolumeLimits: [
  attachment.*limit*, limits.*limit*, limits.*count*, limits.*slot*, limits.all-volumes-*, limits.broken-*,
  limits.missing-driver-*, limits.registration-*, "*[refused_by=node-volume-limits]",
  matching.unrelated-changes-*, preemption.frees-*-slot*]
PodGroupPodsCount: [gang.*rack]
PodTopologySpread: [
  "*spread*", filter.default-constraint-*, filter.pod-selector-*, filter.unrelated-change-*,
  placement.deployment-refills-*, placement.zones-*, placement.rollout-*, placement.label-keys-*,
  placement.failed-bind-*, placement.scaling-*, filter.relabelled-*, filter.moved-node-*]
PrioritySort: [queue.higher-then-older-*]
SchedulingGates: [queue.*gate-releases-*, queue.gated-*, nomination.gated-*, "*[change=member-ungated]"]
TaintToleration: [
  filter.toleration-*, filter.refusal-hides-taint, filter.lifted-taint-*bar=taint*, queue.new-toleration-*,
  score.soft-taints-*, "*.changed-node-*"]
TopologyPlacementGenerator: [gang.*rack]
VolumeBinding: [
  binding.*, capacity.*, matching.*, "*[refused_by=volume-binding]", topology.class-*, topology.allowed-*,
  topology.selector-*, topology.statefulset-*, topology.*migrat*, placement.*volume*, placement.failed-bind-*,
  placement.scaling-*, nomination.*-prebind, nomination.*-by-default, nomination.*-rejection,
  nomination.restart-*, preemption.victim-in-prebind-*, preemption.victim-releases-*, preemption.rejected-*,
  devices.*volume*, gang.*-provisions-*, volumes.ephemeral-*, scale.volume-binding-*, scale.fill, scale.churn,
  topology.every-bound-*, topology.volume-affinity-*]
VolumeRestrictions: [
  limits.*disk*, limits.only-claim-holder-*, "*single-pod-claim*", "*[refused_by=volume-restrictions]",
  matching.unrelated-changes-*, "*[obstacle=inline-disk]"]
VolumeZone: [
  topology.*zone-label-confines-*, topology.zone-*, topology.matching-zone-*, topology.*migrat*, "*[refused_by=volume-zone]",
  matching.unrelated-changes-*]

# The controllers.
device-taint-eviction-controller: [devices.*-evicts-*]
disruption-controller: [preemption.*budget*, preemption.equal-breaches-*]
ephemeral-volume-controller: [volumes.ephemeral-*, matching.ephemeral-*, "limits.*ephemeral*"]
garbage-collector-controller: [volumes.ephemeral-claim-lives-*, statefulset.claims-*]
persistentvolume-attach-detach-controller: [attachment.*, rollout.*]
persistentvolume-binder-controller: [
  volumes.metrics-*, volumes.*-bound-with-volume, volumes.prebinding-*, volumes.*-must-match*,
  volumes.surplus-*, volumes.unserved-*, volumes.in-tree-*, volumes.migration-*, volumes.retained-*,
  volumes.deletion-*, volumes.unreclaimable-*, volumes.*-lost*, binding.static-*, binding.named-*,
  binding.waits-*, binding.immediate-*, matching.late-default-*, matching.lost-*, matching.reserved-*,
  matching.attributes-*, matching.named-*, matching.smallest-*, matching.delayed-*]
persistentvolume-expander-controller: [volumes.expansion-*]
persistentvolume-protection-controller: [volumes.volume-is-kept-*, volumes.protection-*]
persistentvolumeclaim-protection-controller: [
  volumes.claim-is-kept-*, volumes.protection-*, volumes.unused-*, binding.claim-deleted,
  binding.claim-terminating]
pod-garbage-collector-controller: [attachment.out-of-service-*]
resourceclaim-controller: [devices.finished-pod-*, devices.freed-device-*, gang.shares-a-device-claim]
selinux-warning-controller: [volumes.selinux-*]
statefulset-controller: ["*statefulset*", placement.scaling-*, lifecycle.*stateful-set]
volumeattributesclass-protection-controller: [volumes.attributes-class-is-kept-*]
