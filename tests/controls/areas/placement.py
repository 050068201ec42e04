from tests.controls.control import (
    MERGING,
    NOT_REFUSED,
    ON_SECOND,
    REFUSED,
    STALLED,
    STUCK,
    Control,
    of_release,
)

CONTROLS = {
    "placement.sidecar-needs-its-gate[gate=on]": Control("RefusesEveryPod", "to be accepted by node-2"),
    "placement.spread-ignores-terminating-pod": Control(
        "BlindToDeletions", "node-3, but it was bound to node-1"
    ),
    "placement.spread-waits-for-cordoned-zone": Control("BlindToDeletions", f"{NOT_REFUSED} bound"),
    "placement.deployment-refills-zone[deletion=graceful]": Control("BlindToDeletions", ON_SECOND),
    "placement.spread-woken-by-new-pod": Control("BlindToNamed newcomer", STUCK),
    "placement.spread-woken-by-termination": of_release(STALLED),
    "placement.zones-stay-even-over-rounds[deletion=forced,owner=deployment]": Control(
        "BlindToDeletions", "but it was bound to"
    ),
    "placement.anti-affinity-counts-terminating-pod[rule_on=old]": Control(
        "Without InterPodAffinity", f"early {NOT_REFUSED} bound"
    ),
    "placement.forced-deletion-lifts-anti-affinity": Control("BlindToDeletions", STALLED),
    "placement.finalizer-outlasts-forced-deletion": Control("BlindToNamed old", f"{NOT_REFUSED} bound"),
    "placement.deleted-rule-owner-wakes-pod": of_release(STALLED),
    "placement.deployment-under-anti-affinity[deletion=forced]": Control(
        "BlindToDeletions", "to be bound to node-2, but it was unbound"
    ),
    "placement.affinity-counts-terminating-pod": Control("BlindToNamed old", "but it was refused"),
    "placement.self-affinity-replacement-is-woken": of_release(STALLED),
    "placement.one-anti-affinity-term-of-two-wakes-pod[rival=deleted]": of_release(STALLED),
    "placement.own-label-change-wakes-pod": of_release(STALLED),
    "placement.new-domain-wakes-repelled-pod[node=created]": of_release(STALLED),
    "placement.self-affinity-woken-by-relabelling[loses_label=pod]": of_release(STALLED),
    "placement.deleted-node-lifts-rule[rule=anti-affinity]": of_release(STALLED),
    "placement.deleted-node-frees-single-pod-claim": of_release(STALLED),
    "placement.removed-orphan-wakes-pod[rule=single-pod-claim]": Control(
        "BlindToDeletionOf Pod", f"pod-2 {STALLED}"
    ),
    "placement.affinity-woken-by-new-label": Control("BlindToUpdates Pod", STALLED),
    "placement.spread-woken-by-unusable-node": Control("BlindToUpdates Node", STALLED),
    "placement.terminating-pod-holds-resource[resource=host-port]": Control(
        "Without NodePorts", f"{NOT_REFUSED} bound"
    ),
    "placement.rollout-counts-old-pods": Control("Without PodTopologySpread", ON_SECOND),
    "placement.rollout-evenness[keys=pod-template-hash]": Control(
        "IgnoresMatchLabelKeys", "but it ended on node-1 and node-1"
    ),
    "placement.label-keys-merged-into-selector": Control(
        "Fault", "to name the revision, but", gates={MERGING: False}
    ),
    "placement.label-keys-left-to-scheduler": of_release("to be unchanged, but"),
    "placement.statefulset-returns-to-its-volume[deletion=forced]": Control(
        "BlindTo PersistentVolume.spec.nodeAffinity", "invariant pod-beside-volumes"
    ),
    "placement.local-volume-follows-hostname-label": Control(
        "BlindTo Node.metadata.labels", "but the scheduler said"
    ),
    "placement.failed-bind-keeps-its-zone": of_release(REFUSED),
    "placement.scaling-leaves-room-for-replacement": of_release(REFUSED),
    "placement.failed-bind-is-retried-in-its-zone": Control("Prefers node-1", f"first {REFUSED}"),
    "placement.scaling-by-one-leaves-room": Control("LosesPodsOn node-2", REFUSED),
}
