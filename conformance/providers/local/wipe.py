"""Empties a local cluster between two worlds."""

from collections.abc import Sequence

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError

# Controllers and back ends make these too, so the world's own list of what it created is not enough.
_SWEPT = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.ATTACHMENT, kinds.CAPACITY, kinds.NODE, kinds.CSI_NODE)
_OF_WORKLOADS = (kinds.REPLICA_SET, kinds.REVISION)
# A controller that has not yet heard of its owner's deletion replaces what a pass has removed.
_MOST_PASSES = 5


def wipe(
    client: Client, created: Sequence[str], has_leases: bool = False, events_expire: bool = False
) -> bool:
    """Delete the objects at these paths and all that were made from them. Return whether nothing is left."""
    has_workloads = any(path.startswith("/apis/apps/") for path in created)
    unclean = [*_OF_WORKLOADS, *_SWEPT] if has_workloads else list(_SWEPT)
    try:
        lingering = {path: left for path in reversed(created) if (left := _remove(client, path))}
        for _ in range(_MOST_PASSES):
            unclean = [kind for kind in unclean if _sweep(client, kind)]
        # Namespaces go last, since no finalizer can be removed in a namespace that is gone.
        for path, left in lingering.items():
            if left["kind"] == kinds.NAMESPACE.name:
                if not events_expire:
                    client.delete(kinds.EVENT.path(objects.name(left)))
                client.request("PUT", f"{path}/finalize", {**left, "spec": {"finalizers": []}})
        # Events about nodes and volumes are in `default`, and every later world would have to list them.
        client.delete(kinds.EVENT.path("default"))
        if has_leases:
            client.delete(kinds.LEASE.path(objects.NODE_LEASES))
        return not unclean and not any(map(client.get, lingering))
    except SetupError:
        return False


def _sweep(client: Client, kind: Kind) -> bool:
    """Delete all objects of a kind, and return whether there were any."""
    items = client.items(kind)
    for item in items:
        _remove(client, kind.path_of(item))
    return bool(items)


def _remove(client: Client, path: str) -> Object | None:
    """Delete an object, and return it if it may remain. Finalizers go too, as their owners have stopped."""
    left = client.delete(path, gracePeriodSeconds=0, propagationPolicy="Background")
    if left and left["metadata"].get("finalizers"):
        return client.patch(path, {"metadata": {"finalizers": None}})
    return left if left and left["kind"] == kinds.NAMESPACE.name else None
