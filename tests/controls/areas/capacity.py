from tests.controls.control import (
    NOT_REFUSED,
    ON_FIRST,
    ON_SECOND,
    REFUSED,
    SCORING,
    STALLED,
    STUCK,
    UNTRACKED,
    Control,
    of_release,
)

CONTROLS = {
    "capacity.opting-out-wakes-pod[driver=updated]": of_release(STALLED),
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
}
