"""Which class of handle an object of any kind gets."""

from functools import cache

from conformance.api.kinds import Kind
from conformance.world.budget import Budget
from conformance.world.capacity import Capacity
from conformance.world.claim import Claim, Volume
from conformance.world.device import DeviceClaim
from conformance.world.handle import Handle
from conformance.world.namespace import Namespace
from conformance.world.node import CsiNode, Node
from conformance.world.pod import Pod
from conformance.world.workload import DaemonSet, Deployment, Job, ReplicaSet, StatefulSet

_CLASSES: tuple[type[Handle], ...] = (
    *(Budget, Capacity, Claim, CsiNode, DaemonSet, Deployment, DeviceClaim),
    *(Job, Namespace, Node, Pod, ReplicaSet, StatefulSet, Volume),
)


@cache
def handle_class(kind: Kind) -> type[Handle]:
    own = (each for each in _CLASSES if each.kind == kind)
    return next(own, None) or type(kind.name, (Handle,), {"kind": kind})
