"""For every scenario, one case, a fault, and the words in which that case must then fail."""

from dataclasses import dataclass, field

from conformance import NOMINATE, Drainer, Row


@dataclass(frozen=True)
class Control:
    fault: str
    """A class in support/faults.py, with its arguments."""
    says: str
    component: str = "scheduler"
    """`previous_scheduler` is the scheduler only while it runs from the previous release."""
    told: dict = field(default_factory=dict)
    """Parameters that the scenario is given in place of those that its cluster has."""
    gates: dict = field(default_factory=dict)
    """Gates that its cluster is given in place of those that the scenario asks for."""
    from_stop: int = 0
    """The fault comes when the scenario stops a component for this time: 1 is the first."""
    newest: bool = False
    """It needs the newest release."""
    drainer: Drainer | None = None
    """It takes the place of the scenario's, in a smaller world."""


NO_ERROR = "Expected pod pod-1 to be reported SchedulerError, but it was"
NOT_REFUSED = "to be reported Unschedulable, but it was"
GATE_OFF = {"clearing": True}
STALLED = "to be woken and bound, but it stalled"
STUCK = "to be woken and bound, but it was stuck for good"
ON_SECOND = "to be bound to node-2, but it was bound to node-1"
ON_FIRST = "to be bound to node-1, but it was bound to node-2"
REFUSED = "to be accepted by node-1, but it was refused"
UNTRACKED = "BlindTo CSIDriver.spec.storageCapacity"
SCORING = "kube-scheduler:StorageCapacityScoring"
MERGING = "kube-apiserver:MatchLabelKeysInPodTopologySpreadSelectorMerge"


def of_release(says):
    """No fault is needed: the tested release has the bug, or does not have the behaviour."""
    return Control("Fault", says)


def of_controller(fault, says):
    return Control(fault, says, "controller_manager")


def of_autoscaler(fault, says):
    return Control(fault, says, "autoscaler")


def drained_by(drainer, says):
    return Control("Fault", says, drainer=drainer)


def at_small_scale(fault, says, pods=20):
    return Control(fault, says, told={"row": Row(nodes=2, pods=pods, volume=f"{200 // pods}Gi")})


INSISTS = at_small_scale("InsistsOn n1", "no node to be selected once its lack of room had been published")
ALWAYS_CLEARS = "ClearsNominationBeforeBinding"
ASSUMES_ATTACHED = "Sees VolumeAttachment.status.attached true"
SHARES_VOLUMES = 'Sees PersistentVolume.spec.accessModes ["ReadWriteOnce","ReadWriteMany"]'
DETACHED_EARLY = "claim-1 to node-1 never to be detaching, but"
ATTACHED_EARLY = "claim-1 to node-2 never to be requested, but"

