from tests.controls.control import of_controller

POLICY = "StatefulSet.spec.persistentVolumeClaimRetentionPolicy"

CONTROLS = {
    "statefulset.claims-follow-retention-policy[deletes=never]": of_controller(
        f'Sees {POLICY}.whenScaled "Delete"', "data-set-1-1 never to be"
    ),
    "statefulset.replaced-pod-keeps-its-claim": of_controller(f"BlindTo {POLICY}", "to be owned by Pod, but"),
    "statefulset.controlled-claim-is-not-adopted[deletes=when-deleted]": of_controller(
        "TakesClaimsForUncontrolled", "never to gain an owner"
    ),
    "statefulset.policy-change-spares-other-owners": of_controller(
        f'Sees {POLICY}.whenDeleted "Delete"', "to be owned by ConfigMap, but"
    ),
}
