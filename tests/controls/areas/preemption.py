from tests.controls.control import NOT_REFUSED, Control, of_release
from tests.support.runs import NEWEST

WRONG_NODE = "preemptor to preempt on node-2, but it chose node-1"
NO_NODE = "preemptor to preempt on node-1, but it chose no node"

CONTROLS = {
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
    "preemption.fewest-and-lowest-victims[victims=lowest]": Control(
        "SeesPriorityOf victim-1 30", "to evict victim-1, but it had evicted spared-1"
    ),
    "preemption.cheapest-node-is-chosen[by=sum-of-priorities]": Control(
        "SeesPriorityOf spared-2 5", WRONG_NODE
    ),
    "preemption.evicts-what-is-in-the-way[obstacle=host-port]": Control(
        "Without NodePorts", f"preemptor {NOT_REFUSED} bound"
    ),
    "preemption.evicts-the-rule-owner": of_release("preemptor to be woken and bound, but it stalled"),
    "preemption.frees-an-attach-slot": of_release(NO_NODE),
    "preemption.gated-preemptor-is-retried": of_release("preemptor to be woken and bound, but it stalled"),
    "preemption.frees-single-pod-claims[claims=2]": Control(
        "BlindToNamed holder-2", "to evict holder-1 and holder-2, but it had evicted holder-1"
    ),
    "preemption.evens-out-spread": Control("Without PodTopologySpread", f"preemptor {NOT_REFUSED} bound"),
    "preemption.evicts-nobody-in-vain[hindrance=policy-never]": Control(
        "BlindTo Pod.spec.preemptionPolicy", "the nomination of pod hindered to have been never set, but"
    ),
    "preemption.is-the-last-resort": Control(
        "BlindToNamed node-2", "first to be accepted by node-2, but it was refused"
    ),
    "preemption.budget-decides-the-node[selector=labels]": Control(
        "BlindTo PodDisruptionBudget.spec.selector", WRONG_NODE
    ),
    "preemption.idle-budget-decides-nothing[budget=allows-both]": Control(
        "Sees PodDisruptionBudget.status.disruptionsAllowed 1", WRONG_NODE
    ),
    "preemption.budget-decides-the-victim": Control(
        "BlindTo PodDisruptionBudget.spec.selector", "to evict resident-2, but it had evicted resident-1"
    ),
    "preemption.equal-breaches-go-by-priority": Control("SeesPriorityOf resident-2 100", WRONG_NODE),
    "preemption.higher-preemptor-takes-over": Control(
        "SeesPriorityOf higher 100", "higher to preempt on node-1, but it chose no node"
    ),
    "preemption.dispatched-takeover[gate=on]": Control("KeepsNominations", "lower to lose its nomination"),
    "preemption.waits-for-its-victim": Control("BlindToCondition DisruptionTarget", WRONG_NODE),
    "preemption.shrunken-node-is-given-up": Control(
        "BlindToUpdates Node", "preemptor to be nominated to node-2 while unbound, but", release=NEWEST
    ),
    "preemption.vanished-victims-strand-nobody[victims=running]": Control(
        "BlindToDeletions", "preemptor to be woken and bound, but it stalled"
    ),
    "preemption.nomination-precedes-eviction[gate=off]": Control(
        "Fault", "preemptor to have been node-1, but it was never set", told={"gate": True}
    ),
    "preemption.deferred-resize-makes-room[scheduler=restarted]": Control(
        "BlindToCondition PodResizePending", "victim to be a DisruptionTarget, but", release=NEWEST
    ),
    "preemption.resize-needs-its-gate[gate=off]": Control(
        "Fault", "victim to be a DisruptionTarget, but", told={"gate": True}, release=NEWEST
    ),
    "preemption.node-can-forbid-resize-preemption": Control(
        "BlindTo Node.spec.podPreemptionPolicy", "victim never to be evicted, but", release=NEWEST
    ),
    "preemption.extender-rules-out-a-node[extender=with-cache]": Control(
        'ExtendersHave preemptVerb ""', WRONG_NODE
    ),
    "preemption.extender-names-the-only-victim": Control(
        'ExtendersHave preemptVerb ""', NO_NODE, release=NEWEST
    ),
    "preemption.evicts-what-is-in-the-way[obstacle=inline-disk]": Control(
        "SeesOnlyFirstOfPlaced Pod.spec.volumes", f"preemptor {NOT_REFUSED} bound"
    ),
    "preemption.frees-a-slot-of-unattached-volumes": Control(
        "SeesOneMore CSINode.spec.drivers.allocatable.count", f"preemptor {NOT_REFUSED} bound"
    ),
    "preemption.frees-a-place-for-a-pod": Control(
        "SeesOneMore Node.status.allocatable.pods", f"preemptor {NOT_REFUSED} bound"
    ),
    "preemption.passes-over-unusable-nodes": Control(
        "SeesOnlyFirst Pod.spec.volumes", "preemptor to preempt on node-5, but it chose node-4"
    ),
    "preemption.every-budget-counts": Control(
        "BlindToNamed budget-3", "preemptor to preempt on node-3, but it chose node-2"
    ),
    "preemption.evicts-nobody-in-vain[hindrance=too-large]": Control("SeesPriorityOf resident 11", NO_NODE),
}
