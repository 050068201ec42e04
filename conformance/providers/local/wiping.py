"""Deletes a case's objects at once, so that its cluster can serve the next case."""

from collections.abc import Sequence

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError
from conformance.providers.spec import ClusterSpec

# Controllers and the suite's fakes also create these kinds, so a case's list of created objects misses some.
_SWEPT = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.ATTACHMENT, kinds.CAPACITY, kinds.NODE, kinds.CSI_NODE)
# No controller creates these, so one request deletes them all for good.
_DELETED_AT_ONCE = (kinds.NODE, kinds.CSI_NODE)
_OF_WORKLOADS = (kinds.REPLICA_SET, kinds.REVISION)
# Cleanup takes several passes, since a controller recreates objects until it sees that their owner is gone.
_MOST_PASSES = 5


class Wiper:
    def __init__(self, client: Client, spec: ClusterSpec) -> None:
        self._client, self._spec = client, spec

    def wipe(self, created: Sequence[str]) -> bool:
        """Delete the objects at these API paths and their dependents. Return whether all are gone."""
        client, has_workloads = self._client, any(path.startswith("/apis/apps/") for path in created)
        unclean = [*_OF_WORKLOADS, *_SWEPT] if has_workloads else list(_SWEPT)
        try:
            lingering = {path: left for path in reversed(created) if (left := self._remove(path))}
            for _ in range(_MOST_PASSES):
                unclean = [kind for kind in unclean if self._remove_all(kind)]
            # Namespaces go last, since no finalizer can be removed in a namespace that is gone.
            for path, left in lingering.items():
                if left["kind"] == kinds.NAMESPACE.name:
                    # With ASK_SCHEDULER, Events have a short TTL, so they need no deleting.
                    if not self._spec.takes_questions:
                        client.delete(kinds.EVENT.path(objects.name(left)))
                    client.request("PUT", f"{path}/finalize", {**left, "spec": {"finalizers": []}})
            # Events about nodes and volumes are in `default`, and every later case would have to list them.
            client.delete(kinds.EVENT.path("default"))
            if self._spec.has_stock_controllers and not self._spec.has_real_nodes:
                client.delete(kinds.LEASE.path(objects.NODE_LEASES))
            return not unclean and not any(map(client.get, lingering))
        except SetupError:
            return False

    def _remove_all(self, kind: Kind) -> bool:
        """Delete all objects of a kind, and return whether more may come or remain."""
        if self._spec.has_real_nodes:
            # The workers stay, with the pods and the capacities of their drivers.
            items = [] if kind in _DELETED_AT_ONCE else self._client.items(kind)
            left = [item for item in items if item["metadata"].get("namespace") != objects.SYSTEM]
        elif kind in _DELETED_AT_ONCE:
            items = (self._client.delete(kind.path()) or {}).get("items") or []
            left = [item for item in items if item["metadata"].get("finalizers")]
        else:
            left = self._client.items(kind)
        for item in left:
            self._remove(kind.path_of(item))
        return bool(left)

    def _remove(self, path: str) -> Object | None:
        """Delete an object and strip its finalizers. Return it if it may still exist, or else None."""
        left = self._client.delete(path, gracePeriodSeconds=0, propagationPolicy="Background")
        if left and left["metadata"].get("finalizers"):
            return self._client.patch(path, {"metadata": {"finalizers": None}})
        return left if left and left["kind"] == kinds.NAMESPACE.name else None
