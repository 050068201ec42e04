"""For every scenario, one case, a fault, and the words in which that case must then fail."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Control:
    fault: str
    """A class in support/faults.py, with its arguments."""
    says: str
    component: str = "scheduler"
    told: dict = field(default_factory=dict)
    """Parameters that the scenario is given in place of those that its cluster has."""


NO_ERROR = "Expected pod pod-1 to be reported SchedulerError, but it was"
NOT_REFUSED = "to be reported Unschedulable, but it was"
GATE_OFF = {"clearing": True}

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
    "binding.node-deleted[gate=off]": Control("BlindToDeletions", NO_ERROR),
    "binding.claim-deleted[gate=off]": Control("BlindToDeletions", NO_ERROR),
    "binding.claim-terminating": Control("BlindToDeletions", NOT_REFUSED),
    "binding.pod-deleted[gate=off]": Control("BlindToDeletions", "rival to be bound to node-1, but"),
    "binding.static-volumes-given-once[gate=off]": Control("Without VolumeBinding", "but 8 were bound"),
    "binding.static-volume-withdrawn[gate=off,volume=deleted]": Control("BlindToDeletions", NO_ERROR),
    "binding.static-volume-taken[gate=off]": Control("BindTimeout 600", "pod-1 to be bound to node-2, but"),
    "binding.named-volume-appears-later": Control("Without VolumeBinding VolumeZone", f"{NOT_REFUSED} bound"),
    "nomination.published-during-prebind[gate=on]": Control("LosesNominations", "to be nominated to"),
    "nomination.not-published-without-prebind[gate=on,volumes=none]": Control(
        "NominatesEveryPod", "the nomination of pod pod-1 to have been never set, but"
    ),
    "nomination.published-for-device-claim[gate=on]": Control("LosesNominations", "to be nominated to"),
    "nomination.kept-after-rejection": Control("ClearsNominationOnFailure", "to be selected for"),
    # On 1.34, which keeps the nomination.
    "nomination.cleared-after-rejection": Control("Fault", "to clear its nomination, but it still named"),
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
}
