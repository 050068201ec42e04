from functools import partial

from tests.controls.control import NOT_REFUSED, ON_SECOND, Control, of_release
from tests.support.runs import NEWEST

newest = partial(Control, release=NEWEST)
UNGROUPED = "BlindTo Pod.spec.schedulingGroup"
NO_QUORUM = "Without GangScheduling"
ELSEWHERE = "Expected the members to be on"

CONTROLS = {
    "gang.waits-for-last-member": newest(NO_QUORUM, "first never to be bound"),
    "gang.waits-for-its-group[group=missing]": newest(UNGROUPED, "pod-1 never to be bound"),
    "gang.completion-wakes-member[change=size-lowered]": newest(
        "BlindToUpdates PodGroup", "ready to be bound"
    ),
    "gang.members-share-one-priority": newest("BlindTo Pod.spec.priority", "to be reported SchedulerError"),
    "gang.no-wait-at-permit": of_release("member to be bound to node-2, but it was unbound", "1.37.2"),
    "gang.binds-all-or-none[conflict=cpu]": newest(NO_QUORUM, NOT_REFUSED),
    "gang.refused-gang-holds-no-room[gate=off]": newest(
        "Fault", "outsider to be accepted", told={"gate": True}
    ),
    "gang.surplus-member-waits-alone[policy=gang]": newest(
        "Sees PodGroup.spec.schedulingPolicy.gang.minCount 3", "pod-1 to be bound"
    ),
    "gang.single-pod-claims": newest("Without VolumeRestrictions", NOT_REFUSED),
    "gang.refused-gang-provisions-nothing": newest(UNGROUPED, NOT_REFUSED),
    "gang.preemption-nominates-every-member": newest(UNGROUPED, "pod-3 never to be bound"),
    "gang.preempts-only-if-all-then-fit": newest(UNGROUPED, "victim never to be evicted"),
    "gang.policy-forbids-preemption": newest("LetsEveryonePreempt", "the nomination of pod pod-1"),
    "gang.hopeless-gang-loses-nominations": newest("KeepsNominations", "pod-1 to lose its nomination"),
    "gang.preemption-displaces-lower-nominee": newest("KeepsNominations", "nominee to lose its nomination"),
    "gang.disruption-mode[mode=single]": newest(
        'Sees PodGroup.spec.disruptionMode {"all":{}}', "peer never to be evicted"
    ),
    "gang.stays-in-one-rack[gate=on]": newest("BlindTo PodGroup.spec.schedulingConstraints", ELSEWHERE),
    "gang.late-member-joins-its-rack": newest("BlindTo PodGroup.spec.schedulingConstraints", NOT_REFUSED),
    "gang.fills-the-fuller-rack": newest(UNGROUPED, ELSEWHERE),
    "gang.preempts-within-one-rack": newest("BlindTo PodGroup.spec.schedulingConstraints", ELSEWHERE),
    "gang.composite-binds-all-or-none[gate=on]": newest(
        "BlindTo PodGroup.spec.parentCompositePodGroupName", f"small {NOT_REFUSED}"
    ),
    "gang.composite-waits-for-its-tree[change=root-created]": newest(
        "BlindTo CompositePodGroup.spec.parentCompositePodGroupName", "member never to be bound"
    ),
    "gang.composite-may-share-its-childs-name": of_release("second to be accepted", "1.37.2"),
    "gang.composite-has-one-priority": of_release("member to be reported SchedulerError", "1.37.2"),
    "gang.composite-stays-in-one-rack": newest(
        "BlindTo CompositePodGroup.spec.schedulingConstraints", ELSEWHERE
    ),
    "gang.composite-preempts-composite": newest(
        "BlindTo CompositePodGroup.spec.disruptionMode", "cousin to be a DisruptionTarget"
    ),
    "gang.takes-all-devices-or-none": newest(NO_QUORUM, NOT_REFUSED),
    "gang.shares-a-device-claim[gate=on]": newest("Without DynamicResources", ON_SECOND),
    "gang.gives-up-a-useless-device": newest(
        "WithoutPodGroupPostFilter DynamicResources", "second to be bound"
    ),
}
