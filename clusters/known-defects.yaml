# Bugs of Kubernetes and of Cluster Autoscaler that scenarios show. docs/known-defects.md gives the format.
#
# An entry with no `from` goes back at least to 1.29.0. The releases in docs/matrix.md were run. Any other
# bound comes from release notes or the source; where those leave a backport open, a comment says so.
#
# A case that fails on all its releases needs a neighbour that passes, in tests/controls/neighbours.py.
schema: 1
defects:
  - scenario: placement.local-volume-follows-hostname-label
    summary: A local volume is unusable when the hostname label is not the node's name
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

  - scenario: placement.spread-woken-by-new-pod
    summary: Topology spread is not tried again when a matching pod appears
    affected: {fixed: 1.31.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/122627
    fails: &stall Expected pod blocked to be woken and bound, but it stalled
    found_as:
      - stranded.spread.bound-pod-created
      - stranded.spread.bound-pod-labels-changed

  - scenario: placement.spread-woken-by-termination
    summary: A pod stops counting for spread when it starts terminating, but that wakes nobody
    affected: all
    # It rests on the filter's own rule: a new scheduler binds the pod at once.
    upstream: unreported
    fails: *stall
    found_as: stranded.spread.bound-pod-terminating

  - scenario: placement.zones-stay-even-over-rounds
    summary: A replacement can be scheduled before the scheduler's cache has heard of the deletion
    # The queue and the cache each had a handler of their own for pod events. 1.35 has one for both.
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/pull/88389
    fails: Expected no replacement to overtake the deletion

  - scenario: placement.deleted-rule-owner-wakes-pod
    summary: Deleting the pod that owns an anti-affinity rule wakes nobody
    affected: {from: 1.32.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/134393
    fails: *stall
    found_as:
      - stranded.repulsion.*-pod-gone
      - stranded.repulsion.held-pod-displaced

  - scenario: placement.self-affinity-replacement-is-woken
    summary: A pod with affinity to its own label is not woken when the last such pod leaves
    affected: {from: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/141354
    fails: *stall
    found_as:
      - stranded.affinity.bound-pod-gone
      - stranded.affinity.held-pod-gone
      - stranded.affinity.held-pod-displaced

  - scenario: placement.failed-bind-keeps-its-zone
    summary: After a failed Bind, another pod can take the only zone that a pod's new volume allows
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/135771
    fails: Expected pod first to be accepted by node-1, but it was refused*topology spread

  - scenario: placement.scaling-leaves-room-for-replacement
    summary: New pods can fill the only zone that a replaced pod's volume allows
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/116629
    fails: Expected pod set-1-* to be accepted by node-1, but it was refused*topology spread

  - scenario: binding.cleared-selection-wakes-pod
    summary: A woken pod is judged by an older copy of its claim, and is not woken again
    # From 1.35 the binder reads claims from the informer itself.
    affected: {fixed: 1.35.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/issues/93552
    fails: Expected pod pod-* to be woken and bound, but it stalled

  - scenario: binding.terminating-pod-frees-room
    summary: A pod that is deleted in PreBind keeps its room until the bind timeout
    affected: {fixed: 1.35.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/134217
    fails: Expected pod rival to be woken and bound, but it stalled

  - scenario: binding.namesake-is-not-blamed
    summary: The failure of a deleted pod is written onto a new pod of the same name
    # 1.34 has a backport in a patch after 1.34.7; on that patch and later ones this case is `fixed`.
    affected: {fixed: 1.35.5}
    upstream: https://github.com/kubernetes/kubernetes/pull/138324
    fails: Expected pod namesake never to be charged with an error, but

  - scenario: binding.pod-bound-elsewhere-frees-room
    summary: A pod in PreBind that is bound to another node does not wake the pods that it blocked
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/134859
    fails: *stall
    found_as: stranded.*.held-pod-placed

  - scenario: nomination.preemptor-bound-elsewhere-frees-room
    summary: A nominated pod that is bound to another node does not wake the pods that it blocked
    # 1.33 and 1.34 take the binding for a deletion from the queue, which wakes them. 1.35 tells the two apart.
    affected: [{fixed: 1.33.0}, {from: 1.35.0}]
    upstream: https://github.com/kubernetes/kubernetes/issues/134859
    fails: *stall
    found_as: stranded.*.nominated-pod-placed

  - scenario: nomination.deleted-preemptor-frees-room
    summary: Deleting a nominated pod does not wake the pods that lacked its room
    affected: {fixed: 1.33.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/126700
    fails: *stall
    found_as:
      - stranded.*.nominated-pod-gone
      - stranded.*.nominated-pod-displaced

  - scenario: nomination.deleted-preemptor-lifts-anti-affinity
    summary: Deleting a nominated pod does not wake the pods whose anti-affinity it blocked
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

  - scenario: nomination.cleared-after-rejection
    summary: The nomination survives the first failure in PreBind
    affected: {from: 1.35.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/137139
    fails: Expected the failure of pod-1 to clear its nomination, but it still named

  - scenario: nomination.gated-pod-keeps-room
    summary: The nomination of a gated pod reserves nothing
    affected: {fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/139057
    fails: Expected pod rival to be reported Unschedulable, but it was bound

  - scenario: preemption.victim-keeps-its-status
    summary: Preemption writes the preemptor's status onto the victim
    affected:
      - {from: 1.29.0, fixed: 1.29.9}
      - {from: 1.30.0, fixed: 1.30.5}
      - {from: 1.31.0, fixed: 1.31.1}
    upstream: https://github.com/kubernetes/kubernetes/issues/126643
    fails: Expected pod victim never to take the preemptor's QoS class

  - scenario: preemption.preemptor-of-held-pod-binds
    summary: A preemptor whose victim was in PreBind can miss its wake-up
    affected: {from: 1.36.0, fixed: 1.37.0}
    intermittent: true
    upstream: https://github.com/kubernetes/kubernetes/issues/140082
    fails: Expected pod pod-* to be woken and bound, but it stalled

  - scenario: preemption.preemptor-of-held-pod-binds
    summary: A preemptor that is retried too early deletes its victim in the queue, and is not woken
    affected: {from: 1.37.0}
    intermittent: true
    upstream: unreported
    fails: Expected the victim to be kept and the preemptor bound, but the victim was deleted*it stalled

  - scenario: preemption.victim-releases-its-selection
    summary: The claim of a preempted pod goes on naming the node that the pod has lost
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/112347
    fails: Expected the selected node of claim claim-1 to have been node-1, then cleared, but it was node-1.

  - scenario: capacity.claims-of-one-pod-must-fit-together
    summary: The claims of one pod are checked one by one, not together
    affected: all
    upstream: https://github.com/kubernetes/kubernetes/issues/111755
    fails: Expected both claims to go to node-2, where they fit together, but node-1 was selected

  - scenario: capacity.scoring-survives-missing-capacity
    summary: Capacity scoring crashes the scheduler on an object that has only maximumVolumeSize
    affected: {from: 1.33.0}
    # It rests on the API, which makes `capacity` optional.
    upstream: unreported
    fails: Expected kube-scheduler to keep running, but it *nil pointer dereference
    found_as: crash.kube-scheduler-volumebinding-volumebinding-score

  - scenario: attachment.limit-counts-detaching-volume
    summary: The attach limit ignores volumes that are still detaching
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/126502
    fails: Expected pod successor to be reported Unschedulable, but it was bound

  - scenario: attachment.limit-counts-own-volume-once
    summary: A volume that is still detaching is counted twice for a pod that wants it
    affected: {from: 1.32.0}
    # It rests on the limit being one of distinct volumes, and on earlier releases.
    upstream: unreported
    fails: Expected pod successor to be accepted by node-1, but it was refused*max volume count
    found_as: stranded.volume-limit.bound-pod-created

  - scenario: attachment.move-waits-for-failed-detach
    summary: After a detach error a single-node volume gets a second VolumeAttachment
    affected: all
    # It rests on ReadWriteOnce meaning one node. Leaving that to the driver may be deliberate.
    upstream: unreported
    fails: Expected the attachment of claim-1 to node-2 never to be requested

  - scenario: attachment.orphan-removed-after-opt-out
    summary: A VolumeAttachment leaks when its driver stops requiring attach
    # Whether the fix was backported is not known.
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/129572
    fails: Expected the attachment of claim-1 to node-1 to be gone, but it was attached

  # docs/findings.md has a section on each of the following that is unreported.
  - scenario: placement.one-anti-affinity-term-of-two-wakes-pod
    summary: Only a pod that matched all anti-affinity terms wakes anyone by leaving, though one term blocks
    affected: {from: 1.32.0, fixed: 1.37.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/139161
    fails: &stalled Expected pod pod-* to be woken and bound, but it stalled
    found_as:
      - stranded.anti-affinity.bound-pod-gone
      - stranded.anti-affinity.bound-pod-labels-changed
      - stranded.anti-affinity.held-pod-gone
      - stranded.anti-affinity.held-pod-displaced

  - scenario: placement.one-anti-affinity-term-of-two-wakes-pod[rival=relabelled]
    summary: Without queueing hints, relabelling a bound pod wakes no pod whose anti-affinity it blocked
    affected: {fixed: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: stranded.anti-affinity.bound-pod-labels-changed

  - scenario: placement.own-label-change-wakes-pod
    summary: A change of its own labels does not wake a pod that a rule between pods has blocked
    affected: {from: 1.32.0, fixed: 1.36.0}
    upstream: https://github.com/kubernetes/kubernetes/pull/135394
    fails: *stalled
    found_as: [stranded.repulsion.own-labels-changed, stranded.affinity.own-labels-changed]

  - scenario: placement.new-domain-wakes-repelled-pod
    summary: A new or relabelled node does not wake a pod that another pod's anti-affinity has blocked
    affected: {from: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: [stranded.repulsion.node-created, stranded.repulsion.node-labels-changed]

  - scenario: placement.self-affinity-woken-by-relabelling[loses_label=pod]
    summary: A pod with affinity to its own label is not woken when the last such pod loses that label
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.affinity.bound-pod-labels-changed

  - scenario: placement.self-affinity-woken-by-relabelling[loses_label=node]
    summary: A pod with affinity to its own label is not woken when the last such pod's node loses its domain
    affected: {from: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: stranded.affinity.node-labels-changed

  - scenario: placement.deleted-node-lifts-rule
    summary: The pods of a deleted node stop counting, but that wakes none of those that they blocked
    affected: all
    upstream: unreported
    fails: *stalled
    found_as:
      - stranded.affinity.node-gone
      - stranded.anti-affinity.node-gone
      - stranded.repulsion.node-gone

  - scenario: placement.deleted-node-frees-single-pod-claim
    summary: A pod of a deleted node stops holding its ReadWriteOncePod claim, but that wakes nobody
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.single-pod-claim.node-gone

  - scenario: placement.spread-woken-by-unusable-node
    summary: Without queueing hints, a change to a node wakes only the pods that would fit on that node
    affected: {fixed: 1.32.0}
    upstream: https://github.com/kubernetes/kubernetes/issues/110175
    fails: *stalled
    found_as:
      - stranded.spread.node-*
      - stranded.*affinity.node-labels-changed
      - stranded.repulsion.node-labels-changed

  - scenario: nomination.relabelled-preemptor-wakes-pod
    summary: Relabelling a nominated pod wakes none of the pods that its labels blocked
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.*.nominated-pod-labels-changed

  - scenario: nomination.terminating-preemptor-frees-room
    summary: A nominated pod that is terminating keeps its room, although it will never be scheduled
    affected: all
    upstream: unreported
    fails:
      - *stalled
      # Before 1.31 a new scheduler keeps the room too.
      - Expected pod pod-3 to be woken and bound, but it was stuck for good
    found_as: stranded.*.nominated-pod-terminating

  - scenario: capacity.opting-out-wakes-pod[driver=updated]
    summary: Turning storageCapacity off wakes only pods with inline volumes, which never wait for capacity
    affected: {from: 1.32.0}
    upstream: unreported
    fails: *stalled
    found_as: stranded.capacity.driver-tracking-changed

  - scenario: capacity.opting-out-wakes-pod[driver=deleted]
    summary: Deleting a CSIDriver ends its capacity tracking, but wakes nobody
    affected: all
    upstream: unreported
    fails: *stalled
    found_as: stranded.capacity.driver-gone

  - scenario: attachment.changed-limit-wakes-pod[limit=raised]
    summary: A CSINode that is updated with a higher volume limit wakes nobody
    affected: {fixed: 1.33.0}
    upstream: unreported
    fails: *stalled

  - scenario: attachment.changed-limit-wakes-pod[limit=removed]
    summary: A CSINode whose volume limit is removed wakes nobody
    affected: all
    upstream: unreported
    fails: *stalled
    found_as:
      - stranded.volume-limit.node-volume-limit-changed
      - stranded.volume-limit.node-driver-changed

  - scenario: autoscaling.binding-pod-keeps-its-node
    program: cluster-autoscaler
    summary: &unseen The autoscaler does not see a nominated pod that has never been unschedulable
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/autoscaler/pull/9607
    fails: Expected the autoscaler to keep group-*, but it marked it

  - scenario: autoscaling.nominated-pod-takes-up-room
    program: cluster-autoscaler
    summary: *unseen
    affected: {fixed: 1.36.0}
    upstream: https://github.com/kubernetes/autoscaler/pull/9607
    fails: Expected the autoscaler to add 1 node, but it had added none

  - scenario: autoscaling.unallocated-device-is-counted
    program: cluster-autoscaler
    summary: The autoscaler does not allocate the device claims of a nominated pod in its simulation
    affected: all
    upstream: https://github.com/kubernetes/autoscaler/issues/7683
    fails: Expected the autoscaler to add a node, but it added none

  - scenario: autoscaling.from-zero
    program: cluster-autoscaler
    summary: No capacity is published for a node that does not exist yet, so the autoscaler adds none
    affected: all
    upstream: https://github.com/kubernetes/autoscaler/issues/5093
    fails: Expected the autoscaler to add a node, but it added none*did not have enough free storage

  - scenario: autoscaling.late-capacity-adds-no-more-nodes
    program: cluster-autoscaler
    summary: The autoscaler takes a new node for full until its capacity is published, and keeps adding more
    affected: all
    # That change was closed without being merged.
    upstream: https://github.com/kubernetes/autoscaler/pull/3887
    fails: Expected the autoscaler to add 1 node, but it added
