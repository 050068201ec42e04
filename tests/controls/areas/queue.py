from tests.controls.control import NOT_REFUSED, STALLED, Control, of_release
from tests.support.runs import NEWEST

GATE_ON, WRONG_NODE = {"gate": True}, "to be bound to node-3, but it was bound to node-2"

CONTROLS = {
    "queue.higher-then-older-goes-first": Control(
        "BlindTo Pod.spec.priority", "older to be accepted by node-1, but it was refused"
    ),
    "queue.deleted-pod-takes-no-room[pod=gone]": Control(
        "BlindToDeletions", "second to be accepted by node-1, but it was refused"
    ),
    "queue.last-gate-releases-pod": Control(
        "BlindTo Pod.spec.nodeSelector", "to be bound to node-2, but it was bound to node-1"
    ),
    "queue.gated-pod-says-since-when": of_release("the gated condition to have a time", "1.30.3"),
    "queue.refusal-outlasts-a-failed-write[status=429]": of_release(NOT_REFUSED),
    "queue.refusal-outlasts-a-late-error[report=slow]": of_release("an earlier error replaced that"),
    "queue.unschedulable-gauge-returns-to-zero[pod_is=deleted]": of_release("to return to 0, but it was 1"),
    "queue.deleted-woken-pod-leaves-the-gauge": of_release("to return to 0, but it was 1"),
    "queue.managed-fields-take-no-memory": of_release("by less than half of that, but it grew by"),
    "queue.new-toleration-wakes-pod": Control("BlindToUpdates Pod", STALLED),
    "queue.scheduler-name-picks-the-profile": Control(
        "ProfilesLack pluginConfig", "packed to be bound to node-1, but it was bound to node-2"
    ),
    "queue.search-stops-at-its-percentage": Control(
        "Configured percentageOfNodesToScore 100", "default-scheduler to miss node-110 1 in 11 times, but"
    ),
    "queue.extender-overrules-preference[by=score,sent=names]": Control(
        'ExtendersHave prioritizeVerb ""', WRONG_NODE
    ),
    "queue.extender-takes-only-its-own-pods": Control(
        "ExtendersHave managedResources []", "plain to be bound to node-2, but it was bound to node-3"
    ),
    "queue.extender-error-fails-the-attempt[verb=filter]": Control(
        "ExtendersHave ignorable true", "to be reported SchedulerError, but it was bound"
    ),
    "queue.ignorable-extender-is-skipped[verb=filter]": Control(
        "ExtendersHave ignorable false", "never to have an attempt fail, but"
    ),
    "queue.idle-scheduler-skips-backoff[gate=off]": Control(
        "Fault", "pod-1 to be bound to node-1, but", told=GATE_ON
    ),
    "queue.hints-spare-useless-attempts[gate=on]": Control(
        "Fault", "a further attempt only without hints, but there were 0", told={"gate": False}
    ),
    "queue.claim-wakes-only-its-own-pod[gate=on]": Control(
        "BlindToNamed devices-1", "pod-1 to be bound to node-2, but", release=NEWEST
    ),
    "queue.failed-binding-is-sent-again": of_release("more bindings than attempts"),
    "queue.dispatcher-reports-and-binds[gate=off]": Control(
        "Fault", "dispatched bindings only with the gate on, but there were 0", told=GATE_ON
    ),
    "queue.batch-is-placed-as-one-by-one[gate=on,per_node=1]": Control(
        "ProfilesLack pluginConfig", "scores to be kept only with the gate on, but", release=NEWEST
    ),
    "queue.shrinking-container-keeps-its-room[gate=on]": Control(
        "BlindTo Pod.status.containerStatuses", f"next {NOT_REFUSED} bound"
    ),
    "queue.shrinking-pod-keeps-its-room[gate=on]": Control(
        "BlindToUpdates Pod", f"next {STALLED}", release=NEWEST
    ),
    "queue.infeasible-resize-takes-no-room": Control(
        "BlindToCondition PodResizePending", "next to be accepted by node-1, but it was refused"
    ),
    "queue.returning-node-keeps-its-pods": Control("BlindToNamed resident", f"pod-1 {NOT_REFUSED} bound"),
}
