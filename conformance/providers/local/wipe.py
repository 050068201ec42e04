"""Emptying a local cluster between two worlds."""

from collections.abc import Sequence

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind
from conformance.base.errors import SetupError

# Controllers and back ends make these too, so the world's own list of what it created is not enough.
_SWEPT = (
    kinds.REPLICA_SET,
    kinds.REVISION,
    kinds.POD,
    kinds.CLAIM,
    kinds.VOLUME,
    kinds.ATTACHMENT,
    kinds.CAPACITY,
    kinds.NODE,
    kinds.CSI_NODE,
)


def wipe(client: Client, created: Sequence[str]) -> bool:
    """Remove the objects at these paths and all that came of them, and return whether nothing is left."""
    try:
        for path in reversed(created):
            _remove(client, path)
        for kind in _SWEPT:
            for path in _paths(client, kind):
                _remove(client, path)
        # Those about nodes and volumes, which every later world would have to list.
        client.delete(kinds.EVENT.path("default"))
        return not any(_paths(client, kind) for kind in _SWEPT)
    except SetupError:
        return False


def _paths(client: Client, kind: Kind) -> list[str]:
    return [kind.path_of(item) for item in client.items(kind)]


def _remove(client: Client, path: str) -> None:
    """Finalizers are stripped: whoever would have answered for them has stopped."""
    left = client.delete(path, gracePeriodSeconds=0, propagationPolicy="Background")
    if left and left["metadata"].get("finalizers"):
        left = client.patch(path, {"metadata": {"finalizers": None}})
    elif not left or left["kind"] != kinds.NAMESPACE.name:
        return
    if left and left["kind"] == kinds.NAMESPACE.name:
        client.delete(kinds.EVENT.path(objects.name(left)))
        client.request("PUT", f"{path}/finalize", {**left, "spec": {"finalizers": []}})
    if left and client.get(path):
        raise SetupError(f"{path} could not be removed.")
