from tests.controls.control import (
    ASSUMES_ATTACHED,
    ATTACHED_EARLY,
    DETACHED_EARLY,
    NOT_REFUSED,
    ON_SECOND,
    REFUSED,
    SHARES_VOLUMES,
    STALLED,
    Control,
    because,
    of_controller,
    of_release,
)

NOT_DETACHING = "claim-1 to node-1 to be detaching, but"
SHARED_HANDLE = "attachment.shared-handle-outlives-first-volume"

CONTROLS = {
    "attachment.detach-goes-on-after-crash": of_release("to be gone, but it was attached"),
    "attachment.changed-limit-wakes-pod[limit=removed]": of_release(STALLED),
    "attachment.listed-only-once-attached": of_controller(ASSUMES_ATTACHED, "0 times, but the count was 1"),
    "attachment.failed-attach-is-retried": of_controller(ASSUMES_ATTACHED, "1 FailedAttachVolume event, but"),
    "attachment.skipped-when-not-required": of_controller(
        "BlindTo CSIDriver.spec.attachRequired", "never to be requested"
    ),
    "attachment.shared-volume-attaches-twice[mode=ReadWriteMany]": Control(
        "Fault", "node-2 to list claim-1 as attached", told={"mode": "ReadWriteOnce"}
    ),
    "attachment.detach-waits-for-unmount": of_controller("BlindTo Node.status.volumesInUse", DETACHED_EARLY),
    "attachment.unlisted-before-detach": of_controller("UnlistsLate", "but the detach came first"),
    "attachment.failed-detach-stays-unlisted": of_controller("RelistsOnRetry", "1 time, but the count was 2"),
    "attachment.failed-detach-needs-fresh-attach": of_controller("LosesUnlisting", "never to run"),
    "attachment.out-of-service-node-is-detached": of_controller(
        "BlindTo Node.spec.taints", "pod-1 to be gone, but"
    ),
    "attachment.move-waits-for-detach": of_controller(SHARES_VOLUMES, "1 FailedAttachVolume event, but"),
    "attachment.move-waits-for-slow-detach": of_controller("TakesDetachingForDetached", ATTACHED_EARLY),
    "attachment.move-waits-for-failed-detach": of_release("never to be requested"),
    "attachment.move-waits-for-detach-across-restart": of_release("never to be requested"),
    "attachment.missed-deletion-detaches": of_release("to be gone, but it was attached"),
    "attachment.late-volume-is-attached[news=late]": of_release("to be requested, but it did not exist"),
    "attachment.forced-deletion-does-not-free-volume": of_controller(SHARES_VOLUMES, ATTACHED_EARLY),
    "attachment.limit-is-kept": Control("Without NodeVolumeLimits", ON_SECOND),
    "attachment.limit-counts-detaching-volume": Control(
        "BlindTo VolumeAttachment.spec.source", f"successor {NOT_REFUSED} bound"
    ),
    "attachment.limit-counts-own-volume-once": of_release(REFUSED),
    "attachment.orphan-removed-after-restart": of_controller(
        "BlindTo VolumeAttachment.spec.source", "claim-1 to node-1 to be gone, but"
    ),
    "attachment.orphan-removed-after-opt-out": of_release("claim-1 to node-1 to be gone, but"),
    "attachment.never-forced-from-ready-node": of_controller("TakesForOutOfService ready", DETACHED_EARLY),
    "attachment.forced-from-dead-node": of_controller("ForgetsMountsOf dead", DETACHED_EARLY),
    "attachment.forcing-can-be-disabled": of_controller("TakesForOutOfService dead", DETACHED_EARLY),
    "attachment.forced-from-deleted-node": of_controller("ForgetsMountsOf deleted", DETACHED_EARLY),
    "attachment.stuck-detach-stays-unlisted": of_controller("LosesUnlisting", "to stop listing claim-1"),
    "attachment.driver-without-object-is-attached": of_controller(
        "TakesDeletedDriverForOptOut", "to be requested, but it did not exist"
    ),
    "attachment.late-bound-claim-is-attached": of_controller(
        "BlindToPhaseOf late", "to list late as attached"
    ),
    "attachment.deleted-attachment-is-restored": of_controller(
        "WithFlag --disable-attach-detach-reconcile-sync", "claim-1 to node-1 to be attached, but"
    ),
    "attachment.finished-pod-is-detached": of_controller(
        "BlindTo Pod.status.phase", "claim-1 to node-1 to be gone, but"
    ),
    "attachment.detached-at-once-from-deleted-node": of_release(NOT_DETACHING),
    "attachment.orphan-removed-after-failed-attach": of_release(NOT_DETACHING),
    "attachment.orphan-removed-after-opt-out-and-restart": of_release(NOT_DETACHING),
    "attachment.in-tree-volume-is-attached-by-csi[volume=inline]": of_controller(
        "BlindTo Pod.spec.volumes", "pd.csi.storage.gke.io to be asked to attach"
    ),
    "attachment.inline-storage-policy-reaches-attacher": of_release(
        "kube-controller-manager to keep running"
    ),
    f"{SHARED_HANDLE}[first_volume=deleted]": of_release("to be attached, but it was requested for volume-1"),
}

NEIGHBOURS = {f"{SHARED_HANDLE}[first_volume=deleted]": f"{SHARED_HANDLE}[first_volume=kept]"}

WITHOUT_SCHEDULER = because(
    "It is about the attach/detach controller, and its pods are created with their node.",
    "attachment.deleted-attachment-is-restored",
    "attachment.driver-without-object-is-attached",
    "attachment.finished-pod-is-detached",
    "attachment.in-tree-volume-is-attached-by-csi[volume=inline]",
    "attachment.in-tree-volume-is-attached-by-csi[volume=persistent]",
    "attachment.inline-storage-policy-reaches-attacher",
    "attachment.late-bound-claim-is-attached",
    "attachment.orphan-removed-after-failed-attach",
    "attachment.orphan-removed-after-opt-out-and-restart",
    f"{SHARED_HANDLE}[first_volume=deleted]",
    f"{SHARED_HANDLE}[first_volume=kept]",
)

NO_FORCING = "--disable-force-detach-on-timeout"
NEVER_DETACHED = of_controller(f"WithFlag {NO_FORCING}", "claim-1 to node-1 to be gone, but")
# Second controls, whose faults show only when the controller's six minutes are up.
AFTER_SIX_MINUTES = {
    "attachment.never-forced-from-ready-node": of_controller(
        'Sees Node.status.conditions [{"type":"Ready","status":"False"}]', DETACHED_EARLY
    ),
    "attachment.forcing-can-be-disabled": of_controller(f"WithFlag {NO_FORCING}=false", DETACHED_EARLY),
    "attachment.forced-from-dead-node": NEVER_DETACHED,
    "attachment.forced-from-deleted-node": NEVER_DETACHED,
}