CONTROLS = {
    "binding.waits-for-volume[gate=off]": Control("Without VolumeBinding", "to have a node selected, but"),
    "binding.waits-for-bind-completed": Control("TakesNamedForBound", "pod-1 never to be bound, but"),
    "binding.provisioning-error-keeps-node[gate=off]": Control("BindTimeout 1", "never to have an attempt"),
    "binding.timeout-keeps-node": Control("BindTimeout 600", NO_ERROR),
    "binding.held-pod-keeps-room[gate=off]": Control(
        "Without NodeResourcesFit", f"rival {NOT_REFUSED} bound"
    ),
    # VolumeZone also refuses a claim that is not bound.
    "binding.immediate-claim-is-not-selected": Control(
        "Without VolumeBinding VolumeZone", f"{NOT_REFUSED} bound"
    ),
    "binding.node-name-skips-selection": Control("BlindTo Pod.spec.nodeName", "never set, but it was node-1"),
    "binding.rejection-fails-attempt[gate=off]": Control("BlindToRejections", NO_ERROR),
    "binding.moves-after-rejection[gate=off,node=cordoned]": Control(
        "BlindToRejections", "to be selected for"
    ),
    "binding.binds-once-after-rejections[gate=off]": Control("BindsTwice", "but the scheduler sent 2"),
    "binding.requeue-race[clearing=off,gate=on]": Control("NominatesTwice", "nomination writes in"),
    "binding.two-claims-no-rollback": Control(
        "BlindTo PersistentVolume.spec.nodeAffinity", "invariant pod-beside-volumes"
    ),
    "binding.follows-overwritten-selection[gate=off]": Control("BlindToOthersSelections", NOT_REFUSED),
    "binding.preselected-node-is-used": Control("BlindToOthersSelections", "to be bound to node-1, but"),
    "binding.preselected-node-unusable[node=missing]": Control("BlindToOthersSelections", NOT_REFUSED),
    "binding.follows-misplaced-volume[gate=off]": Control(
        "BlindTo PersistentVolume.spec.nodeAffinity", f"{NO_ERROR} bound"
    ),
    "binding.node-deleted[gate=off]": Control("BlindToDeletionOf Node", NO_ERROR),
    "binding.claim-deleted[gate=off]": Control("BlindToDeletionOf PersistentVolumeClaim", NO_ERROR),
    "binding.claim-terminating": Control("BlindToDeletions", NOT_REFUSED),
    "binding.pod-deleted[gate=off]": Control("BlindToDeletions", "rival to be bound to node-1, but"),
    "binding.terminating-pod-frees-room": of_release(STALLED),
    "binding.namesake-is-not-blamed": of_release("never to be charged with an error"),
    "binding.pod-bound-elsewhere-frees-room": of_release(STALLED),
    "binding.deleted-pod-wakes-blocked-pod": Control("BlindToDeletionOf Pod", f"blocked {STALLED}"),
    "binding.cleared-selection-wakes-pod": Control("BlindToRejections", "so this is no race"),
    "binding.static-volumes-given-once[gate=off]": Control("Without VolumeBinding", "but 8 were bound"),
    "binding.static-volume-withdrawn[gate=off,volume=deleted]": Control(
        "BlindToDeletionOf PersistentVolume", NO_ERROR
    ),
    "binding.static-volume-taken[gate=off]": Control("BindTimeout 600", "pod-1 to be bound to node-2, but"),
    "binding.named-volume-appears-later": Control("Without VolumeBinding VolumeZone", f"{NOT_REFUSED} bound"),
    "nomination.published-during-prebind[gate=on]": Control("LosesNominations", "to be nominated to"),
    "nomination.not-published-without-prebind[gate=on,volumes=none]": Control(
        "NominatesEveryPod", "the nomination of pod pod-1 to have been never set, but"
    ),
    "nomination.published-for-device-claim[gate=on]": Control("LosesNominations", "to be nominated to"),
    "nomination.kept-after-rejection": Control("ClearsNominationOnFailure", "to be selected for"),
    "nomination.cleared-after-rejection": of_release("to clear its nomination, but it still named"),
    "nomination.cleared-on-binding[clearing=off,gate=on]": Control(
        "Fault", "then cleared, but", told=GATE_OFF
    ),
    "nomination.cleared-on-hand-binding[clearing=off]": Control("Fault", "then cleared, but", told=GATE_OFF),
    "nomination.refused-on-bound-pod[clearing=off]": Control("Fault", "but it accepted", told=GATE_OFF),
    "nomination.outsider-beats-scoring[gate=off]": Control(
        "BlindTo Pod.status.nominatedNodeName", "to be bound to node-1, but it was bound to node-2"
    ),
    "nomination.unusable-node-is-passed-over[gate=off,node=full]": Control(
        "Without NodeResourcesFit", "invariant nodes-not-overcommitted"
    ),
    "nomination.cleared-when-nothing-fits[gate=off]": Control("LosesNominations", "then cleared, but"),
    "nomination.kept-when-pod-may-not-preempt[gate=off]": Control(
        "BlindTo Pod.spec.preemptionPolicy", "but it was node-1, then cleared"
    ),
    "nomination.preemptor-keeps-room[gate=off,rival=lower]": Control("InvertsPriorities", NOT_REFUSED),
    "nomination.preemptor-yields-room[gate=off]": Control("InvertsPriorities", "rival to be bound to node-1"),
    "nomination.restart-resumes-on-same-node[gate=off]": Control("BlindToOthersSelections", "to be bound to"),
    "nomination.restart-keeps-room[gate=on]": Control(
        "BlindTo Pod.status.nominatedNodeName", f"rival {NOT_REFUSED} bound"
    ),
    "nomination.off-by-default": Control(
        "Fault", "never set, but", gates={"NominatedNodeNameForExpectation": True}
    ),
    "nomination.on-by-default": of_release("to be nominated to"),
    "nomination.gated-pod-keeps-room": of_release(f"rival {NOT_REFUSED} bound"),
    "nomination.overtaken-preemptor-is-cleared": Control("KeepsNominations", "to lose its nomination"),
    "nomination.deleted-preemptor-frees-room": Control("BlindToDeletions", STALLED),
    "nomination.deleted-preemptor-lifts-anti-affinity": of_release(STALLED),
    "nomination.preemptor-bound-elsewhere-frees-room": Control("BlindToBindingOf preemptor", STALLED),
    "placement.spread-ignores-terminating-pod": Control(
        "BlindToDeletions", "node-3, but it was bound to node-1"
    ),
    "placement.spread-waits-for-cordoned-zone": Control("BlindToDeletions", f"{NOT_REFUSED} bound"),
    "placement.deployment-refills-zone[deletion=graceful]": Control("BlindToDeletions", ON_SECOND),
    "placement.spread-woken-by-new-pod": Control("BlindToNamed newcomer", STUCK),
    "placement.spread-woken-by-termination": of_release(STALLED),
    "placement.zones-stay-even-over-rounds[deletion=forced,owner=deployment]": Control(
        "BlindToDeletions", "but it was bound to"
    ),
    "placement.anti-affinity-counts-terminating-pod[rule_on=old]": Control(
        "Without InterPodAffinity", f"early {NOT_REFUSED} bound"
    ),
    "placement.forced-deletion-lifts-anti-affinity": Control("BlindToDeletions", STALLED),
    "placement.finalizer-outlasts-forced-deletion": Control("BlindToNamed old", f"{NOT_REFUSED} bound"),
    "placement.deleted-rule-owner-wakes-pod": of_release(STALLED),
    "placement.deployment-under-anti-affinity[deletion=forced]": Control(
        "BlindToDeletions", "to be bound to node-2, but it was unbound"
    ),
    "placement.affinity-counts-terminating-pod": Control("BlindToNamed old", "but it was refused"),
    "placement.self-affinity-replacement-is-woken": of_release(STALLED),
    "placement.one-anti-affinity-term-of-two-wakes-pod[rival=deleted]": of_release(STALLED),
    "placement.own-label-change-wakes-pod": of_release(STALLED),
    "placement.new-domain-wakes-repelled-pod[node=created]": of_release(STALLED),
    "placement.self-affinity-woken-by-relabelling[loses_label=pod]": of_release(STALLED),
    "placement.deleted-node-lifts-rule[rule=anti-affinity]": of_release(STALLED),
    "placement.deleted-node-frees-single-pod-claim": of_release(STALLED),
    "placement.removed-orphan-wakes-pod[rule=single-pod-claim]": Control(
        "BlindToDeletionOf Pod", f"pod-2 {STALLED}"
    ),
    "placement.affinity-woken-by-new-label": Control("BlindToUpdates Pod", STALLED),
    "placement.spread-woken-by-unusable-node": Control("BlindToUpdates Node", STALLED),
    "nomination.relabelled-preemptor-wakes-pod": of_release(STALLED),
    "nomination.terminating-preemptor-frees-room": of_release(STALLED),
    "capacity.opting-out-wakes-pod[driver=updated]": of_release(STALLED),
    "attachment.changed-limit-wakes-pod[limit=removed]": of_release(STALLED),
    "placement.terminating-pod-holds-resource[resource=host-port]": Control(
        "Without NodePorts", f"{NOT_REFUSED} bound"
    ),
    "placement.rollout-counts-old-pods": Control("Without PodTopologySpread", ON_SECOND),
    "placement.rollout-evenness[keys=pod-template-hash]": Control(
        "IgnoresMatchLabelKeys", "but it ended on node-1 and node-1"
    ),
    "placement.label-keys-merged-into-selector": Control(
        "Fault", "to name the revision, but", gates={MERGING: False}
    ),
    "placement.label-keys-left-to-scheduler": of_release("to be unchanged, but"),
    "placement.statefulset-returns-to-its-volume[deletion=forced]": Control(
        "BlindTo PersistentVolume.spec.nodeAffinity", "invariant pod-beside-volumes"
    ),
    "placement.local-volume-follows-hostname-label": Control(
        "BlindTo Node.metadata.labels", "but the scheduler said"
    ),
    "placement.failed-bind-keeps-its-zone": of_release(REFUSED),
    "placement.scaling-leaves-room-for-replacement": of_release(REFUSED),
    "placement.failed-bind-is-retried-in-its-zone": Control("Prefers node-1", f"first {REFUSED}"),
    "placement.scaling-by-one-leaves-room": Control("LosesPodsOn node-2", REFUSED),
    "capacity.ignored-without-opt-in[driver=opted-out]": Control(
        "Sees CSIDriver.spec.storageCapacity true", ON_FIRST
    ),
    "capacity.none-published": Control(UNTRACKED, f"{NOT_REFUSED} bound"),
    "capacity.exact-fit": Control(UNTRACKED, ON_SECOND),
    "capacity.maximum-overrides-capacity[maximum=larger]": Control(
        "BlindTo CSIStorageCapacity.maximumVolumeSize", REFUSED
    ),
    "capacity.counts-without-maximum": Control('Sees CSIStorageCapacity.maximumVolumeSize "1Ti"', ON_SECOND),
    "capacity.sizeless-object-is-unusable": Control(
        'Sees CSIStorageCapacity.capacity "1Ti"', f"{NOT_REFUSED} bound"
    ),
    "capacity.absent-topology-is-nowhere": Control(
        "Sees CSIStorageCapacity.nodeTopology {}", f"{NOT_REFUSED} bound"
    ),
    "capacity.empty-topology-is-everywhere": Control("BlindTo CSIStorageCapacity.nodeTopology", REFUSED),
    "capacity.one-object-in-any-namespace-suffices": Control("BlindToNamed capacity", REFUSED),
    "capacity.objects-are-not-added-up": Control(
        'Sees CSIStorageCapacity.capacity "12Gi"', f"{NOT_REFUSED} bound"
    ),
    "capacity.not-checked-without-provisioning[volume=static]": Control(
        "BlindTo PersistentVolume.spec.storageClassName", REFUSED
    ),
    "capacity.nothing-is-reserved": Control(
        'Sees CSIStorageCapacity.maximumVolumeSize "4Gi"', "to be selected for node-1, but"
    ),
    "capacity.claims-of-one-pod-must-fit-together": of_release("but node-1 was selected"),
    "capacity.every-claim-of-one-pod-must-fit": Control(UNTRACKED, "but node-1 was selected"),
    "capacity.new-room-wakes-pod[object_is=raised]": Control("BlindToUpdates CSIStorageCapacity", STALLED),
    "capacity.new-node-waits-for-its-object": Control("Sees CSIStorageCapacity.nodeTopology null", STUCK),
    "capacity.stale-object-is-survived": Control(
        "BlindToUpdates CSIStorageCapacity", "to be bound to node-2, but"
    ),
    "capacity.leftovers-of-driver-on-one-node": Control(
        "Without VolumeBinding VolumeZone", "invariant claims-bound-first"
    ),
    "capacity.leftovers-of-uninstalled-driver": Control(
        "BlindToDeletions", "claim-2 to be selected for node-1"
    ),
    "capacity.job-waits-without-failing": Control("FailsRefusedPods", "claim-1 to be selected for node-1"),
    "capacity.scoring-prefers-free-room": Control("Fault", ON_SECOND, gates={SCORING: False}),
    # The timeout's arguments replace the shape.
    "capacity.scoring-follows-shape": Control("BindTimeout 600", ON_FIRST),
    "capacity.scoring-off-by-default": Control("Fault", ON_FIRST, gates={SCORING: True}),
    "capacity.scoring-on-by-default": of_release(ON_SECOND),
    "capacity.scoring-survives-missing-capacity": of_release("invariant no-component-crashed"),
    "capacity.scoring-takes-both-sizes": Control(
        "BlindTo CSIStorageCapacity.capacity", "invariant no-component-crashed"
    ),
    "preemption.victim-keeps-its-status": Control("Without DefaultPreemption", "to be a DisruptionTarget"),
    "preemption.victim-in-prebind-is-deleted": Control(
        "Without DefaultPreemption", "to be a DisruptionTarget"
    ),
    "preemption.victim-in-prebind-is-requeued": of_release("victim never to be evicted"),
    "preemption.preemptor-of-held-pod-binds": Control("Without DefaultPreemption", "so this is no race"),
    "preemption.victim-releases-its-selection": of_release("then cleared, but it was node-1."),
    "preemption.rejected-victim-stays-released": Control(
        "RepeatsFirstSelection", "but it was node-1, then cleared, then node-1"
    ),
    "devices.wait-for-volume-without-nomination": Control(
        "PreBindOrder DynamicResources VolumeBinding", "never to be allocated"
    ),
    "devices.wait-for-volume-despite-nomination": Control(
        "PreBindOrder DynamicResources VolumeBinding", "never to be allocated"
    ),
    "devices.allocated-while-volume-waits": of_release("to be allocated, but"),
    "devices.failure-cancels-volume-wait": of_release(NO_ERROR),
    "attachment.listed-only-once-attached": of_controller(ASSUMES_ATTACHED, "0 times, but the count was 1"),
    "attachment.failed-attach-is-retried": of_controller(ASSUMES_ATTACHED, "1 FailedAttachVolume event, but"),
    "attachment.skipped-when-not-required": of_controller(
        "BlindTo CSIDriver.spec.attachRequired", "never to be requested"
    ),
    "attachment.shared-volume-attaches-twice[mode=ReadWriteMany]": Control(
        "Fault", "node-2 to list claim-1 as attached", told={"mode": "ReadWriteOnce"}
    ),
    "attachment.detach-waits-for-unmount": of_controller("BlindTo Node.status.volumesInUse", DETACHED_EARLY),
    "attachment.unlisted-before-detach": of_controller("UnlistsLate", "but the detach came first"),
    "attachment.failed-detach-stays-unlisted": of_controller("RelistsOnRetry", "1 time, but the count was 2"),
    "attachment.failed-detach-needs-fresh-attach": of_controller("LosesUnlisting", "never to run"),
    "attachment.out-of-service-node-is-detached": of_controller(
        "BlindTo Node.spec.taints", "pod-1 to be gone, but"
    ),
    "attachment.move-waits-for-detach": of_controller(SHARES_VOLUMES, "1 FailedAttachVolume event, but"),
    "attachment.move-waits-for-slow-detach": of_controller("TakesDetachingForDetached", ATTACHED_EARLY),
    "attachment.move-waits-for-failed-detach": of_release("never to be requested"),
    "attachment.forced-deletion-does-not-free-volume": of_controller(SHARES_VOLUMES, ATTACHED_EARLY),
    "attachment.limit-is-kept": Control("Without NodeVolumeLimits", ON_SECOND),
    "attachment.limit-counts-detaching-volume": Control(
        "BlindTo VolumeAttachment.spec.source", f"successor {NOT_REFUSED} bound"
    ),
    "attachment.limit-counts-own-volume-once": of_release(REFUSED),
    "attachment.orphan-removed-after-restart": of_controller(
        "BlindTo VolumeAttachment.spec.source", "claim-1 to node-1 to be gone, but"
    ),
    "attachment.orphan-removed-after-opt-out": of_release("claim-1 to node-1 to be gone, but"),
    "attachment.never-forced-from-ready-node": of_controller("TakesForOutOfService ready", DETACHED_EARLY),
    "attachment.forced-from-dead-node": of_controller("ForgetsMountsOf dead", DETACHED_EARLY),
    "attachment.forcing-can-be-disabled": of_controller("TakesForOutOfService dead", DETACHED_EARLY),
    "attachment.forced-from-deleted-node": of_controller("ForgetsMountsOf deleted", DETACHED_EARLY),
    "attachment.stuck-detach-stays-unlisted": of_controller("LosesUnlisting", "to stop listing claim-1"),
    "lifecycle.nomination-gate-flip[clearing=on]": Control(
        "LosesNominations", "second to be nominated", from_stop=1
    ),
    "lifecycle.clearing-gate-flip[gate=on]": Control(
        ALWAYS_CLEARS, "the nomination of pod second to have been"
    ),
    "lifecycle.every-gate-combination": Control(ALWAYS_CLEARS, "the nomination of pod pod-3 to have been"),
    "lifecycle.gate-flip[flipped=kube-scheduler:NominatedNodeNameForExpectation]": Control(
        "Without VolumeBinding VolumeZone", "pod in-prebind-2a never to be bound", from_stop=1
    ),
    "lifecycle.upgrade-downgrade-upgrade": Control(
        "Without VolumeBinding VolumeZone", "pod in-prebind-4a never to be bound", from_stop=1
    ),
    "lifecycle.upgrade-through-emulation": Control(
        "Without NodePorts", "preemptor-1 never to be bound", from_stop=1
    ),
    "lifecycle.version-skew[older=both]": Control(
        "BindsThroughRemovedApi", "pod sentinel-1 to be bound, but", "previous_scheduler"
    ),
    # The server that is upgraded last no longer serves a kind.
    "lifecycle.api-servers-upgraded-in-turn": Control(
        "WithFlag --runtime-config=storage.k8s.io/v1/csidrivers=false",
        "were lost, such as CSIDriver",
        "api_server",
        from_stop=2,
    ),
    "lifecycle.etcd-restart": Control(
        "LosesStored storageclasses", "were lost, such as StorageClass", "etcd", from_stop=1
    ),
    "lifecycle.alpha-nominations-meet-beta": of_release("the nomination of pod stale to have been"),
    "lifecycle.scheduler-failover[gate=on]": Control("ElectsNobody", "the standby to try no pod"),
    "lifecycle.api-server-restart[gate=on]": Control("BindsTwice", "the scheduler sent (1, 1, 2)"),
    "lifecycle.nominated-at-permit": Control(
        "BlindTo Pod.status.nominatedNodeName", "but it was node-1, then node-2", from_stop=1, newest=True
    ),
    "lifecycle.nominated-at-permit-before-allocation": Control(
        "Without GangScheduling", "never to be allocated", newest=True
    ),
    "scale.fill[pods=200,tracking=on]": INSISTS,
    "scale.fill[pods=200,tracking=off]": at_small_scale(
        "InsistsOn n1", "at least 25 of 40 pods to be bound, but 20 were", pods=40
    ),
    "scale.fill[pods=1000,tracking=off]": at_small_scale(
        "AbandonsPodsRejectedBy n1", "to be tried again and again, but 10 had no rejection"
    ),
    "scale.churn[pods=600]": INSISTS,
    "scale.no-volumes[pods=200]": at_small_scale(
        "Sees Node.spec.unschedulable true", "every pod that has room to be bound, but 0 of 20 were"
    ),
    "scale.nomination-writes[pods=200]": at_small_scale("NominatesEveryPod", "'pods/status': 1.0"),
    "scale.nomination-cost[pods=500]": at_small_scale("NominatesEveryPod", "but 20 were patched"),
    "scale.volume-binding-cost[pods=300]": at_small_scale(
        "WithoutPreFilter VolumeBinding", "VolumeBinding to skip pods without claims, but it ran on"
    ),
    "rollout.contrast[drainer=kubectl]": drained_by(
        Drainer.REFERENCE, "to trip checker pile-up, but it held"
    ),
    "rollout.slow-detach[volumes=6]": drained_by(Drainer.KUBECTL, "(checker pile-up)"),
    "rollout.nodes-side-by-side[surge=2,unavailable=0]": drained_by(Drainer.KUBECTL, "(checker pile-up)"),
    "rollout.rate-limited-storage": drained_by(Drainer.KUBECTL, "(checker retries)"),
    "rollout.failing-detach": drained_by(Drainer.FIRST_ABSENCE, "(checker detaches-in-flight)"),
    "rollout.flapping-volume": drained_by(Drainer.FIRST_ABSENCE, "(checker detaches-in-flight)"),
    "rollout.stuck-detach": drained_by(Drainer.FIRST_ABSENCE, "(checker detached-before-removal)"),
    "rollout.attach-outage": drained_by(Drainer.FIRST_ABSENCE, "(checker pile-up)"),
    "autoscaling.binding-pod-stops-asking-for-a-node": Control(
        "LosesNominations", "to be nominated to node-2"
    ),
    "autoscaling.new-node-waits-for-its-capacity": Control(UNTRACKED, "to be refused for lack of storage"),
    "autoscaling.oversized-claim-is-unschedulable": Control(UNTRACKED, NOT_REFUSED),
}

