from tests.controls.control import NO_ERROR, NOT_REFUSED, STALLED, Control, of_release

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
}
