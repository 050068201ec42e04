from tests.controls.control import Control, because, of_controller, of_release
from tests.support.runs import NEWEST

VOLUME, CLAIM = "PersistentVolume", "PersistentVolumeClaim"
UNANNOTATED = f"BlindTo {VOLUME}.metadata.annotations"
ALWAYS_BOUND = f'Sees {CLAIM}.status.phase "Bound"'

CONTROLS = {
    "volumes.prebinding-beats-best-fit[named_by=volume]": of_controller(
        f"BlindTo {VOLUME}.spec.claimRef", "chosen to be bound to volume-2"
    ),
    "volumes.named-volume-must-match[differs_in=size]": of_controller(
        f'Sees {VOLUME}.spec.capacity.storage "9Gi"', "suited to be bound to volume-1"
    ),
    "volumes.reserved-volume-must-match-mode": of_controller(
        f'Sees {CLAIM}.spec.volumeMode "Filesystem"', "1 VolumeMismatch event, but"
    ),
    "volumes.surplus-volume-is-given-up[reserved_by=controller]": of_controller(
        UNANNOTATED, "its claim reference to have [], but"
    ),
    "volumes.retained-volume-waits-for-administrator[successor=namesake]": of_controller(
        "ForgetsClaimOfReleasedVolume", "to stay Released, but"
    ),
    "volumes.deletion-is-left-to-driver[made_by=provisioner]": of_controller(
        f'Sees {VOLUME}.metadata.annotations {{"pv.kubernetes.io/provisioned-by":"kubernetes.io/made-up"}}',
        "never to be Failed",
    ),
    "volumes.unreclaimable-volume-fails[policy=delete]": of_controller(
        f'Sees {VOLUME}.spec.persistentVolumeReclaimPolicy "Retain"', "to be Failed, but"
    ),
    "volumes.deletion-finalizer-follows-policy": of_controller(UNANNOTATED, "to gain the finalizer, but"),
    "volumes.claim-is-lost-with-its-volume": of_controller(f"BlindToDeletionOf {VOLUME}", "to be Lost, but"),
    "volumes.misbound-claim-is-lost": of_controller("KeepsFirstClaimOfVolume", "to be Lost, but"),
    "volumes.unserved-claim-says-why[cause=missing-class]": of_controller(
        "WithFlag --enable-dynamic-provisioning=false", "1 ProvisioningFailed event, but"
    ),
    "volumes.in-tree-claim-goes-to-csi-driver[plugin=gce-pd]": of_controller(
        'Sees StorageClass.provisioner "conformance.test/other"',
        "storage-provisioner pd.csi.storage.gke.io, but",
    ),
    "volumes.migration-annotation-is-corrected[annotation=missing]": of_controller(
        UNANNOTATED, "migrated-to pd.csi.storage.gke.io, but"
    ),
    "volumes.claim-is-kept-for-its-pod": of_controller("BlindTo Pod.spec.nodeName", "to be kept for its pod"),
    "volumes.volume-is-kept-for-its-claim": of_controller(
        "TakesDeletedVolumeForReleased", "to be kept for its claim"
    ),
    "volumes.protection-is-restored": of_controller(
        "WithoutController pv-protection", "to be protected again"
    ),
    "volumes.attributes-class-is-kept-while-used[users=modified]": of_controller(
        f"BlindTo {CLAIM}.status.currentVolumeAttributesClassName", "to be kept for its last user"
    ),
    "volumes.unused-condition-follows-pods[gate=on]": of_controller(
        "BlindTo Pod.spec.volumes", "to have Unused False, but", release=NEWEST
    ),
    "volumes.unused-condition-waits-for-binding": of_controller(
        ALWAYS_BOUND, "never to have an Unused condition while Pending", release=NEWEST
    ),
    "volumes.expansion-is-left-to-driver[volume=csi]": of_controller(
        "WithoutController persistentvolume-expander", "1 ExternalExpanding event, but"
    ),
    "volumes.expansion-can-be-lowered[gate=on]": Control(
        "Fault", "a request for 2Gi to be refused, but it was accepted", told={"gate": False}
    ),
    "volumes.attributes-class-is-bound-with-volume[gate=on]": of_controller(
        f"BlindTo {VOLUME}.spec.volumeAttributesClassName", "to report its class, but"
    ),
    "volumes.ephemeral-claim-lives-with-its-pod": of_controller(
        "WithoutController garbagecollector", "worker-scratch to be gone, but"
    ),
    "volumes.ephemeral-claim-is-not-borrowed": of_controller(
        "WithoutController ephemeral-volume", "worker to have 1 FailedBinding event, but"
    ),
    "volumes.metrics-count-by-phase": of_controller(ALWAYS_BOUND, "pv_collector_bound_pvc_count to count 1"),
    "volumes.metrics-name-csi-driver": of_release("pv_collector_total_pv_count to count 1"),
    "volumes.selinux-label-conflict-is-reported[rival=other-level]": of_controller(
        "BlindToNamed pod-2", "the metrics to list the labels of pod-1 and pod-2"
    ),
    "volumes.selinux-warns-of-nothing-else[pods=first-finished]": of_release("no SELinuxLabelConflict event"),
    "volumes.selinux-conflict-can-arise-later[when=driver-opts-in]": of_controller(
        "Sees CSIDriver.spec.seLinuxMount true", "no SELinuxLabelConflict event"
    ),
    "volumes.selinux-policy-conflict-is-reported[gate=on]": of_controller(
        "BlindTo Pod.spec.securityContext.seLinuxChangePolicy", "1 SELinuxChangePolicyConflict event, but"
    ),
    "volumes.selinux-conflict-within-pod-is-reported[gate=on]": of_controller(
        "WithoutController selinux-warning-controller", "1 MultipleSELinuxLabels event, but"
    ),
}


