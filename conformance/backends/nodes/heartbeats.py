"""Renews fake nodes' Leases and waits out their not-ready taint, on clusters that run every controller."""

from collections.abc import Callable

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.loop import Fake
from conformance.backends.scope import Scope
from conformance.base.components import CONTROLLER_MANAGER

NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}

# These are a kubelet's defaults.
_DURATION_S, _RENEWALS = 40, 4


def lift_not_ready(node: Object) -> None:
    node["spec"]["taints"] = [each for each in node["spec"].get("taints", []) if not _is_not_ready(each)]


class Heartbeats(Fake):
    def __init__(self, scope: Scope, is_up: Callable[[str], bool]) -> None:
        super().__init__(scope, "heartbeats")
        self._is_up = is_up
        self._interval_s = min(scope.configuration.node_grace_s, _DURATION_S) / _RENEWALS

    def renew(self, node: str) -> None:
        """Renew the node's Lease now, and periodically for as long as the node is up."""
        if not self._is_up(node):
            return
        spec = {
            "holderIdentity": node,
            "leaseDurationSeconds": _DURATION_S,
            "renewTime": manifests.micro_time(),
        }
        if not self._client.patch(kinds.LEASE.path(objects.NODE_LEASES, node), {"spec": spec}):
            self._client.create(kinds.LEASE, {"metadata": {"name": node}, "spec": spec}, objects.NODE_LEASES)
        self._loop.queue(self.renew, node, self._interval_s)

    def wait_untainted(self, created: Object) -> Object:
        """Wait until the node lifecycle controller has lifted the taint that admission puts on a new node."""
        scope, name = self._scope, objects.name(created)
        if not (objects.holds(created, "Ready") and _is_tainted(created)):
            return created
        if not (scope.configuration.runs("nodelifecycle") and scope.cluster.is_running(CONTROLLER_MANAGER)):
            return self._client.update(kinds.NODE.path(name=name), lift_not_ready) or created

        def untainted() -> Object | None:
            node = scope.recorder.latest(kinds.NODE, name)
            is_same = node and objects.uid(node) == objects.uid(created)
            return node if node and is_same and not _is_tainted(node) else None

        return scope.wait_for(untainted, f"The controller manager did not lift the not-ready taint of {name}")


def _is_tainted(node: Object) -> bool:
    return any(map(_is_not_ready, node["spec"].get("taints", [])))


def _is_not_ready(taint: Object) -> bool:
    return NOT_READY.items() <= taint.items()
