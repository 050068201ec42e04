from tests.controls.control import NOT_REFUSED, ON_SECOND, STALLED, Control, of_release
from tests.support.runs import NEWEST

NO_LIMITS = "Without NodeVolumeLimits"
FIRST_OF_PLACED = "SeesOnlyFirstOfPlaced Pod.spec.volumes"

CONTROLS = {
    "limits.ephemeral-and-persistent-share-limit[resident=ephemeral]": Control(
        NO_LIMITS, f"newcomer {ON_SECOND}"
    ),
    "limits.unbound-claims-count[provisioner=csi]": Control(
        NO_LIMITS, "to have been node-2, but it was node-1"
    ),
    "limits.all-volumes-of-pod-must-fit": Control(NO_LIMITS, f"pair {ON_SECOND}"),
    "limits.migrated-volume-counts[volume=gce-inline]": Control(NO_LIMITS, f"migrated {ON_SECOND}"),
    "limits.full-node-takes-what-needs-no-slot[volume=other-driver]": Control(
        'Sees PersistentVolume.spec.csi.driver "limited.conformance.test"', ON_SECOND
    ),
    "limits.broken-resident-blocks-nobody[its_claim=foreign]": of_release("never to have an attempt fail"),
    "limits.deleted-pod-frees-slot[its_volume=inline]": Control(
        "BlindToDeletionOf Pod", f"newcomer {STALLED}"
    ),
    "limits.ended-attachment-frees-slot[volume=ephemeral]": of_release(STALLED),
    "limits.leftover-attachment-counts[of=in-tree-claim]": of_release(ON_SECOND),
    "limits.missing-driver-keeps-pod-away[gate=on,node_lacks=entry]": Control(
        NO_LIMITS, ON_SECOND, release=NEWEST
    ),
    "limits.missing-driver-is-no-bar-by-default[csi_driver=plain]": Control(
        "Sees CSIDriver.spec.preventPodSchedulingIfMissing true", ON_SECOND, release=NEWEST
    ),
    "limits.registration-wakes-pod[driver_has=no-limit]": of_release(STALLED, NEWEST),
    "limits.limit-outlasts-registration[driver_is=away]": of_release(ON_SECOND),
    "limits.count-changes-in-place[gate=on]": Control("BlindToUpdates CSINode", STALLED),
    "limits.conflicting-disks-stay-apart[disks=ebs-readers]": Control(
        "Without VolumeRestrictions", ON_SECOND
    ),
    "limits.compatible-disks-share-a-node[disks=gce-readers]": Control(
        'Sees Pod.spec.volumes [{"name":"disk","gcePersistentDisk":{"pdName":"disk"}}]', ON_SECOND
    ),
    "limits.free-disk-wakes-pod[change=holder-in-other-namespace-deleted]": of_release(STALLED),
    "limits.only-claim-holder-is-preempted[bystanders_claim=same-name]": of_release(
        "to have been node-2, but it was node-1"
    ),
    "limits.each-driver-has-its-own-limit": Control(
        "SeesOnlyFirst CSINode.spec.drivers", f"surplus {ON_SECOND}"
    ),
    "limits.every-single-pod-claim-is-exclusive": Control(FIRST_OF_PLACED, f"rival {NOT_REFUSED} bound"),
    "limits.conflicting-disks-stay-apart[disks=iscsi-reader-and-writer]": Control(FIRST_OF_PLACED, ON_SECOND),
}

NEIGHBOURS = {
    f"limits.{scenario}[{name}={failing}]": f"limits.{scenario}[{name}={passing}]"
    for scenario, name, failing, passing in [
        ("broken-resident-blocks-nobody", "its_claim", "foreign", "classless"),
        ("leftover-attachment-counts", "of", "in-tree-claim", "csi"),
        ("leftover-attachment-counts", "of", "in-tree-inline", "csi"),
        ("limit-outlasts-registration", "driver_is", "away", "back"),
        ("only-claim-holder-is-preempted", "bystanders_claim", "same-name", "other-name"),
        ("registration-wakes-pod", "driver_has", "no-limit", "limit"),
    ]
}
