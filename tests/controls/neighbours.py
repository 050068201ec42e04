"""For every case that fails on all its releases, a case on the same code path that passes."""

from tests.controls.table import gathered

ORPHAN = "placement.removed-orphan-wakes-pod"

NEIGHBOURS = {
    **gathered("NEIGHBOURS"),
    "attachment.changed-limit-wakes-pod[limit=removed]": "attachment.changed-limit-wakes-pod[limit=raised]",
    "attachment.late-volume-is-attached[news=late]": "attachment.late-volume-is-attached[news=prompt]",
    "attachment.move-waits-for-failed-detach": "attachment.move-waits-for-slow-detach",
    "binding.pod-bound-elsewhere-frees-room": "binding.deleted-pod-wakes-blocked-pod",
    "capacity.claims-of-one-pod-must-fit-together": "capacity.every-claim-of-one-pod-must-fit",
    "capacity.opting-out-wakes-pod[driver=deleted]": "capacity.new-room-wakes-pod[object_is=created]",
    "topology.volume-affinity-by-node-name": "topology.volume-affinity-is-read-in-full",
    "capacity.scoring-survives-missing-capacity": "capacity.scoring-takes-both-sizes",
    "nomination.relabelled-preemptor-wakes-pod": "nomination.deleted-preemptor-lifts-anti-affinity",
    "nomination.terminating-preemptor-frees-room": "nomination.deleted-preemptor-frees-room",
    "placement.deleted-node-frees-single-pod-claim": f"{ORPHAN}[rule=single-pod-claim]",
    "placement.deleted-node-lifts-rule[rule=anti-affinity]": f"{ORPHAN}[rule=anti-affinity]",
    "placement.deleted-node-lifts-rule[rule=repulsion]": "placement.deleted-rule-owner-wakes-pod",
    "placement.deleted-node-lifts-rule[rule=self-affinity]": "placement.affinity-woken-by-new-label",
    "placement.failed-bind-keeps-its-zone": "placement.failed-bind-is-retried-in-its-zone",
    "placement.scaling-leaves-room-for-replacement": "placement.scaling-by-one-leaves-room",
    "placement.self-affinity-woken-by-relabelling[loses_label=pod]": "placement.affinity-woken-by-new-label",
    "placement.spread-woken-by-termination": "placement.spread-woken-by-new-pod",
    "preemption.victim-releases-its-selection": "preemption.rejected-victim-stays-released",
    "queue.refusal-outlasts-a-late-error[report=slow]": "queue.refusal-outlasts-a-late-error[report=prompt]",
    "queue.refusal-outlasts-a-failed-write[status=429]": "queue.refusal-outlasts-a-failed-write[status=500]",
    "devices.failed-claim-creation-is-retried[creation=unanswered]": (
        "devices.failed-claim-creation-is-retried[creation=refused]"
    ),
    "autoscaling.from-zero[storage=node-local]": "autoscaling.from-zero-on-a-promise",
    "autoscaling.from-zero[storage=zonal]": "autoscaling.from-zero-in-known-zone",
    "autoscaling.late-capacity-adds-no-more-nodes": "autoscaling.nominated-pod-takes-up-room",
    "autoscaling.unallocated-device-is-counted": "autoscaling.allocated-device-is-counted",
}

# The neighbour ends with `expect_added(1)`, which is `expect_scale_up()` with an exact count.
ENDS_IN_OTHER_WORDS = {"autoscaling.unallocated-device-is-counted"}