NO_SCALE_UP = "Expected the autoscaler to add a node, but it added none"
NO_CAPACITY = of_autoscaler("BlindTo CSIStorageCapacity.nodeTopology", NO_SCALE_UP)
# These need the autoscaler, and a Kubernetes of its minor.
WITH_AUTOSCALER = {
    "autoscaling.binding-pod-keeps-its-node": Control("LosesNominations", "Expected the autoscaler to keep"),
    "autoscaling.unnominated-pod-loses-its-node": Control("Fault", "to be gone", gates={NOMINATE: True}),
    "autoscaling.nominated-pod-adds-no-node": Control("LosesNominations", "to add no node, but it added"),
    "autoscaling.nominated-pod-takes-up-room": Control(
        "LosesNominations", "to add 1 node, but it had added none"
    ),
    "autoscaling.allocated-device-is-counted": of_autoscaler(
        "BlindTo ResourceClaim.status.allocation", "to add 1 node, but it had added none"
    ),
    "autoscaling.unallocated-device-is-counted": of_release(NO_SCALE_UP),
    "autoscaling.from-zero[storage=zonal]": of_release(NO_SCALE_UP),
    "autoscaling.from-zero-in-known-zone": NO_CAPACITY,
    "autoscaling.from-zero-on-a-promise": NO_CAPACITY,
    "autoscaling.late-capacity-adds-no-more-nodes": of_release("to add 1 node, but it added"),
    "autoscaling.oversized-claim-adds-no-node": of_autoscaler(UNTRACKED, "to add no node, but it added"),
    "autoscaling.whole-node-volumes": of_autoscaler(
        "BlindToUpdates CSIStorageCapacity", "to add 2 nodes, but it had added 1"
    ),
}
CONTROLS |= WITH_AUTOSCALER

NO_FORCING = "--disable-force-detach-on-timeout"
NEVER_DETACHED = of_controller(f"WithFlag {NO_FORCING}", "claim-1 to node-1 to be gone, but")
# Second controls, whose faults show only when the controller's six minutes are up.
AFTER_SIX_MINUTES = {
    "attachment.never-forced-from-ready-node": of_controller(
        'Sees Node.status.conditions [{"type":"Ready","status":"False"}]', DETACHED_EARLY
    ),
    "attachment.forcing-can-be-disabled": of_controller(f"WithFlag {NO_FORCING}=false", DETACHED_EARLY),
    "attachment.forced-from-dead-node": NEVER_DETACHED,
    "attachment.forced-from-deleted-node": NEVER_DETACHED,
}

SCENARIO_CONTROLS = {id.partition("[")[0]: control for id, control in CONTROLS.items()}
