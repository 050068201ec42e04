# Bugs of Kubernetes and of Cluster Autoscaler that scenarios show. docs/generated/formats.md gives the format.
#
# Never change an `id`: users' --accepted files name it. The entries of one defect share their id.
#
# An entry with no `from` goes back at least to 1.29.0. The releases in docs/generated/matrix.md were run. Any
# other bound comes from release notes or the source; where those leave a backport open, a comment says so.
#
# `gates` has only those that neither the entry's case nor its trigger tells. tests/qualifying/test_needs.py checks them.
#
# A case that fails on all its releases needs a neighbour that passes, in tests/controls/neighbours.py.
#
# Effects and triggers are model-labelled, from each scenario and its report. So are the gates of a rare race,
# and of a defect that none of the releases in test_needs.py has. tests/qualifying/test_cures.py tries each
# `cure`. A cure can have a price: without queueing hints, 1.33 has stalls that are listed only for earlier
# releases, and a run reports those as `failed`.
#
# Some upstream reports are still open, or were closed without a fix. Their scenarios assert what the report
# asks for. Two reports have no entry, because their scenarios assert the present behaviour and pass:
# - binding.node-deleted: it is the provisioner's job to clear a claim's selected node once that node is gone.
# - attachment.unlisted-before-detach and rollout.contrast: a drainer that trusts `volumesAttached` is not part
#   of Kubernetes, so these show only what misleads it and the harm that follows.
#
# `upstream: unreported` means that no report was found, so Kubernetes has not judged the expectation. A comment
# above such an entry says how to see the bug, its cause, and a fix. The fixes are suggestions, and none has
# been tried. Function names are those of 1.37.2 or 1.38.0-rc.0, under pkg/scheduler unless the comment says
# otherwise. `conformance run --only SCENARIO --kube-version V` shows the bug, with a timeline and logs.
#
# A pod is "refused" if it is reported Unschedulable, and "woken" if it is requeued. In a stall, a pod that fits
# stays Pending until an unrelated event or the scheduler's five-minute retry. The suite counts that as a bug
# because a restarted scheduler binds the pod at once.
schema: 1
defects:
  - id: placement.local-volume-follows-hostname-label
    scenario: placement.local-volume-follows-hostname-label
    summary: A local volume is unusable when the hostname label is not the node's name
    effect: refusal
    trigger: volume
    affected:
      - {from: 1.27.0, fixed: 1.29.11}
      - {from: 1.30.0, fixed: 1.30.7}
      - {from: 1.31.0, fixed: 1.31.3}
    upstream: https://github.com/kubernetes/kubernetes/issues/125336
    fails:
      - "Expected pod-1 to be bound to node-1, but the scheduler said: nodeinfo not found"
      - "Expected pod-1 to be bound to node-1, but the scheduler said: *filtered out by the prefilter result"
      # No filter gives a reason, since the node was ruled out before them.
      - "Expected pod-1 to be bound to node-1, but the scheduler said: 0/1 nodes are available: preemption"

  - id: placement.spread-woken-by-new-pod
    scenario: placement.spread-woken-by-new-pod
    summary: Topology spread is not tried again when a matching pod appears
    effect: stall
    trigger: spread
    affected: {fixed: 1.31.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/122627
    fails: &stall Expected pod blocked to be woken and bound, but it stalled
    found_as:
      - stranded.spread.bound-pod-created
      - stranded.spread.bound-pod-labels-changed
    traits: pod.spread

  # To see it: A pod is refused for skew. The pod that causes the skew starts terminating, and from then on
  #   the filter does not count it. The refused pod still waits for the whole grace period.
  # Cause: PodSchedulingPropertiesChange has no event for a new deletionTimestamp.
  # Fix: Add such an event, and register it in PodTopologySpread.
  - id: placement.spread-woken-by-termination
    scenario: placement.spread-woken-by-termination
    summary: A pod stops counting for spread when it starts terminating, but that wakes nobody
    effect: stall
    trigger: spread
    affected: all
    # It rests on the filter's own rule: a new scheduler binds the pod at once.
    upstream: unreported
    fails: *stall
    found_as: stranded.spread.bound-pod-terminating
    traits: pod.spread

  - id: placement.zones-stay-even-over-rounds
    scenario: placement.zones-stay-even-over-rounds
    summary: A replacement can be scheduled before the scheduler's cache has heard of the deletion
    effect: delay
    trigger: spread
    # The queue and the cache each had a handler of their own for pod events. 1.35 has one for both.
    # The race could also affect another scenario that changes a bound pod and at once creates a pending one.
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/88389
    fails: Expected no replacement to overtake the deletion

  - id: placement.deleted-rule-owner-wakes-pod
    scenario: placement.deleted-rule-owner-wakes-pod
    summary: Deleting the pod that owns an anti-affinity rule wakes nobody
    effect: stall
    trigger: anti-affinity
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/134393
    fails: *stall
    found_as:
      - stranded.repulsion.*-pod-gone
      - stranded.repulsion.held-pod-displaced
    traits: pod.anti_affinity

  - id: placement.self-affinity-replacement-is-woken
    scenario: placement.self-affinity-replacement-is-woken
    summary: A pod with affinity to its own label is not woken when the last such pod leaves
    effect: stall
    trigger: affinity
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/141354
    fails: *stall
    found_as:
      - stranded.affinity.bound-pod-gone
      - stranded.affinity.held-pod-gone
      - stranded.affinity.held-pod-displaced
    traits: [pod.affinity, pod.matches_itself]

  - id: placement.failed-bind-keeps-its-zone
    scenario: placement.failed-bind-keeps-its-zone
    summary: After a failed Bind, another pod can take the only zone that a pod's new volume allows
    effect: refusal
    trigger: [spread, volume, api-error]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/135771
    fails: Expected pod first to be accepted by node-1, but it was refused*topology spread

  - id: placement.scaling-leaves-room-for-replacement
    scenario: placement.scaling-leaves-room-for-replacement
    summary: New pods can fill the only zone that a replaced pod's volume allows
    effect: refusal
    trigger: [spread, volume]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/116629
    fails: Expected pod set-1-* to be accepted by node-1, but it was refused*topology spread

  - id: binding.cleared-selection-wakes-pod
    scenario: binding.cleared-selection-wakes-pod
    summary: A woken pod is judged by an older copy of its claim, and is not woken again
    effect: stall
    trigger: volume
    # From 1.35 the binder reads claims from the informer itself.
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/issues/93552
    fails: Expected pod pod-* to be woken and bound, but it stalled
    found_as: stranded.no-volume.*
    traits: [claim.selected, claim.release or claim.reject]

  - id: binding.terminating-pod-frees-room
    scenario: binding.terminating-pod-frees-room
    summary: A pod that is deleted in PreBind keeps its room until the bind timeout
    effect: stall
    trigger: volume
    affected: {fixed: 1.35.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/134217
    fails: Expected pod rival to be woken and bound, but it stalled

  - id: binding.namesake-is-not-blamed
    scenario: binding.namesake-is-not-blamed
    summary: The failure of a deleted pod is written onto a new pod of the same name
    effect: misreport
    trigger: volume
    # k/k#138435 is the backport to 1.34.
    affected: [{fixed: 1.34.8}, {from: 1.35.0, fixed: 1.35.5}]
    upstream: https://github.com/kubernetes/kubernetes/pull/138324
    fails: Expected pod namesake never to be charged with an error, but

  - id: binding.pod-bound-elsewhere-frees-room
    scenario: binding.pod-bound-elsewhere-frees-room
    summary: A pod in PreBind that is bound to another node does not wake the pods that it blocked
    effect: stall
    trigger: [volume, outside-binding]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/134859
    fails: *stall
    found_as: stranded.*.held-pod-placed
    traits: [class.provisioner=holds, pod.on]

  - id: nomination.preemptor-bound-elsewhere-frees-room
    scenario: nomination.preemptor-bound-elsewhere-frees-room
    summary: A nominated pod that is bound to another node does not wake the pods that it blocked
    effect: stall
    trigger: [preemption, outside-binding]
    # 1.33 and 1.34 take the binding for a deletion from the queue, which wakes them. 1.35 tells the two apart.
    affected: [{fixed: 1.33.0}, {from: 1.35.0}]
    upstream: https://github.com/kubernetes/kubernetes/issues/134859
    fails: *stall
    found_as: stranded.*.nominated-pod-placed
    traits: [pod.priority or pod.nominee, pod.on]

  - id: nomination.deleted-preemptor-frees-room
    scenario: nomination.deleted-preemptor-frees-room
    summary: Deleting a nominated pod does not wake the pods that lacked its room
    effect: stall
    trigger: preemption
    affected: {fixed: 1.33.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/126700
    fails: *stall
    found_as:
      - stranded.*.nominated-pod-gone
      - stranded.*.nominated-pod-displaced
    traits: pod.priority or pod.nominee

  - id: nomination.deleted-preemptor-lifts-anti-affinity
    scenario: nomination.deleted-preemptor-lifts-anti-affinity
    summary: Deleting a nominated pod does not wake the pods whose anti-affinity it blocked
    effect: stall
    trigger: [anti-affinity, preemption]
    cure: SchedulerQueueingHints=false
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/135392
    fails: *stall
    found_as:
      - stranded.anti-affinity.nominated-pod-gone
      - stranded.anti-affinity.nominated-pod-placed
      - stranded.anti-affinity.nominated-pod-displaced
      - stranded.repulsion.nominated-pod-placed
      - stranded.repulsion.nominated-pod-displaced
      - stranded.spread.nominated-pod-gone
      - stranded.spread.nominated-pod-placed
      - stranded.spread.nominated-pod-displaced
    traits: [pod.priority or pod.nominee, pod.anti_affinity]

  - id: nomination.cleared-after-rejection
    scenario: nomination.cleared-after-rejection
    summary: The nomination survives the first failure in PreBind
    effect: delay
    trigger: volume
    affected: {from: 1.35.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/137139
    fails: Expected the failure of pod-1 to clear its nomination, but it still named

  - id: nomination.gated-pod-keeps-room
    scenario: nomination.gated-pod-keeps-room
    summary: The nomination of a gated pod reserves nothing
    effect: delay
    trigger: [nomination, scheduling-gate]
    affected: {fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/139057
    fails: Expected pod rival to be reported Unschedulable, but it was bound

  - id: preemption.victim-keeps-its-status
    scenario: preemption.victim-keeps-its-status
    summary: Preemption writes the preemptor's status onto the victim
    effect: misreport
    trigger: preemption
    gates: PodDisruptionConditions
    affected:
      - {from: 1.29.0, fixed: 1.29.9}
      - {from: 1.30.0, fixed: 1.30.5}
      - {from: 1.31.0, fixed: 1.31.1}
    upstream: https://github.com/kubernetes/kubernetes/issues/126643
    fails: Expected pod victim never to take the preemptor's QoS class

  - id: preemption.preemptor-of-held-pod-binds:f35211
    scenario: preemption.preemptor-of-held-pod-binds
    summary: A preemptor whose victim was in PreBind can miss its wake-up
    effect: lasting-stall
    trigger: [volume, preemption]
    gates: SchedulerAsyncPreemption
    affected: {from: 1.36.0, fixed: 1.37.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/issues/140082
    fails: Expected pod pod-* to be woken and bound, but it stalled

  # To see it: A pod preempts a victim that is in PreBind. The victim is deleted, although it was already
  #   displaced, and the preemptor stays Pending. This race is rare: it was seen once, on 1.37.2 on an
  #   overloaded machine.
  # Cause: The Executor cancels the victim's binding and activates the preemptor at once. If the preemptor is
  #   tried before the victim is unreserved, it preempts the same pod again. By then the victim is back in the
  #   queue, so this time it is deleted. The preemptor is gated during that deletion, and misses the event of
  #   the unreserve. The deletion of an unscheduled pod wakes no pod of higher priority.
  # Fix: Let prepareCandidateAsync activate the preemptor whenever its last victim was not bound.
  - id: preemption.preemptor-of-held-pod-binds:6be225
    scenario: preemption.preemptor-of-held-pod-binds
    summary: A preemptor that is retried too early deletes its victim in the queue, and is not woken
    effect: stall
    trigger: [volume, preemption]
    gates: SchedulerAsyncPreemption
    affected: {from: 1.37.0}
    intermittent: true
    upstream: unreported
    fails: Expected the victim to be kept and the preemptor bound, but the victim was deleted*it stalled

  - id: preemption.victim-releases-its-selection
    scenario: preemption.victim-releases-its-selection
    summary: The claim of a preempted pod goes on naming the node that the pod has lost
    effect: refusal
    trigger: [volume, preemption]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/112347
    fails: Expected the selected node of claim claim-1 to have been node-1, then cleared, but it was node-1.

  - id: capacity.claims-of-one-pod-must-fit-together
    scenario: capacity.claims-of-one-pod-must-fit-together
    summary: The claims of one pod are checked one by one, not together
    effect: delay
    trigger: [volume, capacity-tracking]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/111755
    fails: Expected both claims to go to node-2, where they fit together, but node-1 was selected

  # To see it: A CSIStorageCapacity has maximumVolumeSize and no `capacity`, and a pod's claim fits on two
  #   nodes. The gate StorageCapacityScoring must be on, as it is by default in 1.37.
  # Cause: VolumeBinding.Score calls NodeCapacity.Capacity.Value() on nil.
  # Fix: Fall back on maximumVolumeSize.
  - id: capacity.scoring-survives-missing-capacity
    scenario: capacity.scoring-survives-missing-capacity
    summary: Capacity scoring crashes the scheduler on an object that has only maximumVolumeSize
    effect: crash
    trigger: [volume, capacity-tracking]
    affected: {from: 1.33.0}
    # It rests on the API, which makes `capacity` optional.
    upstream: unreported
    fails: Expected kube-scheduler to keep running, but it *nil pointer dereference
    found_as: crash.kube-scheduler-volumebinding-volumebinding-score

  - id: attachment.limit-counts-detaching-volume
    scenario: attachment.limit-counts-detaching-volume
    summary: The attach limit ignores volumes that are still detaching
    effect: misplacement
    trigger: [volume, volume-limit]
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/126502
    fails: Expected pod successor to be reported Unschedulable, but it was bound
    found_as: differs.*
    traits: [attachment.left_over, node.volume_limit]

  # To see it: A node with a volume limit of 1 has a VolumeAttachment that no pod uses. A pod that wants that
  #   same volume is refused. Nor is it woken when another pod with that volume arrives and corrects the
  #   count.
  # Cause: NodeVolumeLimits' Filter does not count a pod's volume as new if an existing pod uses it, but does
  #   if only a VolumeAttachment has it.
  # Fix: Count it as new in neither case.
  - id: attachment.limit-counts-own-volume-once
    scenario: attachment.limit-counts-own-volume-once
    summary: A volume that is still detaching is counted twice for a pod that wants it
    effect: refusal
    trigger: [volume, volume-limit]
    affected: {from: 1.32.0}
    # It rests on the limit being one of distinct volumes, and on earlier releases.
    upstream: unreported
    fails: Expected pod successor to be accepted by node-1, but it was refused*max volume count
    found_as: stranded.volume-limit.bound-pod-created
    traits: [attachment.create, node.volume_limit]

  - id: attachment.move-waits-for-failed-detach
    scenario: attachment.move-waits-for-failed-detach
    summary: After a detach error a single-node volume gets a second VolumeAttachment
    effect: double-attach
    trigger: [volume, storage-error]
    affected: all
    # It rests on ReadWriteOnce meaning one node. This fix was not merged: some would leave that to the driver.
    upstream: &uncertain-attachment https://github.com/kubernetes/kubernetes/pull/124334
    fails: Expected the attachment of claim-1 to node-2 never to be requested

  - id: attachment.orphan-removed-after-opt-out
    scenario: attachment.orphan-removed-after-opt-out
    summary: A VolumeAttachment leaks when its driver stops requiring attach
    effect: leak
    trigger: [volume, driver-change]
    # Whether the fix was backported is not known.
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/129572
    fails: Expected the attachment of claim-1 to node-1 to be gone, but it was attached

  - id: placement.one-anti-affinity-term-of-two-wakes-pod
    scenario: placement.one-anti-affinity-term-of-two-wakes-pod
    summary: Only a pod that matched all anti-affinity terms wakes anyone by leaving, though one term blocks
    effect: stall
    trigger: anti-affinity
    affected: {from: 1.32.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/139161
    fails: &stalled Expected pod pod-* to be woken and bound, but it stalled
    found_as:
      - stranded.anti-affinity.bound-pod-gone
      - stranded.anti-affinity.bound-pod-labels-changed
      - stranded.anti-affinity.held-pod-gone
      - stranded.anti-affinity.held-pod-displaced
    traits: pod.anti_affinity=several

  # To see it: A pod is refused for its anti-affinity, for which a single term is enough. Take the label off
  #   the bound pod that blocks it.
  # Cause: Without queueing hints, AssignedPodUpdated in releases before 1.32 picks the pods to wake by their
  #   affinity terms, and never by their anti-affinity.
  - id: placement.one-anti-affinity-term-of-two-wakes-pod[rival=relabelled]
    scenario: placement.one-anti-affinity-term-of-two-wakes-pod[rival=relabelled]
    summary: Without queueing hints, relabelling a bound pod wakes no pod whose anti-affinity it blocked
    effect: stall
    trigger: anti-affinity
    affected: {fixed: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: stranded.anti-affinity.bound-pod-labels-changed
    traits: pod.anti_affinity

  - id: placement.own-label-change-wakes-pod
    scenario: placement.own-label-change-wakes-pod
    summary: A change of its own labels does not wake a pod that a rule between pods has blocked
    effect: stall
    trigger: pod-rule
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/135394
    fails: *stalled
    found_as: [stranded.repulsion.own-labels-changed, stranded.affinity.own-labels-changed]
    traits: pod.affinity or pod.anti_affinity

  # To see it: A bound pod has required anti-affinity to the label `red` by zone, so a pod labelled `red`,
  #   with no rules of its own, is refused. Add a node in another zone, as any scale-up may, or move a node
  #   there. Under stock settings a new node's later updates hide the case [node=created].
  # Cause: InterPodAffinity's isSchedulableAfterNodeChange reads only the pending pod's own terms, and skips
  #   the event if it has none.
  # Fix: Requeue on every new node and every change of a node's labels, since the hint cannot see the topology
  #   keys of other pods.
  - id: placement.new-domain-wakes-repelled-pod
    scenario: placement.new-domain-wakes-repelled-pod
    summary: A new or relabelled node does not wake a pod that another pod's anti-affinity has blocked
    effect: stall
    trigger: anti-affinity
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: [stranded.repulsion.node-created, stranded.repulsion.node-labels-changed]
    traits: pod.anti_affinity

  # To see it: The only pod labelled `red` is on a cordoned node, so a second one, with affinity to `red` by
  #   zone, is refused. Take the label off the first pod or, for the next entry, the zone label off its node.
  #   No other pod then satisfies the affinity, and the second pod matches its own term, so it may go
  #   anywhere.
  # Cause: InterPodAffinity's isSchedulableAfterAssignedPodChange requeues only when a pod starts to match the
  #   affinity, and isSchedulableAfterNodeChange only when a node gains or changes the topology key. The same
  #   gap on deletion is reported in k/k#141354.
  # Fix: For a pod that matches its own terms, both hints also requeue when the label is removed.
  - id: placement.self-affinity-woken-by-relabelling[loses_label=pod]
    scenario: placement.self-affinity-woken-by-relabelling[loses_label=pod]
    summary: A pod with affinity to its own label is not woken when the last such pod loses that label
    effect: stall
    trigger: affinity
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.affinity.bound-pod-labels-changed
    traits: [pod.affinity, pod.matches_itself]

  - id: placement.self-affinity-woken-by-relabelling[loses_label=node]
    scenario: placement.self-affinity-woken-by-relabelling[loses_label=node]
    summary: A pod with affinity to its own label is not woken when the last such pod's node loses its domain
    effect: stall
    trigger: affinity
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: stranded.affinity.node-labels-changed
    traits: [pod.affinity, pod.matches_itself]

  # To see it: A pod on one node keeps a second pod off another node, through anti-affinity, self-affinity or,
  #   for the next entry, a ReadWriteOncePod claim. Delete the first Node and leave its pod. Where the pod
  #   garbage collector runs, it deletes that pod after about a minute, which usually ends the wait.
  # Cause: The pod leaves the scheduler's snapshot with its node, but neither InterPodAffinity nor
  #   VolumeRestrictions registers the event Node/Delete.
  # Fix: Register that event, as PodTopologySpread does.
  # Under stock settings the case passes now and then, when the pod garbage collector wakes the pod.
  - id: placement.deleted-node-lifts-rule
    scenario: placement.deleted-node-lifts-rule
    summary: The pods of a deleted node stop counting, but that wakes none of those that they blocked
    effect: stall
    trigger: [pod-rule, node-deletion]
    affected: all
    upstream: unreported
    fails: *stalled
    found_as:
      - stranded.affinity.node-gone
      - stranded.anti-affinity.node-gone
      - stranded.repulsion.node-gone
    traits: [node.delete, pod.affinity or pod.anti_affinity]

  - id: placement.deleted-node-frees-single-pod-claim
    scenario: placement.deleted-node-frees-single-pod-claim
    summary: A pod of a deleted node stops holding its ReadWriteOncePod claim, but that wakes nobody
    effect: stall
    trigger: [single-pod-claim, node-deletion]
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.single-pod-claim.node-gone
    traits: [node.delete, claim.single_pod]

  - id: placement.spread-woken-by-unusable-node
    scenario: placement.spread-woken-by-unusable-node
    summary: Without queueing hints, a change to a node wakes only the pods that would fit on that node
    effect: stall
    trigger: spread
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/110175
    fails: *stalled
    found_as:
      - stranded.spread.node-*
      - stranded.*affinity.node-labels-changed
      - stranded.repulsion.node-labels-changed
    traits: node.tainted or node.cordoned or node.cpu or node.delete

  # To see it: A preemptor is nominated while its victim terminates. It has a label that the anti-affinity of
  #   a pod of lower priority names, so that pod is refused. Take the label off the preemptor.
  # Cause: updatePodInSchedulingQueue tells other pods only of a change of nominatedNodeName.
  # Fix: Treat a change of a nominated pod's labels like that of an assigned pod's.
  - id: nomination.relabelled-preemptor-wakes-pod
    scenario: nomination.relabelled-preemptor-wakes-pod
    summary: Relabelling a nominated pod wakes none of the pods that its labels blocked
    effect: stall
    trigger: [pod-rule, preemption]
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.*.nominated-pod-labels-changed
    traits: [pod.priority or pod.nominee, pod.*affinity or pod.spread]

  # To see it: A preemptor is nominated while its victim terminates, and blocks a pod of lower priority.
  #   Delete the preemptor while a finalizer keeps it. Under stock settings the pod garbage collector hides
  #   this.
  # Cause: The preemptor will never be scheduled, but the scheduler keeps its nomination.
  # Fix: Drop the nomination when the deletion starts, as the scheduler drops an assumed pod from 1.35 on.
  - id: nomination.terminating-preemptor-frees-room
    scenario: nomination.terminating-preemptor-frees-room
    summary: A nominated pod that is terminating keeps its room, although it will never be scheduled
    effect: stall
    trigger: preemption
    affected: all
    upstream: unreported
    fails:
      - *stalled
      # Before 1.31 a new scheduler keeps the room too.
      - Expected pod pod-3 to be woken and bound, but it was stuck for good
    found_as: stranded.*.nominated-pod-terminating
    traits: [pod.priority or pod.nominee, pod.finalizer]

  # To see it: A CSIDriver has `storageCapacity: true` and no capacity, so a pod with a claim is refused. Set
  #   the field to false, which is how capacity tracking is rolled back, or, for the next entry, delete the
  #   CSIDriver.
  # Cause: VolumeBinding's isSchedulableAfterCSIDriverChange looks for the driver among the pod's inline CSI
  #   volumes, but capacity is checked only for claims.
  # Fix: Requeue any pod that has a claim, and register the event CSIDriver/Delete.
  - id: capacity.opting-out-wakes-pod[driver=updated]
    scenario: capacity.opting-out-wakes-pod[driver=updated]
    summary: Turning storageCapacity off wakes only pods with inline volumes, which never wait for capacity
    effect: stall
    trigger: [volume, capacity-tracking, driver-change]
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: stranded.capacity.driver-tracking-changed
    traits: [driver.tracking, driver.update]

  - id: capacity.opting-out-wakes-pod[driver=deleted]
    scenario: capacity.opting-out-wakes-pod[driver=deleted]
    summary: Deleting a CSIDriver ends its capacity tracking, but wakes nobody
    effect: stall
    trigger: [volume, capacity-tracking, driver-change]
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.capacity.driver-gone
    traits: [driver.tracking, driver.delete]

  # To see it: A node has a volume limit of 1 and one volume in use, so a pod is refused. The driver registers
  #   again with a higher limit or, for the next entry, with no limit.
  # Cause: Releases before 1.33 ignore updates of a CSINode. NodeVolumeLimits'
  #   isSchedulableAfterCSINodeUpdated reads a missing limit as 0 and requeues only when the limit rises,
  #   whereas the filter reads it as no limit.
  # Fix: Also requeue when a limit or a driver's entry disappears.
  - id: attachment.changed-limit-wakes-pod[limit=raised]
    scenario: attachment.changed-limit-wakes-pod[limit=raised]
    summary: A CSINode that is updated with a higher volume limit wakes nobody
    effect: stall
    trigger: [volume, volume-limit, driver-change]
    affected: {fixed: 1.33.0}
    upstream: unreported
    fails: *stalled

  - id: attachment.changed-limit-wakes-pod[limit=removed]
    scenario: attachment.changed-limit-wakes-pod[limit=removed]
    summary: A CSINode whose volume limit is removed wakes nobody
    effect: stall
    trigger: [volume, volume-limit, driver-change]
    cure: SchedulerQueueingHints=false
    affected: all
    upstream: unreported
    fails: *stalled
    found_as:
      - stranded.volume-limit.node-volume-limit-changed
      - stranded.volume-limit.node-driver-changed
    traits: node.volume_limit=none or node.lacks_driver

  - id: autoscaling.binding-pod-keeps-its-node
    scenario: autoscaling.binding-pod-keeps-its-node
    program: cluster-autoscaler
    summary: &unseen The autoscaler does not see a nominated pod that has never been unschedulable
    effect: wrong-scaling
    trigger: [volume, nomination]
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/autoscaler/pull/9607
    fails: Expected the autoscaler to keep group-*, but it marked it

  - id: autoscaling.binding-pod-keeps-its-node
    scenario: autoscaling.nominated-pod-takes-up-room
    program: cluster-autoscaler
    summary: *unseen
    effect: wrong-scaling
    trigger: [volume, nomination]
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/autoscaler/pull/9607
    fails: Expected the autoscaler to add 1 node, but it had added none

  - id: autoscaling.unallocated-device-is-counted
    scenario: autoscaling.unallocated-device-is-counted
    program: cluster-autoscaler
    summary: The autoscaler does not allocate the device claims of a nominated pod in its simulation
    effect: wrong-scaling
    trigger: [device, nomination]
    affected: all
    upstream: https://github.com/kubernetes/autoscaler/issues/7683
    fails: Expected the autoscaler to add a node, but it added none

  - id: autoscaling.from-zero
    scenario: autoscaling.from-zero
    program: cluster-autoscaler
    summary: No capacity is published for a node that does not exist yet, so the autoscaler adds none
    effect: wrong-scaling
    trigger: [volume, capacity-tracking]
    affected: all
    upstream: https://github.com/kubernetes/autoscaler/issues/5093
    fails: Expected the autoscaler to add a node, but it added none*did not have enough free storage

  - id: autoscaling.late-capacity-adds-no-more-nodes
    scenario: autoscaling.late-capacity-adds-no-more-nodes
    program: cluster-autoscaler
    summary: The autoscaler takes a new node for full until its capacity is published, and keeps adding more
    effect: wrong-scaling
    trigger: [volume, capacity-tracking]
    affected: all
    # That change was closed without being merged.
    upstream: https://github.com/kubernetes/autoscaler/pull/3887
    fails: Expected the autoscaler to add 1 node, but it added

  - id: filter.sidecar-holds-host-port
    scenario: filter.sidecar-holds-host-port
    summary: The host ports of sidecars are not counted
    effect: misplacement
    trigger: sidecar-port
    affected: {fixed: 1.33.6}
    upstream: https://github.com/kubernetes/kubernetes/issues/132037
    fails:
      - Expected pod rival to be reported Unschedulable, but it was bound
      - Expected host port * to be opened by one pod, but pod rival was bound there while pod holder had it
    found_as: [differs.*, invariant.host-port-given-once*]
    traits: "*.port_of=sidecar"

  - id: filter.refusal-hides-taint
    scenario: filter.refusal-hides-taint
    summary: A refusal quotes the key and value of a node's taint
    effect: misreport
    trigger: taint
    affected: {fixed: 1.34.2}
    upstream: https://github.com/kubernetes/kubernetes/pull/134740
    fails: Expected the refusal to hide the taint, but it was*conformance.test/reserved

  - id: filter.huge-amount-does-not-wrap[amount=sum-of-residents]
    scenario: filter.huge-amount-does-not-wrap[amount=sum-of-residents]
    summary: A node whose pods ask for more than 64 bits can hold looks empty
    effect: misplacement
    trigger: huge-amount
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141328
    fails:
      - Expected pod surplus to be reported Unschedulable, but it was bound
      - Expected node-1 to be given at most * memory, but binding pod surplus

  - id: filter.huge-amount-does-not-wrap[amount=request]
    scenario: filter.huge-amount-does-not-wrap[amount=request]
    summary: A request of more than 64 bits can hold fits on any node
    effect: misplacement
    trigger: huge-amount
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141305
    fails:
      - Expected pod surplus to be reported Unschedulable, but it was bound
      - Expected node-1 to be given at most * memory, but binding pod surplus

  - id: filter.resizing-pod-counts-at-its-larger-size[resize=swapping]
    scenario: filter.resizing-pod-counts-at-its-larger-size[resize=swapping]
    summary: A pod whose containers trade resources counts with the larger size of each
    effect: refusal
    trigger: resize
    affected: {from: 1.33.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140047
    fails: Expected pod exact to be accepted by node-1, but it was refused*Insufficient cpu

  - id: filter.resizing-pod-counts-at-its-larger-size[resize=no-requests]
    scenario: filter.resizing-pod-counts-at-its-larger-size[resize=no-requests]
    summary: A container with resources in its status and none in its spec crashes the scheduler
    effect: crash
    trigger: resize
    # From the release notes: no affected release was run.
    affected: {from: 1.33.0, fixed: 1.33.4}
    upstream: https://github.com/kubernetes/kubernetes/pull/132895
    fails: Expected kube-scheduler to keep running

  - id: filter.node-affinity-reads-names[rule=or-missing-node]
    scenario: filter.node-affinity-reads-names[rule=or-missing-node]
    summary: Node affinity that names a missing node makes every attempt fail
    effect: refusal
    trigger: node-name
    affected: [{fixed: 1.29.5}, {from: 1.30.0, fixed: 1.30.1}]
    upstream: https://github.com/kubernetes/kubernetes/pull/124559
    fails: "Expected pod-1 to be bound, but the scheduler said: nodeinfo not found"

  - id: filter.node-affinity-reads-names[rule=or-missing-node]
    scenario: filter.impossible-node-affinity-is-refused[rule=missing-node]
    summary: Node affinity that names a missing node makes every attempt fail
    effect: refusal
    trigger: node-name
    affected: [{fixed: 1.29.5}, {from: 1.30.0, fixed: 1.30.1}]
    upstream: https://github.com/kubernetes/kubernetes/pull/124559
    fails: "Expected pod-1 to be refused, but the scheduler said: nodeinfo not found"
    found_as: differs.*
    traits: question.node_terms=name In *

  - id: filter.impossible-node-affinity-is-refused[rule=missing-node]:b203fa
    scenario: filter.impossible-node-affinity-is-refused[rule=missing-node]
    summary: Node affinity that names only a missing node crashes the scheduler
    effect: crash
    trigger: node-name
    # From the release notes: no affected release was run.
    affected: [{from: 1.29.5, fixed: 1.29.6}, {from: 1.30.0, fixed: 1.30.2}]
    upstream: https://github.com/kubernetes/kubernetes/pull/124933
    fails: Expected kube-scheduler to keep running

  # To see it: A profile's addedAffinity requires a label that no node has, so a pod of that profile, with no
  #   node affinity of its own, is refused. Give a node the label.
  # Cause: NodeAffinity's isSchedulableAfterNodeChange skips the event if the node already matched before the
  #   change, but it tests that against the pod's own affinity alone.
  # Fix: Test the old node against the added affinity too, as is done for the new node.
  - id: filter.node-label-wakes-pod[rule_of=profile]
    scenario: filter.node-label-wakes-pod[rule_of=profile]
    summary: A node that comes to match a profile's addedAffinity wakes nobody
    effect: stall
    trigger: scheduler-settings
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0}
    upstream: unreported
    fails: Expected pod blocked to be woken and bound, but it stalled

  - id: filter.empty-selector-matches-all[kind=spread]
    scenario: filter.empty-selector-matches-all[kind=spread]
    summary: A spread constraint with an empty selector counts no pod
    effect: misplacement
    trigger: empty-spread
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141340
    fails: Expected pod empty to be bound to node-1, but it was bound to node-2
    found_as: differs.*
    traits: [question.operator=empty, question.spread]

  - id: filter.empty-selector-matches-all[kind=spread]
    scenario: score.soft-spread-reads-selector[selector=empty]
    summary: A spread constraint with an empty selector counts no pod
    effect: poor-choice
    trigger: empty-spread
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141340
    fails: Expected pod spread to be bound to node-2, but it was bound to node-1
    found_as: differs.best
    traits: [question.operator=empty, question.soft_spread]

  - id: filter.affinity-selects-namespaces[namespaces=not-in]
    scenario: filter.affinity-selects-namespaces[namespaces=not-in]
    summary: A namespaceSelector with only negative operators selects every namespace
    effect: misplacement
    trigger: negative-namespace-selector
    affected:
      - {from: 1.34.0, fixed: 1.34.13}
      - {from: 1.35.0, fixed: 1.35.10}
      - {from: 1.36.0, fixed: 1.36.6}
    upstream: https://github.com/kubernetes/kubernetes/issues/141526
    fails: Expected pod anti-affinity-to-red to be accepted by node-2, but it was refused*anti-affinity rules
    found_as: differs.*
    traits: [question.namespaces=NotIn or question.namespaces=DoesNotExist, question.*affinity]

  - id: filter.affinity-selects-namespaces[namespaces=not-in]
    scenario: score.preference-selects-namespaces[selector=not-in]
    summary: A namespaceSelector with only negative operators selects every namespace
    effect: poor-choice
    trigger: negative-namespace-selector
    affected:
      - {from: 1.34.0, fixed: 1.34.13}
      - {from: 1.35.0, fixed: 1.35.10}
      - {from: 1.36.0, fixed: 1.36.6}
    upstream: https://github.com/kubernetes/kubernetes/issues/141526
    fails: Expected pod drawn to be bound to node-2, but it was bound to node-1
    found_as: differs.best
    traits: [question.namespaces=NotIn or question.namespaces=DoesNotExist, question.prefers or question.avoids]

  - id: filter.other-namespace-wakes-pod[change=partner-labelled]
    scenario: filter.other-namespace-wakes-pod[change=partner-labelled]
    summary: A pod that a namespaceSelector selects wakes nobody by coming to match
    effect: stall
    trigger: namespace-selector
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/143261
    fails: Expected pod blocked to be woken and bound, but it stalled

  - id: filter.other-namespace-wakes-pod[change=rival-deleted]
    scenario: filter.other-namespace-wakes-pod[change=rival-deleted]
    summary: A pod that a namespaceSelector selects wakes nobody by leaving
    effect: stall
    trigger: namespace-selector
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/143261
    fails: Expected pod blocked to be woken and bound, but it stalled

  - id: filter.other-namespace-wakes-pod[change=namespace-labelled]
    scenario: filter.other-namespace-wakes-pod[change=namespace-labelled]
    summary: A namespace that comes to match a namespaceSelector wakes nobody
    effect: stall
    trigger: namespace-selector
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/141953
    fails: Expected pod blocked to be woken and bound, but it stalled

  - id: filter.spread-woken-by-lost-zone[node=deleted]:e7616a
    scenario: filter.spread-woken-by-lost-zone[node=deleted]
    summary: The deletion of a node wakes nobody
    effect: stall
    trigger: [spread, node-deletion]
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/127464
    fails: Expected pod blocked to be woken and bound, but it stalled

  # To see it: A pod is refused because of a zone whose only node is tainted. Delete that node. The pod is
  #   tried at once, is refused with the node still counted, and is not tried again. This race is rare: it was
  #   seen once, on 1.38.0-rc.0 on a busy machine.
  # Cause: deleteNodeFromCache requeues pods before it removes the node from the cache, so the attempt can
  #   take its snapshot in between.
  # Fix: Update the cache first, as the handler for a new node does.
  - id: filter.spread-woken-by-lost-zone[node=deleted]:988df0
    scenario: filter.spread-woken-by-lost-zone[node=deleted]
    summary: The deletion of a node wakes a pod before the cache has lost the node, and never again
    effect: stall
    trigger: [spread, node-deletion]
    affected: {from: 1.32.0}
    intermittent: true
    upstream: unreported
    fails: Expected pod blocked to be woken and bound, but it stalled

  # To see it: A pod selects a pool of nodes by label, and spreads by zone. One zone has a matching pod and
  #   the other has only a tainted node, so the pod is refused. Take the pool's label off the tainted node.
  #   Under the default `nodeAffinityPolicy: Honor`, its zone no longer counts.
  # Cause: PodTopologySpread's isSchedulableAfterNodeChange requeues only when a topology key or a taint has
  #   changed. Before 1.32, a change to a node woke only the pods that would fit on that node.
  # Fix: Also requeue when the node starts or stops matching the pod's node affinity.
  - id: filter.spread-woken-by-lost-zone[node=deselected]
    scenario: filter.spread-woken-by-lost-zone[node=deselected]
    summary: A zone whose node leaves the pod's node affinity stops counting, but that wakes nobody
    effect: stall
    trigger: [spread, node-rule]
    affected: all
    upstream: unreported
    fails: Expected pod blocked to be woken and bound, but it stalled

  - id: filter.spread-woken-by-pod-change[change=resident-relabelled]
    scenario: filter.spread-woken-by-pod-change[change=resident-relabelled]
    summary: Topology spread is not tried again when a bound pod stops matching
    effect: stall
    trigger: spread
    affected: {fixed: 1.31.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/122627
    fails: Expected pod blocked to be woken and bound, but it stalled

  - id: score.resident-counts-in-full[resident=sidecars]
    scenario: score.resident-counts-in-full[resident=sidecars]
    summary: Scoring takes the sidecars of a node's pods for init containers
    effect: poor-choice
    trigger: sidecar
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/127878
    fails: Expected pod scored to be bound to node-2, but it was bound to node-1
    found_as: differs.best
    traits: pod.sidecar_cpu or pod.port_of=sidecar

  - id: score.pod-level-requests-of-pod
    scenario: score.pod-level-requests-of-pod
    summary: NodeResourcesFit scores a pod without its pod-level requests
    effect: poor-choice
    trigger: pod-level-requests
    affected: {from: 1.34.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/143765
    fails: Expected pod sized to be bound to node-2, but it was bound to node-1
    found_as: differs.best
    traits: question.pod_cpu

  - id: score.best-effort-pods-ignore-balance
    scenario: score.best-effort-pods-ignore-balance
    summary: Pods with no requests pile onto the most evenly used node
    effect: poor-choice
    trigger: best-effort
    affected: {fixed: 1.33.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/129138
    fails: Expected pod best-effort-1 to be bound to node-2, but it was bound to node-1
    found_as: differs.best
    traits: [question.best_effort, pod.*cpu or pod.memory]

  - id: score.image-volume-counts-like-container[node=nearly-full]
    scenario: score.image-volume-counts-like-container[node=nearly-full]
    summary: The image of a volume scores higher than that of a container
    effect: poor-choice
    trigger: image-volume
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/138951
    fails: Expected pod volume to be bound to node-2, but it was bound to node-1

  - id: matching.named-volume-must-be-large-enough[sizes=10e-of-1gi]
    scenario: matching.named-volume-must-be-large-enough[sizes=10e-of-1gi]
    summary: A claim of more bytes than an int64 holds binds to a smaller volume that it names
    effect: misplacement
    trigger: [volume, huge-amount]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/141617
    fails: Expected claim-1 to be refused, but it was bound

  - id: matching.named-volume-must-be-large-enough[sizes=1gi-of-10e]
    scenario: matching.named-volume-must-be-large-enough[sizes=1gi-of-10e]
    summary: A volume of more bytes than an int64 holds is too small for a claim that names it
    effect: refusal
    trigger: [volume, huge-capacity]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/141617
    fails: Expected claim-1 to be bound, but it was refused

  - id: matching.huge-capacity-is-compared-exactly
    scenario: matching.huge-capacity-is-compared-exactly
    summary: The capacity filter misjudges sizes of more bytes than an int64 holds
    effect: misplacement
    trigger: [volume, huge-capacity]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/142088
    fails: Expected the selected node of claim claim-1 to have been node-2, but

  # To see it: For a claim of 100P, a volume of 100P scores the same as one of 400P.
  # Cause: VolumeBinding's buildScorerFunction multiplies the requested bytes by 100 in an int64. The product
  #   overflows, and a negative share counts as an empty volume.
  # Fix: Divide first, or use floating point.
  - id: matching.scoring-goes-by-share-used[volumes=petabytes]
    scenario: matching.scoring-goes-by-share-used[volumes=petabytes]
    summary: Capacity scoring overflows for a claim of more than 92P
    effect: poor-choice
    trigger: [volume, huge-amount]
    affected: {from: 1.33.0}
    upstream: unreported
    fails: Expected pod pod-1 to be bound to node-2, but it was bound to node-1

  - id: matching.late-claim-wakes-pod[refused_by=node-volume-limits]
    scenario: matching.late-claim-wakes-pod[refused_by=node-volume-limits]
    summary: NodeVolumeLimits takes a missing claim for an error, so the pod is tried again and again
    effect: misreport
    trigger: volume
    affected: {fixed: 1.30.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/121952
    fails: "Expected pod-1 to be refused, but the scheduler said: running"

  - id: matching.free-volume-wakes-pod
    scenario: matching.free-volume-wakes-pod
    summary: A woken pod is judged by an older copy of its volume or claim, and is not woken again
    effect: stall
    trigger: volume
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/133929
    fails: Expected pod pod-1 to be woken and bound, but it stalled

  - id: matching.free-volume-wakes-pod
    scenario: matching.delayed-claim-follows-immediate
    summary: A woken pod is judged by an older copy of its volume or claim, and is not woken again
    effect: stall
    trigger: volume
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/133929
    fails: Expected pod pod-1 to be woken and bound, but it stalled

  # Under stock settings this race mostly shows, since the claim gets its class only at the next sync.
  - id: matching.free-volume-wakes-pod
    scenario: matching.late-default-class-wakes-pod
    summary: A woken pod is judged by an older copy of its volume or claim, and is not woken again
    effect: stall
    trigger: volume
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/133929
    fails: Expected pod pod-1 to be woken and bound, but it stalled

  - id: matching.free-volume-wakes-pod
    scenario: matching.lost-claim-waits-for-its-volume
    summary: A woken pod is judged by an older copy of its volume or claim, and is not woken again
    effect: stall
    trigger: volume
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/133929
    fails: Expected pod pod-1 to be woken and bound, but it stalled

  - id: limits.limit-outlasts-registration[driver_is=away]
    scenario: limits.limit-outlasts-registration[driver_is=away]
    summary: A node has no volume limit while its driver is not registered
    effect: misplacement
    trigger: [volume, volume-limit, driver-change]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/126921
    fails: Expected pod newcomer to be bound to node-2, but it was bound to node-1

  - id: attachment.limit-counts-detaching-volume
    scenario: limits.leftover-attachment-counts[of=csi]
    summary: The attach limit ignores volumes that are still detaching
    effect: misplacement
    trigger: [volume, volume-limit]
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/126502
    fails: Expected pod newcomer to be bound to node-2, but it was bound to node-1

  - id: attachment.limit-counts-detaching-volume
    scenario: limits.ended-attachment-frees-slot
    summary: The attach limit ignores volumes that are still detaching
    effect: misplacement
    trigger: [volume, volume-limit]
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/126502
    fails:
      - Expected pod newcomer to be reported Unschedulable, but it was bound
      # It was first refused for want of its ephemeral volume's claim.
      - Expected pod newcomer never to be bound, but

  # To see it: From 1.32 a VolumeAttachment takes a slot after its pod has gone. That of an in-tree volume,
  #   claimed or inline, does not, although the same volume took a slot while its pod was there.
  # Cause: NodeVolumeLimits' getNodeVolumeAttachmentInfo skips an attachment unless it names a volume with a
  #   `csi` source.
  # Fix: Translate the volume, and read inlineVolumeSpec.
  - id: limits.leftover-attachment-counts[of=in-tree-claim]
    scenario: limits.leftover-attachment-counts[of=in-tree-claim]
    summary: The attach limit ignores migrated volumes that are still detaching
    effect: misplacement
    trigger: [volume-limit, in-tree-volume]
    affected: all
    upstream: unreported
    fails: Expected pod newcomer to be bound to node-2, but it was bound to node-1

  - id: limits.leftover-attachment-counts[of=in-tree-claim]
    scenario: limits.leftover-attachment-counts[of=in-tree-inline]
    summary: The attach limit ignores migrated volumes that are still detaching
    effect: misplacement
    trigger: [volume-limit, in-tree-volume]
    affected: all
    upstream: unreported
    fails: Expected pod newcomer to be bound to node-2, but it was bound to node-1

  # To see it: A VolumeAttachment takes a node's last slot, so a pod with a generic ephemeral volume is
  #   refused. Delete the attachment.
  # Cause: NodeVolumeLimits' isSchedulableAfterVolumeAttachmentDeleted requeues a pod only for a claim or a
  #   migrated inline volume.
  # Fix: Also requeue it for an ephemeral volume, as the plugin's other hints do.
  - id: limits.ended-attachment-frees-slot[volume=ephemeral]
    scenario: limits.ended-attachment-frees-slot[volume=ephemeral]
    summary: The end of an attachment does not wake a pod whose volume is an ephemeral one
    effect: stall
    trigger: [ephemeral-volume, volume-limit]
    cure: SchedulerQueueingHints=false
    affected: {from: 1.33.0}
    upstream: unreported
    fails: Expected pod newcomer to be woken and bound, but it stalled

  # To see it: A CSIDriver has preventPodSchedulingIfMissing, and a pod is refused because no node has the
  #   driver. The driver then registers and reports no limit.
  # Cause: NodeVolumeLimits' isSchedulableAfterCSINodeUpdated reads both a missing driver and a missing limit
  #   as 0, and requeues only when a limit rises.
  # Fix: Requeue for any new entry of a driver.
  - id: limits.registration-wakes-pod[driver_has=no-limit]
    scenario: limits.registration-wakes-pod[driver_has=no-limit]
    summary: A driver that registers with no volume limit does not wake the pods that wait for it
    effect: stall
    trigger: [volume, driver-change]
    affected: {from: 1.37.0}
    upstream: unreported
    fails: Expected pod pod-1 to be woken and bound, but it stalled

  # To see it: A pod is created with a nodeName and an ephemeral volume, and a claim that it does not own has
  #   that volume's name. If the node has a volume limit, the attempt of another pod with a CSI volume ends in
  #   SchedulerError, although a second node is free.
  # Cause: NodeVolumeLimits' filterAttachableVolumes returns the error of VolumeIsForPod for the pods on the
  #   node too, and an error on one node ends the whole attempt.
  # Fix: Leave such a volume uncounted, as is done when a bound pod's claim is missing.
  - id: limits.broken-resident-blocks-nobody[its_claim=foreign]
    scenario: limits.broken-resident-blocks-nobody[its_claim=foreign]
    summary: A bound pod that does not own its ephemeral volume's claim fails the attempts of other pods
    effect: refusal
    trigger: [ephemeral-volume, outside-binding]
    affected: all
    upstream: unreported
    fails: Expected pod pod-1 never to have an attempt fail, but it was unbound, not nominated, reported SchedulerError

  # To see it: Two pods in different namespaces name one inline iSCSI disk, so the second is refused on the
  #   node of the first. Delete the first. GCE, EBS and RBD disks go through the same code.
  # Cause: VolumeRestrictions' isSchedulableAfterAssignedPodDeleted skips a pod of another namespace before it
  #   looks at disks, although the filter compares the disks of all pods on a node.
  # Fix: Check the namespace only for claims.
  - id: limits.free-disk-wakes-pod[change=holder-in-other-namespace-deleted]
    scenario: limits.free-disk-wakes-pod[change=holder-in-other-namespace-deleted]
    summary: Deleting the holder of a disk wakes only the pods of its own namespace
    effect: stall
    trigger: inline-disk
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0}
    upstream: unreported
    fails: Expected pod newcomer to be woken and bound, but it stalled

  # To see it: A pod holds the ReadWriteOncePod claim `data`. A pod of lower priority, in another namespace
  #   and on another node, uses its own claim `data`, as with two installations of one StatefulSet. A
  #   preemptor that wants the first claim is nominated to the second pod's node and evicts that pod, which
  #   frees nothing.
  # Cause: VolumeRestrictions' conflictingPVCRefCountForPod compares the names of claims without their
  #   namespace, so removing the second pod seems to end the conflict.
  # Fix: Use the same key as calPreFilterState.
  - id: limits.only-claim-holder-is-preempted[bystanders_claim=same-name]
    scenario: limits.only-claim-holder-is-preempted[bystanders_claim=same-name]
    summary: Preemption for a ReadWriteOncePod claim evicts the user of a namesake in another namespace
    effect: wrong-eviction
    trigger: [single-pod-claim, preemption]
    affected: all
    upstream: unreported
    fails: Expected the nomination of pod preemptor to have been node-2, but it was node-1

  - id: attachment.orphan-removed-after-failed-attach
    scenario: attachment.orphan-removed-after-failed-attach
    summary: A volume whose attach has failed is taken for mounted until its Node next changes
    effect: slow-volume
    trigger: [volume, storage-error]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/117042
    fails: Expected the attachment of claim-1 to node-1 to be detaching

  - id: attachment.orphan-removed-after-opt-out-and-restart
    scenario: attachment.orphan-removed-after-opt-out-and-restart
    summary: A restarted controller ignores the VolumeAttachments of a driver that has stopped requiring attach
    effect: leak
    trigger: [volume, driver-change, restart]
    # The changelog does not mention the fix, so this bound comes from the source.
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/129572
    fails: Expected the attachment of claim-1 to node-1 to be detaching

  - id: attachment.inline-storage-policy-reaches-attacher
    scenario: attachment.inline-storage-policy-reaches-attacher
    summary: An inline vSphere volume with a storage policy crashes the controller manager
    effect: crash
    trigger: inline-disk
    affected: [{fixed: 1.35.11}, {from: 1.36.0, fixed: 1.36.7}, {from: 1.37.0, fixed: 1.37.3}]
    upstream: https://github.com/kubernetes/kubernetes/pull/144314
    fails: Expected kube-controller-manager to keep running, but it *nil pointer dereference

  - id: statefulset.controlled-claim-is-not-adopted
    scenario: statefulset.controlled-claim-is-not-adopted
    summary: A StatefulSet makes itself or its pod an owner of a claim that something else controls
    effect: leak
    trigger: [volume, retention-policy]
    affected: [{fixed: 1.29.8}, {from: 1.30.0, fixed: 1.30.4}]
    upstream: https://github.com/kubernetes/kubernetes/issues/122400
    fails: Expected claim data-set-1-0 never to gain an owner

  - id: statefulset.policy-change-spares-other-owners
    scenario: statefulset.policy-change-spares-other-owners
    summary: A StatefulSet owns its claims without being their controller
    effect: leak
    trigger: [volume, retention-policy]
    affected: [{fixed: 1.29.8}, {from: 1.30.0, fixed: 1.30.4}]
    upstream: https://github.com/kubernetes/kubernetes/issues/122400
    fails: Expected the set to have controlled data-set-1-0

  - id: volumes.deletion-is-left-to-driver[made_by=hand]
    scenario: volumes.deletion-is-left-to-driver[made_by=hand]
    summary: A released CSI volume that was made by hand becomes Failed, so its provisioner never deletes it
    effect: leak
    trigger: volume
    affected: [{fixed: 1.29.7}, {from: 1.30.0, fixed: 1.30.3}]
    upstream: https://github.com/kubernetes/kubernetes/pull/125767
    fails: Expected volume * never to be Failed

  - id: volumes.metrics-name-csi-driver
    scenario: volumes.metrics-name-csi-driver
    summary: The total of volumes counts CSI volumes under the plugin N/A
    effect: misreport
    trigger: volume
    affected: {from: 1.31.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/139356
    fails: Expected pv_collector_total_pv_count to count 1 with *, but it counted 0

  - id: volumes.selinux-label-conflict-is-reported[rival=no-level]
    scenario: volumes.selinux-label-conflict-is-reported[rival=no-level]
    summary: A label with no level is taken to agree with every level
    effect: misreport
    trigger: [volume, selinux]
    component: kube-controller-manager
    gates: SELinuxChangePolicy
    affected: [{from: 1.33.0, fixed: 1.33.5}, {from: 1.34.0, fixed: 1.34.1}]
    upstream: https://github.com/kubernetes/kubernetes/pull/133425
    fails: Expected the metrics to list the labels of pod-1 and pod-2

  - id: volumes.selinux-warns-of-nothing-else[pods=first-finished]
    scenario: volumes.selinux-warns-of-nothing-else[pods=first-finished]
    summary: A finished pod still conflicts with the next user of its volume
    effect: misreport
    trigger: [volume, selinux]
    component: kube-controller-manager
    gates: SELinuxChangePolicy
    affected: [{from: 1.33.0, fixed: 1.33.8}, {from: 1.34.0, fixed: 1.34.4}, {from: 1.35.0, fixed: 1.35.1}]
    upstream: https://github.com/kubernetes/kubernetes/pull/135629
    fails: Expected pod pod-2 to have no SELinuxLabelConflict event

  - id: volumes.unused-condition-waits-for-binding
    scenario: volumes.unused-condition-waits-for-binding
    summary: A Pending claim gets an Unused condition, and that write conflicts with its binding
    effect: delay
    trigger: volume
    component: kube-controller-manager
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140833
    fails: Expected claim claim-1 never to have an Unused condition while Pending

  - id: preemption.budget-decides-the-node[selector=empty]
    scenario: preemption.budget-decides-the-node[selector=empty]
    summary: Preemption ignores a disruption budget whose selector is empty, though that selects every pod
    effect: wrong-eviction
    trigger: [preemption, budget]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141785
    fails: Expected pod preemptor to preempt on node-2, but it chose node-1
    found_as: [differs.victims, differs.breaches, differs.nominee]
    traits: budget.operator=empty

  - id: preemption.budget-decides-the-node[selector=not-in-unlabelled]
    scenario: preemption.budget-decides-the-node[selector=not-in-unlabelled]
    summary: Preemption takes a pod with no labels to be in no disruption budget
    effect: wrong-eviction
    trigger: [preemption, budget]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141785
    fails: Expected pod preemptor to preempt on node-2, but it chose node-1
    found_as: [differs.victims, differs.breaches, differs.nominee]
    traits: budget.operator=NotIn

  - id: preemption.budget-decides-the-node[selector=not-in-unlabelled]
    scenario: preemption.budget-decides-the-node[selector=does-not-exist-unlabelled]
    summary: Preemption takes a pod with no labels to be in no disruption budget
    effect: wrong-eviction
    trigger: [preemption, budget]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141785
    fails: Expected pod preemptor to preempt on node-2, but it chose node-1
    found_as: [differs.victims, differs.breaches, differs.nominee]
    traits: budget.operator=DoesNotExist

  - id: preemption.budget-decides-the-node[selector=not-in-unlabelled]
    scenario: preemption.budget-decides-the-node[selector=empty-unlabelled]
    summary: Preemption takes a pod with no labels to be in no disruption budget
    effect: wrong-eviction
    trigger: [preemption, budget]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141785
    fails: Expected pod preemptor to preempt on node-2, but it chose node-1

  - id: preemption.equal-breaches-go-by-priority
    scenario: preemption.equal-breaches-go-by-priority
    summary: A node is ranked by its highest victim that breaches a budget, not by its highest victim
    effect: wrong-eviction
    trigger: [preemption, budget]
    affected:
      - {fixed: 1.29.11}
      - {from: 1.30.0, fixed: 1.30.7}
      - {from: 1.31.0, fixed: 1.31.3}
    upstream: https://github.com/kubernetes/kubernetes/pull/128307
    fails: Expected pod preemptor to preempt on node-2, but it chose node-1

  - id: preemption.evicts-what-is-in-the-way[obstacle=sidecar-port]
    scenario: preemption.evicts-what-is-in-the-way[obstacle=sidecar-port]
    summary: The host port of a sidecar is not seen, so a preemptor is bound beside its holder
    effect: misplacement
    trigger: [sidecar-port, preemption]
    affected: {fixed: 1.33.6}
    upstream: https://github.com/kubernetes/kubernetes/issues/132037
    fails:
      - Expected pod preemptor to be reported Unschedulable, but it was bound
      - Expected host port * to be opened by one pod, but pod preemptor was bound there while pod victim had it

  # In these three the preemptor is nearly always requeued before its evictions have returned, and so is lost.
  - id: preemption.vanished-victims-strand-nobody[victims=already-preempted]
    scenario: preemption.vanished-victims-strand-nobody[victims=already-preempted]
    summary: &lost-preemptor An asynchronous preemptor whose terminating victims have gone by themselves is not woken
    # The five-minute retry frees the pod on 1.33.4, and not on 1.34.3.
    effect: stall
    trigger: preemption
    gates: SchedulerAsyncPreemption
    affected: {from: 1.33.0, fixed: 1.34.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/133167
    fails: Expected pod preemptor to be woken and bound, but it stalled

  - id: preemption.vanished-victims-strand-nobody[victims=already-preempted]
    scenario: preemption.vanished-victims-strand-nobody[victims=already-preempted]
    summary: *lost-preemptor
    effect: lasting-stall
    trigger: preemption
    gates: SchedulerAsyncPreemption
    # k/k#134247 took the fix back in 1.34.2. From 1.35 no call is made for a terminating victim.
    affected: {from: 1.34.2, fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/133167
    fails: Expected pod preemptor to be woken and bound, but it stalled

  - id: preemption.vanished-victims-strand-nobody[victims=running]
    scenario: preemption.vanished-victims-strand-nobody[victims=running]
    summary: An asynchronous preemptor whose victims have gone by themselves is not woken
    effect: lasting-stall
    trigger: preemption
    gates: SchedulerAsyncPreemption
    # Before 1.35 the failure to mark a missing victim is an error, which wakes the preemptor.
    affected: {from: 1.35.0, fixed: 1.38.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/142623
    fails: Expected pod preemptor to be woken and bound, but it stalled

  - id: preemption.evicts-the-rule-owner
    scenario: preemption.evicts-the-rule-owner
    summary: A preemptor is not woken when its victim, whose anti-affinity repelled it, has gone
    effect: stall
    trigger: [anti-affinity, preemption, priority-conflict]
    cure: SchedulerQueueingHints=false
    affected: {from: 1.32.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/134393
    fails: Expected pod preemptor to be woken and bound, but it stalled

  - id: queue.gated-pod-says-since-when
    scenario: queue.gated-pod-says-since-when
    summary: The condition of a gated pod has no transition time
    effect: misreport
    trigger: scheduling-gate
    component: kube-apiserver
    affected: {fixed: 1.31.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/122636
    fails: Expected the gated condition to have a time, but it had none

  - id: queue.ignorable-extender-is-skipped[verb=bind]
    scenario: queue.ignorable-extender-is-skipped[verb=bind]
    summary: The failed binding of an ignorable extender fails the attempt
    effect: refusal
    trigger: scheduler-settings
    affected: {fixed: 1.30.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/122503
    fails: Expected pod pod-1 never to have an attempt fail, but

  - id: devices.request-decides-node[asks=all-as-second-choice]
    scenario: devices.request-decides-node[asks=all-as-second-choice]
    summary: A request for all devices is not met when it is a later choice of a prioritized list
    effect: refusal
    trigger: [device, device-choices, all-devices]
    gates: DRAPrioritizedList
    affected: {from: 1.34.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/137347
    fails: Expected pod pod-1 to be accepted by node-2, but it was refused*cannot allocate all claims

  - id: devices.all-of-a-pool[pool=spans-nodes]
    scenario: devices.all-of-a-pool[pool=spans-nodes]
    summary: A pool with a slice for another node counts as incomplete, so a request for all devices fails
    effect: refusal
    trigger: [device, all-devices]
    affected: {from: 1.34.0, fixed: 1.35.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/134466
    fails: "Expected pod-1 to be bound at once, but the scheduler said: *is currently being updated"

  - id: devices.all-of-a-pool[pool=incomplete-elsewhere]
    scenario: devices.all-of-a-pool[pool=incomplete-elsewhere]
    summary: An incomplete pool on one node keeps a request for all devices off every node
    effect: refusal
    trigger: [device, all-devices]
    affected: {from: 1.34.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141898
    fails: "Expected pod-1 to be bound at once, but the scheduler said: *is currently being updated"

  - id: devices.huge-counts-are-an-error
    scenario: devices.huge-counts-are-an-error
    summary: A claim whose device counts overflow crashes the scheduler
    effect: crash
    trigger: [device, huge-amount]
    affected:
      - {from: 1.34.0, fixed: 1.34.12}
      - {from: 1.35.0, fixed: 1.35.9}
      - {from: 1.36.0, fixed: 1.36.5}
      - {from: 1.37.0, fixed: 1.37.1}
    upstream: https://github.com/kubernetes/kubernetes/pull/141307
    fails: "Expected kube-scheduler to keep running, but it *makeslice: cap out of range"

  - id: devices.capacity-by-full-name
    scenario: devices.capacity-by-full-name
    summary: A device's capacity can be asked for only by the name under which it was published
    effect: refusal
    trigger: [device, device-capacity]
    gates: DRAConsumableCapacity
    affected: {from: 1.36.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/142202
    fails: Expected pod pod-1 to be accepted by a node, but it was refused

  - id: devices.share-blocks-conflicting-claim[conflict=all-devices]
    scenario: devices.share-blocks-conflicting-claim[conflict=all-devices]
    summary: A request for all devices gets only those that have capacity left
    effect: misplacement
    trigger: [device, all-devices]
    gates: DRAConsumableCapacity
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140769
    fails: Expected pod later to be bound to node-2, but it was bound to node-1

  - id: devices.share-blocks-conflicting-claim[conflict=device-made-exclusive]
    scenario: devices.share-blocks-conflicting-claim[conflict=device-made-exclusive]
    summary: A device that is shared out is also allocated whole, once its slice stops allowing shares
    effect: misplacement
    trigger: device
    gates: DRAConsumableCapacity
    affected: {from: 1.36.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140798
    fails:
      - Expected pod later to be bound to node-2, but it was bound to node-1
      - Expected device */node-1/device-1 to be allocated once, but claim devices-2 got it

  - id: devices.share-blocks-conflicting-claim[conflict=overlapping-partition]
    scenario: devices.share-blocks-conflicting-claim[conflict=overlapping-partition]
    summary: The counters of a partition that is shared out are not counted
    effect: misplacement
    trigger: device
    gates: [DRAConsumableCapacity, DRAPartitionableDevices]
    affected: {from: 1.36.0, fixed: 1.36.2}
    upstream: https://github.com/kubernetes/kubernetes/pull/139040
    fails:
      - Expected pod later to be bound to node-2, but it was bound to node-1
      - Expected counter shared/cores of pool */node-1 to be drawn on for at most 2, but claim devices-2 took it to 4

  - id: devices.drivers-have-their-own-counters
    scenario: devices.drivers-have-their-own-counters
    summary: Pools of one name share their counters across drivers
    effect: refusal
    trigger: device
    gates: DRAPartitionableDevices
    affected: {from: 1.36.0, fixed: 1.36.4}
    upstream: https://github.com/kubernetes/kubernetes/pull/140435
    fails: Expected pod pod-1 to be accepted by node-2, but it was refused

  - id: devices.taint-evicts-unless-tolerated[tolerates=any-effect]
    scenario: devices.taint-evicts-unless-tolerated[tolerates=any-effect]
    summary: A device toleration with no effect does not prevent eviction
    effect: wrong-eviction
    trigger: [device, device-toleration]
    component: kube-controller-manager
    affected: {from: 1.36.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/143376
    fails: Expected pod tolerant never to be evicted

  - id: devices.rule-without-selector-taints-nothing
    scenario: devices.rule-without-selector-taints-nothing
    summary: A device taint rule with no selector taints every device
    effect: refusal
    trigger: device
    gates: [DRADeviceTaints, DRADeviceTaintRules]
    affected: {from: 1.37.0, fixed: 1.37.1}
    upstream: https://github.com/kubernetes/kubernetes/pull/141648
    fails: Expected pod pod-1 to be accepted by node-2, but it was refused

  - id: devices.rule-evicts-from-extended-resource
    scenario: devices.rule-evicts-from-extended-resource
    summary: A device taint does not evict a pod that has the device as an extended resource
    effect: wrong-eviction
    trigger: [extended-resource, device-class]
    component: kube-controller-manager
    gates: [DRADeviceTaints, "kube-scheduler:DRAExtendedResource"]
    affected: {from: 1.37.0, fixed: 1.37.2}
    upstream: https://github.com/kubernetes/kubernetes/pull/142289
    fails: Expected pod pod-1 to be a DisruptionTarget

  - id: devices.failed-prebind-keeps-its-device
    scenario: devices.failed-prebind-keeps-its-device
    summary: After a failed PreBind, an allocated device counts as free until the scheduler's watch catches up
    effect: misplacement
    trigger: [device, api-error]
    affected: {from: 1.37.0, fixed: 1.38.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/143450
    fails:
      - Expected * never to be allocated
      - Expected device */node-1/device-1 to be allocated once

  - id: devices.request-decides-node[asks=same-version-of-two-builds]
    scenario: devices.request-decides-node[asks=same-version-of-two-builds]
    summary: Versions that differ only in their build count as different attributes
    effect: refusal
    trigger: [device, device-constraint]
    affected: {from: 1.34.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/142406
    fails: Expected pod pod-1 to be accepted by node-2, but it was refused*cannot allocate all claims

  - id: devices.huge-amounts-add-up[of=counters]
    scenario: devices.huge-amounts-add-up[of=counters]
    summary: Allocating lowers the scheduler's own copy of a counter that 64 bits cannot hold
    effect: refusal
    trigger: [device, huge-capacity]
    gates: DRAPartitionableDevices
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140518
    fails:
      - Expected pod pod-3 to be accepted by a node, but it was refused*cannot allocate all claims
      # That copy is its informer's, which the mutation detector sees if the case lasts long enough.
      - Expected kube-scheduler to keep running, but it *cache *v1.ResourceSlice modified

  - id: devices.huge-amounts-add-up[of=capacity]
    scenario: devices.huge-amounts-add-up[of=capacity]
    summary: Allocating raises the scheduler's own copy of a request that 64 bits cannot hold
    effect: refusal
    trigger: [device, huge-amount]
    gates: DRAConsumableCapacity
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140702
    fails:
      - Expected pod pod-1 to be accepted by a node, but it was refused*cannot allocate all claims
      # That copy is its informer's, so the mutation detector may come before the pod's second attempt.
      - Expected kube-scheduler to keep running, but it *cache *v1.ResourceClaim modified

  - id: devices.huge-amount-does-not-wrap
    scenario: devices.huge-amount-does-not-wrap
    summary: A request for more capacity than 64 bits hold is rounded to a small one, and granted
    effect: misplacement
    trigger: [device, huge-amount]
    gates: DRAConsumableCapacity
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140442
    fails: Expected pod greedy to be reported SchedulerError, but it was bound

  - id: devices.negative-amount-is-an-error
    scenario: devices.negative-amount-is-an-error
    summary: A request for a negative capacity is granted
    effect: misplacement
    trigger: [device, huge-amount]
    gates: DRAConsumableCapacity
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140442
    fails: Expected pod greedy to be reported SchedulerError, but it was bound

  - id: devices.shared-partition-counts-once
    scenario: devices.shared-partition-counts-once
    summary: Each share of a partition that has no capacity takes its counters again
    effect: refusal
    trigger: device
    gates: [DRAConsumableCapacity, DRAPartitionableDevices]
    affected: {from: 1.36.2, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140437
    fails: Expected pod second to be accepted by node-2, but it was refused*cannot allocate all claims

  - id: devices.lists-match-after-a-wrong-choice
    scenario: devices.lists-match-after-a-wrong-choice
    summary: A device that the search has given up still narrows a list attribute
    effect: refusal
    trigger: [device, device-constraint]
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/140325
    fails: Expected pod pod-1 to be accepted by node-2, but it was refused*cannot allocate all claims

  - id: devices.resource-outlives-its-other-class
    scenario: devices.resource-outlives-its-other-class
    summary: Deleting one of two classes of an extended resource leaves that resource with no class
    effect: refusal
    trigger: [extended-resource, device-class]
    gates: DRAExtendedResource
    affected: {from: 1.36.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141110
    fails: Expected pod pod-1 to be accepted by node-2, but it was refused*Insufficient

  - id: devices.extended-resource-takes-node-cpu
    scenario: devices.extended-resource-takes-node-cpu
    summary: A pod cannot have a device that stands for CPUs as an extended resource
    effect: refusal
    trigger: [extended-resource, device-class]
    gates: DRAExtendedResource
    affected: {from: 1.37.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141556
    fails: Expected pod pod-1 to be bound to node-2, but it was unbound*reported SchedulerError

  - id: devices.finished-pod-leaves-a-shared-claim
    scenario: devices.finished-pod-leaves-a-shared-claim
    summary: A finished pod is put back on a claim that another pod still uses
    effect: leak
    trigger: [device, shared-device-claim]
    component: kube-controller-manager
    affected: {from: 1.34.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141276
    fails: Expected * to be reserved for finished once, but it was reserved again

  - id: gang.single-pod-claims
    scenario: gang.single-pod-claims
    summary: The members of a gang are bound although they share a ReadWriteOncePod claim
    effect: misplacement
    trigger: [single-pod-claim, gang]
    affected: {from: 1.36.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/139054
    fails:
      - Expected pod pod-1 to be reported Unschedulable, but it was bound
      - Expected ReadWriteOncePod claim claim-1 to be used by one pod

  - id: gang.composite-may-share-its-childs-name
    scenario: gang.composite-may-share-its-childs-name
    summary: A group is taken for the composite of the same name
    effect: refusal
    trigger: gang
    affected: {from: 1.37.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141864
    fails: Expected pod second to be accepted by a node, but it was refused*pod group is unschedulable

  - id: gang.composite-has-one-priority
    scenario: gang.composite-has-one-priority
    summary: The groups of a composite may have other priorities than its root
    effect: misplacement
    trigger: gang
    affected: {from: 1.37.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141930
    fails: Expected pod member to be reported SchedulerError, but it was bound

  - id: gang.preemption-displaces-lower-nominee
    scenario: gang.preemption-displaces-lower-nominee
    summary: A gang's preemption leaves the nominations of lower pods in place
    effect: delay
    trigger: [gang, preemption]
    affected: {from: 1.37.0, fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/142684
    fails: Expected pod nominee to lose its nomination

  - id: queue.refusal-outlasts-a-failed-write[status=429]
    scenario: queue.refusal-outlasts-a-failed-write[status=429]
    summary: &unreported-refusal A pod's Unschedulable condition is not written again after a 429
    effect: misreport
    trigger: [any, api-error]
    affected: all
    # Its fix retries only after 500, 503 and a refused connection.
    upstream: https://github.com/kubernetes/kubernetes/issues/109796
    fails: Expected pod * to be reported Unschedulable, but it was unbound

  - id: queue.refusal-outlasts-a-failed-write[status=429]
    scenario: "*@refused-429:kube-scheduler:patch:pods/status:*"
    summary: *unreported-refusal
    effect: misreport
    trigger: [any, api-error]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/109796
    fails:
      - Expected pod * to be reported Unschedulable, but it was unbound
      - Expected pod * to be attempted, but it was unbound

  - id: attachment.detach-goes-on-after-crash
    scenario: attachment.detach-goes-on-after-crash
    summary: &taken-for-mounted A restarted controller takes a volume for mounted until its node next reports
    effect: slow-volume
    trigger: [volume, restart]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141385
    fails: Expected the attachment of * to be gone, but it was attached

  - id: attachment.detach-goes-on-after-crash
    scenario: "*@killed:attachdetach-controller:patch:nodes/status:*"
    summary: *taken-for-mounted
    effect: slow-volume
    trigger: [volume, restart]
    affected: {fixed: 1.38.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/141385
    fails:
      - Expected the attachment of * to be gone, but it was attached
      - Expected the attachment of * to be detaching, but it was attached

  # To see it: The scheduler creates the claim for a pod's extended resource, and gets a timeout for an answer
  #   or is killed. The next attempt finds the claim, refuses the pod, and deletes the claim in PostFilter in
  #   order to start again. No further attempt follows. This was seen on 1.38.0-rc.0, and the code of 1.36 and
  #   1.37 reads the same.
  # Cause: The claim was never allocated, and isSchedulableAfterClaimChange skips the deletion of such a
  #   claim.
  # Fix: Requeue the pod that owns the claim.
  - id: devices.failed-claim-creation-is-retried[creation=unanswered]
    scenario: devices.failed-claim-creation-is-retried[creation=unanswered]
    summary: &leftover-claim A pod is not retried after the scheduler has deleted its leftover extended resource claim
    effect: stall
    trigger: [extended-resource, device-class, api-error]
    gates: DRAExtendedResource
    affected: {from: 1.36.0}
    upstream: unreported
    fails: Expected pod * to be woken and bound, but it stalled

  - id: devices.failed-claim-creation-is-retried[creation=unanswered]
    scenario: "*@*:kube-scheduler:create:resourceclaims:*"
    summary: *leftover-claim
    effect: stall
    trigger: [extended-resource, device-class, api-error]
    gates: DRAExtendedResource
    affected: {from: 1.36.0}
    upstream: unreported
    fails:
      - Expected pod * to be bound*, but * reported Unschedulable after * s, and only a restart changed that
      - Expected pod * to be woken and bound, but it stalled

  - id: attachment.move-waits-for-detach-across-restart
    scenario: attachment.move-waits-for-detach-across-restart
    summary: &forgotten-detach After a restart in mid-detach a single-node volume gets a second VolumeAttachment
    effect: double-attach
    trigger: [volume, restart]
    # From 1.38 the detach is taken up again at once, and no attach starts while it lasts.
    affected: {fixed: 1.38.0}
    upstream: *uncertain-attachment
    fails: &second-attachment Expected the attachment of claim-1 to node-2 never to be requested

  - id: attachment.move-waits-for-detach-across-restart
    scenario: attachment.move-waits-for-*@killed:*
    summary: *forgotten-detach
    effect: double-attach
    trigger: [volume, restart]
    affected: {fixed: 1.38.0}
    upstream: *uncertain-attachment
    fails: *second-attachment

  - id: attachment.move-waits-for-failed-detach
    scenario: attachment.move-waits-for-*@answer-lost:attachdetach-controller:delete:volumeattachments:*
    summary: After a detach error a single-node volume gets a second VolumeAttachment
    effect: double-attach
    trigger: [volume, storage-error]
    affected: all
    upstream: *uncertain-attachment
    fails: *second-attachment

  - id: attachment.missed-deletion-detaches
    scenario: attachment.missed-deletion-detaches
    summary: &missed-deletion A pod's deletion that only a new list shows delays the detach by up to a minute
    effect: slow-volume
    trigger: [volume, api-error]
    affected: {fixed: 1.36.0}
    # An early fix, which was not merged.
    upstream: https://github.com/kubernetes/kubernetes/pull/62095
    fails: Expected the attachment of claim-1 to node-1 to be gone, but it was attached

  - id: attachment.missed-deletion-detaches
    scenario: "*@watch-expired:kube-controller-manager:deleted:pods:*"
    summary: *missed-deletion
    effect: slow-volume
    trigger: [volume, api-error]
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/62095
    fails:
      - Expected the attachment of * to be gone, but it was attached
      - Expected the attachment of * to be detaching, but it was attached

  # To see it: The controller manager's watch of volumes is a moment behind its watches of claims and pods. A
  #   pod whose claim has just been bound then gets no VolumeAttachment until the pod changes, or until the
  #   attach/detach controller next goes over all pods, which it does every three to four minutes.
  # Cause: In pkg/controller/volume/attachdetach, getPVSpecFromCache fails for a volume that has no claimRef
  #   yet, and the pod is not queued again. The controller has handlers only for pods, nodes and claims.
  # Fix: Add a handler for volumes. The one for claims (k/k#66863) fixed the same delay.
  - id: attachment.late-volume-is-attached[news=late]
    scenario: attachment.late-volume-is-attached[news=late]
    summary: &late-volume An attach waits for minutes if the controller hears of the pod before the volume's binding
    effect: slow-volume
    trigger: [volume, api-error]
    affected: all
    upstream: unreported
    fails: Expected the attachment of claim-2 to node-1 to be requested, but it did not exist

  - id: attachment.late-volume-is-attached[news=late]
    scenario: "*@watch-held:kube-controller-manager:modified:persistentvolumes:*"
    summary: *late-volume
    effect: slow-volume
    trigger: [volume, api-error]
    affected: all
    upstream: unreported
    fails: Expected node * to list * as attached, but * after * s, and only a restart changed that

  - id: queue.refusal-outlasts-a-late-error[report=slow]
    scenario: queue.refusal-outlasts-a-late-error[report=slow]
    summary: &late-error A slow report of an error in PreBind replaces the Unschedulable of the next attempt
    effect: misreport
    trigger: [volume, api-error]
    affected: all
    # It describes this race between two cycles, for a pod that the second one binds.
    upstream: https://github.com/kubernetes/kubernetes/pull/139602
    fails: Expected pod pod-1 to stay Unschedulable, but an earlier error replaced that

  - id: queue.refusal-outlasts-a-late-error[report=slow]
    scenario: "*@delayed:kube-scheduler:patch:pods/status:*"
    summary: *late-error
    effect: misreport
    trigger: [volume, api-error]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/pull/139602
    fails: Expected pod * to be reported Unschedulable, but it was * reported SchedulerError after * s, and only a restart

  # The next six were not run on 1.36 or 1.37, so the release notes give their bounds there.
  - id: attachment.shared-handle-outlives-first-volume[first_volume=deleted]
    scenario: attachment.shared-handle-outlives-first-volume[first_volume=deleted]
    summary: A VolumeAttachment that names a deleted volume blocks every other volume with the same handle
    effect: refusal
    trigger: [volume, shared-handle]
    affected: all
    # That fix has not been merged.
    upstream: https://github.com/kubernetes/kubernetes/pull/141541
    fails: Expected the attachment of claim-2 to node-1 to be attached, but it was requested for volume-1*attachError

  - id: devices.rejected-partition-returns-its-counters[racks=x-y-x]
    scenario: devices.rejected-partition-returns-its-counters[racks=x-y-x]
    summary: A partition that the search has rejected keeps its share of the pool's counters
    effect: refusal
    trigger: device
    gates: DRAPartitionableDevices
    # The release notes of 1.34 and 1.35 name no backport.
    affected: {from: 1.34.0, fixed: 1.36.3}
    upstream: https://github.com/kubernetes/kubernetes/issues/140436
    fails: Expected pod pod-1 to be accepted by node-2, but it was refused*cannot allocate all claims

  - id: devices.all-partitions-are-allocated
    scenario: devices.all-partitions-are-allocated
    summary: A request for all devices crashes the scheduler if one of them consumes shared counters
    effect: crash
    trigger: [device, all-devices]
    gates: DRAPartitionableDevices
    affected: [{from: 1.35.0, fixed: 1.35.6}, {from: 1.36.0, fixed: 1.36.2}]
    upstream: https://github.com/kubernetes/kubernetes/pull/138885
    fails: Expected kube-scheduler to keep running, but it *nil pointer dereference

  - id: queue.unschedulable-gauge-returns-to-zero[pod_is=deleted]
    scenario: queue.unschedulable-gauge-returns-to-zero[pod_is=deleted]
    summary: A refused pod that is deleted goes on counting in scheduler_unschedulable_pods
    effect: misreport
    trigger: any
    # The issue is still open, but k/k#135981 fixed this part of it.
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/120395
    fails: Expected scheduler_unschedulable_pods to return to 0, but it was 1.

  - id: queue.deleted-woken-pod-leaves-the-gauge
    scenario: queue.deleted-woken-pod-leaves-the-gauge
    summary: A pod that is deleted from the active or backoff queue goes on counting in scheduler_unschedulable_pods
    effect: misreport
    trigger: any
    affected: {fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/138444
    fails: Expected scheduler_unschedulable_pods to return to 0, but it was 1.

  - id: queue.managed-fields-take-no-memory
    scenario: queue.managed-fields-take-no-memory
    summary: The scheduler keeps every pod's managedFields in memory, although it is meant to drop them
    effect: waste
    trigger: any
    # The informer factory overwrote the pod informer's transform. The issue is still open, but k/k#137473 fixed it.
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/132367
    fails: Expected 10 MB of managedFields to grow the scheduler's live heap by less than half of that, but it grew by

  - id: topology.volume-affinity-by-node-name
    scenario: topology.volume-affinity-by-node-name
    summary: The matchFields of a volume's node affinity are ignored
    effect: misplacement
    trigger: [volume, volume-by-node-name]
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/81725
    fails:
      - Expected pod user to be bound to node-2, but it was bound to node-1
      - Expected pod user to be bound where volume * can be used, but it was bound to node-1
    found_as: invariant.pod-beside-volumes*
    traits: volume.node_terms=name *

  # To see it: A node has a volume limit of 1, and a running pod's volume is attached there. A pod of higher
  #   priority that wants another volume of that driver is refused, preempts no pod, and stays Pending for as
  #   long as the first pod runs. Up to 1.31 it preempts that pod.
  # Cause: NodeVolumeLimits' Filter counts each VolumeAttachment whose volume no pod on the node uses, so that
  #   a detaching volume keeps its slot (k/k#126502). When preemption tries the node without the victim, the
  #   victim's attachment is counted in its place.
  # Fix: Implement RemovePod, and leave out the attachments of the pods that preemption has removed.
  - id: preemption.frees-an-attach-slot
    scenario: preemption.frees-an-attach-slot
    summary: Preemption cannot free a slot of a node's volume limit, since the victim's attachment still counts
    effect: wrong-eviction
    trigger: [volume, volume-limit, preemption]
    affected: {from: 1.32.0}
    upstream: unreported
    fails: "Expected pod preemptor to preempt on node-1, but it chose no node*preemption: *max volume count"
    found_as: [differs.victims, differs.breaches, differs.nominee]
    traits: [attachment.in_use or driver.attaches, node.volume_limit, question.priority]

  - id: preemption.gated-preemptor-is-retried
    scenario: preemption.gated-preemptor-is-retried
    summary: The periodic flush passes over a preemptor that was gated during its evictions
    effect: lasting-stall
    # The flush matters only if the victims' deletion wakes nobody. It always wakes a preemptor that lacked room
    # or a port. Victims that go by themselves are preemption.vanished-victims-strand-nobody.
    trigger: [preemption, priority-conflict]
    gates: SchedulerAsyncPreemption
    # The release notes of 1.34 name no backport.
    affected: [{from: 1.34.0, fixed: 1.35.8}, {from: 1.36.0, fixed: 1.36.4}]
    upstream: https://github.com/kubernetes/kubernetes/pull/139162
    fails: Expected pod preemptor to be woken and bound, but it stalled

  - id: lifecycle.rollback-keeps-stateful-set
    scenario: lifecycle.rollback-keeps-stateful-set
    summary: A rollback to 1.33 replaces the pods of every StatefulSet that was created on 1.34
    effect: wrong-eviction
    trigger: any
    component: kube-controller-manager
    # 1.34 leaves `creationTimestamp: null` out of a ControllerRevision. The report is about the upgrade, which 1.34.2
    # mended. 1.33 still compares revisions byte by byte.
    affected: {from: 1.34.0, fixed: 1.35.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/134773
    fails: Expected pod set-1-0 never to be replaced
