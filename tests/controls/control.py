"""How one case is made to fail, and the words that many failures share."""

from dataclasses import dataclass, field

from conformance import Drainer, Row
from tests.support.runs import TESTED


@dataclass(frozen=True)
class Control:
    fault: str
    """A class in support/faults/, with its arguments."""
    says: str
    component: str = "scheduler"
    """`previous_scheduler` is the scheduler only while it runs from the previous release."""
    told: dict = field(default_factory=dict)
    """Parameters that the scenario is given in place of those that its cluster has."""
    gates: dict = field(default_factory=dict)
    """Gates that its cluster is given in place of those that the scenario asks for."""
    from_stop: int = 0
    """The fault comes when the scenario stops a component for this time: 1 is the first."""
    release: str = TESTED
    """The one that it runs on. CI has only TESTED and NEWEST."""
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


def because(reason, *ids):
    return dict.fromkeys(ids, reason)


def of_release(says, release=TESTED):
    """No fault is needed: the tested release has the bug, or does not have the behaviour."""
    return Control("Fault", says, release=release)


def of_controller(fault, says, **how):
    return Control(fault, says, "controller_manager", **how)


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
