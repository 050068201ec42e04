"""Reads a snapshot, which is the output of `kubectl get`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.workloads.documents import read_objects
from conformance.workloads.pruning import CONTROLLERS, MALFORMED, Pruner, group_of, has_containers

RUNTIME_CLASS = Kind("RuntimeClass", "node.k8s.io/v1", "runtimeclasses")

Snapshot = dict[str, list[Object]]
"""Objects by the name of their kind, with all that have pod templates under CONTROLLERS."""

# Kubernetes supports 5,000 nodes and 150,000 pods.
_MOST = {kinds.NODE.name: 6_000, kinds.POD.name: 200_000}
_MOST_OF_OTHERS = 300_000
_MOST_GIB = 8
_HINT = "Make one with the kubectl command in docs/snapshots.md."
_TOO_LARGE = "Take one pool of nodes, with its pods."


def read_snapshot(file: Path) -> Snapshot:
    """Read the file up to the first object past a limit. Of two objects with one name, the later counts."""
    if file.is_file() and file.stat().st_size > _MOST_GIB * 2**30:
        raise UsageError(f"{file} is over {_MOST_GIB} GiB, which is the limit. {_TOO_LARGE}")
    found: dict[str, dict[tuple[str, str, str], Object]] = defaultdict(dict)
    pruner, own_groups = Pruner(), cluster_data("snapshot")["groups"]
    for number, item in enumerate(read_objects(file), 1):
        try:
            if not (pruned := pruner.pruned(item)):
                continue
        except MALFORMED:
            raise UsageError(f"{file}: object {number} is not as Kubernetes stores one. {_HINT}") from None
        kind, kept = pruned
        # The pods that an operator makes for such an object are in the snapshot themselves.
        if kind == CONTROLLERS and group_of(item) not in own_groups and not has_containers(kept):
            continue
        found[kind][str(item["kind"]), objects.namespace(kept), objects.name(kept)] = kept
        if len(found[kind]) > (most := _MOST.get(kind, _MOST_OF_OTHERS)):
            raise UsageError(f"{file} has too many {item['kind']}s: the limit is {most:,}. {_TOO_LARGE}")
    if not found[kinds.NODE.name]:
        raise UsageError(f"{file} has no nodes. {_HINT}")
    return defaultdict(list, {kind: list(own.values()) for kind, own in found.items()})


@contextmanager
def refusing_malformed(path: Path) -> Iterator[None]:
    """Turn the exception that an object of the wrong shape causes into an error for the user."""
    try:
        yield
    except MALFORMED:
        raise UsageError(
            f"{path} has a pod or a workload that Kubernetes would not store. Correct it."
        ) from None
