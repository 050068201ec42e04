from conformance import NOMINATE
from tests.controls.control import NOT_REFUSED, UNTRACKED, Control, of_autoscaler, of_release

CONTROLS = {
    "autoscaling.binding-pod-stops-asking-for-a-node": Control(
        "LosesNominations", "to be nominated to node-2"
    ),
    "autoscaling.new-node-waits-for-its-capacity": Control(UNTRACKED, "to be refused for lack of storage"),
    "autoscaling.oversized-claim-is-unschedulable": Control(UNTRACKED, NOT_REFUSED),
}

NO_SCALE_UP = "Expected the autoscaler to add a node, but it added none"
NO_CAPACITY = of_autoscaler("BlindTo CSIStorageCapacity.nodeTopology", NO_SCALE_UP)
# These need the autoscaler, and a Kubernetes of its minor.
WITH_AUTOSCALER = {
    "autoscaling.binding-pod-keeps-its-node": Control("LosesNominations", "Expected the autoscaler to keep"),
    "autoscaling.unnominated-pod-loses-its-node": Control("Fault", "to be gone", gates={NOMINATE: True}),
    "autoscaling.nominated-pod-adds-no-node": Control("LosesNominations", "to add no node, but it added"),
    "autoscaling.nominated-pod-takes-up-room": Control(
        "LosesNominations", "to add 1 node, but it had added none"
    ),
    "autoscaling.allocated-device-is-counted": of_autoscaler(
        "BlindTo ResourceClaim.status.allocation", "to add 1 node, but it had added none"
    ),
    "autoscaling.unallocated-device-is-counted": of_release(NO_SCALE_UP),
    "autoscaling.from-zero[storage=zonal]": of_release(NO_SCALE_UP),
    "autoscaling.from-zero-in-known-zone": NO_CAPACITY,
    "autoscaling.from-zero-on-a-promise": NO_CAPACITY,
    "autoscaling.late-capacity-adds-no-more-nodes": of_release("to add 1 node, but it added"),
    "autoscaling.oversized-claim-adds-no-node": of_autoscaler(UNTRACKED, "to add no node, but it added"),
    "autoscaling.whole-node-volumes": of_autoscaler(
        "BlindToUpdates CSIStorageCapacity", "to add 2 nodes, but it had added 1"
    ),
}
CONTROLS |= WITH_AUTOSCALER
