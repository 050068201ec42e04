from tests.controls.control import Control, of_release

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
}
