from tests.controls.control import (
    NO_ERROR,
    NOT_REFUSED,
    ON_SECOND,
    SCORING,
    STALLED,
    STUCK,
    Control,
    because,
    of_controller,
    of_release,
)

REQUEST = "PersistentVolumeClaim.spec.resources.requests.storage"
REFUSED_BY_SECOND = "to be accepted by node-2, but it was refused"
UNSCORED = Control("Fault", ON_SECOND, gates={SCORING: False})
NAMED = "matching.named-volume-must-be-large-enough"

CONTROLS = {
    "matching.volume-must-suit-claim[by=selector]": Control(
        "BlindTo PersistentVolumeClaim.spec.selector", ON_SECOND
    ),
    "matching.smallest-volume-wins[sizes=mixed-units]": Control(
        f'Sees {REQUEST} "1025Mi"', "claim claim-1 to be bound to volume-2"
    ),
    "matching.reserved-volume-is-kept": Control("BlindTo PersistentVolume.spec.claimRef", ON_SECOND),
    "matching.attributes-class-must-agree[gate=on]": Control(
        "BlindTo PersistentVolumeClaim.spec.volumeAttributesClassName", REFUSED_BY_SECOND
    ),
    "matching.attributes-class-is-provisioned": Control(
        "BlindTo PersistentVolumeClaim.spec.volumeAttributesClassName", "to be selected for node-1, but"
    ),
    "matching.static-claims-share-a-node": Control(f'Sees {REQUEST} "3Gi"', REFUSED_BY_SECOND),
    "matching.neither-claim-binds-alone": Control("Without VolumeBinding", f"pair {NOT_REFUSED} bound"),
    "matching.provisioned-claim-follows-static": Control("Without VolumeBinding", ON_SECOND),
    "matching.delayed-claim-follows-immediate": Control(
        "Without VolumeBinding VolumeZone", f"pod-1 {NOT_REFUSED} bound"
    ),
    "matching.late-claim-wakes-pod[refused_by=volume-restrictions]": Control("BlindToNamed late", STUCK),
    "matching.free-volume-wakes-pod[volume_is=unreserved]": Control(
        "BlindToUpdates PersistentVolume", "to be woken and bound, but it"
    ),
    "matching.late-default-class-wakes-pod": of_controller(
        "BlindTo StorageClass.metadata.annotations", STUCK
    ),
    "matching.lost-claim-waits-for-its-volume": Control("BlindToUpdates PersistentVolumeClaim", STALLED),
    "matching.ephemeral-volume-needs-own-claim": of_controller(
        "WithoutController ephemeral-volume", f"worker {STUCK}"
    ),
    f"{NAMED}[sizes=10e-of-1gi]": of_release("claim-1 to be refused, but it was bound"),
    "matching.huge-capacity-is-compared-exactly[sizes=claim-beyond]": of_release("to have been node-2, but"),
    "matching.scoring-ranks-static-volumes[gate=on]": Control(
        'Sees PersistentVolume.spec.capacity.storage "6Gi"', ON_SECOND
    ),
    "matching.denied-selection-is-retried": Control("Without VolumeBinding", f"{NO_ERROR} bound"),
    "matching.opting-out-wakes-inline-user": Control("BlindToUpdates CSIDriver", STALLED),
    "matching.scoring-goes-by-share-used[volumes=two-classes]": UNSCORED,
    "matching.scoring-averages-drivers": UNSCORED,
    # Every pod has the disk, so the end of any is a reason to try again.
    "matching.unrelated-changes-wake-nobody": Control(
        'Sees Pod.spec.volumes [{"name":"disk","gcePersistentDisk":{"pdName":"disk"}}]',
        "no pod to be tried again",
    ),
    # The scheduler reserves the volume on the first node, which the controller then does not bind.
    "matching.volume-must-suit-claim[by=second-access-mode]": Control(
        "SeesOnlyFirst PersistentVolumeClaim.spec.accessModes", "to be accepted by node-2, but it was unbound"
    ),
    "matching.smallest-volume-wins[sizes=one-byte-apart]": Control(
        f'Sees {REQUEST} "{2**30 + 1}"', "claim claim-1 to be bound to volume-2"
    ),
}

NEIGHBOURS = {
    "matching.scoring-goes-by-share-used[volumes=petabytes]": (
        "matching.scoring-goes-by-share-used[volumes=two-classes]"
    ),
}

WITHOUT_SCHEDULER = because(
    "It is about the volume controller, and has no pod.",
    *(f"{NAMED}[sizes={sizes}]" for sizes in ("9e-of-1gi", "10e-of-1gi", "1gi-of-10e")),
)