def cases(scenario, parameter, values):
    return [f"volumes.{scenario}[{parameter}={value}]" for value in values.split()]


WITHOUT_SCHEDULER = {
    **because(
        "It is about claims and volumes alone, and has no pod.",
        *cases("attributes-class-is-bound-with-volume", "gate", "on off"),
        *cases("attributes-class-is-kept-while-used", "users", "deleted modified"),
        "volumes.claim-is-lost-with-its-volume",
        "volumes.deletion-finalizer-follows-policy",
        *cases("deletion-is-left-to-driver", "made_by", "provisioner hand"),
        "volumes.expansion-can-be-lowered[gate=on]",
        *cases("expansion-is-left-to-driver", "volume", "csi in-tree"),
        *cases("in-tree-claim-goes-to-csi-driver", "plugin", "gce-pd aws-ebs"),
        "volumes.metrics-count-by-phase",
        "volumes.metrics-name-csi-driver",
        *cases("migration-annotation-is-corrected", "annotation", "missing stale"),
        "volumes.misbound-claim-is-lost",
        *cases("named-volume-must-match", "differs_in", "size class access-mode volume-mode"),
        *cases("prebinding-beats-best-fit", "named_by", "claim volume"),
        "volumes.protection-is-restored",
        "volumes.reserved-volume-must-match-mode",
        *cases("retained-volume-waits-for-administrator", "successor", "namesake stranger"),
        *cases("surplus-volume-is-given-up", "reserved_by", "user controller provisioner"),
        *cases("unreclaimable-volume-fails", "policy", "delete recycle"),
        *cases(
            "unserved-claim-says-why",
            "cause",
            "no-class missing-class unknown-plugin disabled-plugin absent-provisioner",
        ),
        "volumes.volume-is-kept-for-its-claim",
    ),
    **because(
        "It is about a volume controller, and its pods are created with their node.",
        "volumes.claim-is-kept-for-its-pod",
        *cases("selinux-conflict-can-arise-later", "when", "driver-opts-in claim-is-bound"),
        *cases("selinux-conflict-within-pod-is-reported", "gate", "on off"),
        *cases("selinux-label-conflict-is-reported", "rival", "other-level other-type no-level"),
        *cases("selinux-policy-conflict-is-reported", "gate", "on off"),
        *cases(
            "selinux-warns-of-nothing-else",
            "pods",
            "default-type both-recursive first-finished first-deleted",
        ),
    ),
}
