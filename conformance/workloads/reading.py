"""Reads a snapshot, which is the output of `conformance snapshot` or of `kubectl get`.

Of each object it keeps only the fields that clusters/snapshot.yaml lists.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from conformance.api import kinds, objects
from conformance.api.fields import kept
from conformance.api.kinds import Object
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.workloads.documents import as_json, read_objects
from conformance.workloads.header import HEADER, SnapshotHeader, checked_header, is_header

CONTROLLERS = "controllers"
"""The key for all objects with pod templates. Each keeps its `kind`, `templates` and `apps_spec`."""
Snapshot = dict[str, list[Object]]
"""Objects by the name of their kind, with all that have pod templates under CONTROLLERS."""
MALFORMED = (KeyError, TypeError, AttributeError, ValueError, RecursionError)
"""The exceptions that an object of the wrong shape causes."""

# Kubernetes supports 5,000 nodes and 150,000 pods.
_MOST = {kinds.NODE.name: 6_000, kinds.POD.name: 200_000}
_MOST_OF_OTHERS = 300_000
_MOST_GIB = 8
_HINT = "Make one with `conformance snapshot`, as docs/operators.md describes."
_TOO_LARGE = "Export only one node pool and its pods."


def read_snapshot(file: Path) -> Snapshot:
    """Read a snapshot, and refuse one with too many objects. Of two objects with one name, the later wins."""
    if file.is_file() and file.stat().st_size > _MOST_GIB * 2**30:
        raise UsageError(f"{file} is over {_MOST_GIB} GiB, which is the limit. {_TOO_LARGE}")
    found: dict[str, dict[tuple[str, str, str], Object]] = defaultdict(dict)
    pruner, own_groups = Pruner(), cluster_data("snapshot")["groups"]
    for number, item in enumerate(read_objects(file), 1):
        if is_header(item):
            if found[HEADER]:
                raise UsageError(f"{file} holds two snapshots. Keep each in a file of its own.")
            found[HEADER][HEADER, "", ""] = checked_header(file, item).as_item()
            continue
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


def header_of(snapshot: Snapshot) -> SnapshotHeader | None:
    """Return the header that `conformance snapshot` wrote, or None for the output of kubectl."""
    return next(map(SnapshotHeader.model_validate, snapshot.get(HEADER, ())), None)


def server_version(snapshot: Snapshot) -> str | None:
    """Return the API server's gitVersion, such as v1.33.4-eks-a737599, if the file records it."""
    return header.server_version if (header := header_of(snapshot)) else None


def cluster_name(snapshot: Snapshot) -> str | None:
    """Return the name of the kubeconfig's context, if the file records it."""
    return header.context if (header := header_of(snapshot)) else None


@contextmanager
def refusing_malformed(path: Path) -> Iterator[None]:
    """Turn the exception that an object of the wrong shape causes into an error for the user."""
    try:
        yield
    except MALFORMED:
        raise UsageError(
            f"{path} has a pod or a workload that Kubernetes would not store. Correct it."
        ) from None


class Pruner:
    """Drops the fields that the scheduler does not read. Results share equal parts, so never modify them."""

    def __init__(self) -> None:
        self._data = cluster_data("snapshot")
        self._parts: dict[bytes, Any] = {}

    def pruned(self, item: Object) -> tuple[str, Object] | None:
        """Return the object's kind and what is kept of it, or None if it cannot matter to the scheduler.

        An object of an unknown kind is a controller, whose list of templates may be empty.
        """
        data, kind, group = self._data, item["kind"], group_of(item)
        if group in data["without_pods"] or f"{kind}.{group}" in data["without_pods"]:
            return None
        # An operator's kinds can have the same names as those of Kubernetes.
        if group in data["groups"] and kind in data["ignored_kinds"]:
            return None
        if group in data["partly_read_groups"] and kind not in data["kinds"]:
            return None
        if group in (*data["groups"], *data["partly_read_groups"]) and kind in data["kinds"]:
            pruned = {"spec": {}, **kept(item, data["kinds"][kind])}
            if kind == kinds.POD.name and not pruned["spec"]["containers"]:
                raise TypeError
            pruned = {sys.intern(key): self._with_shared_parts(value) for key, value in pruned.items()}
            return kind, {**pruned, "metadata": self._metadata(item)}
        if group in data["groups"] and kind not in data["controller_kinds"]:
            raise KeyError(kind)
        templates = self._shared(list(self._templates(item)))
        apps_spec = kept(item.get("spec"), data["parts"]["apps_spec"]) if group == "apps" else None
        status = item["status"] if isinstance(item.get("status"), dict) else {}
        return CONTROLLERS, {
            "kind": kind,
            "metadata": self._metadata(item),
            "templates": templates,
            "apps_spec": self._shared(apps_spec),
            "has_pods": bool(templates and (status.get("replicas") or status.get("currentNumberScheduled"))),
        }

    def _metadata(self, item: Object) -> Object:
        metadata = kept(item["metadata"], self._data["metadata"])
        metadata["name"] = str(metadata.get("name") or item["metadata"]["generateName"])
        return dict(self._with_shared_parts(metadata))

    def _templates(self, value: Any, claims: Any = ()) -> Iterator[Object]:
        """Yield every pod template below the value, with the claim templates that stand beside it."""
        parts = self._data["parts"]
        if isinstance(value, dict):
            claims = value.get("volumeClaimTemplates", claims)
        for key, each in _children(value):
            if _is_pod_template(key, each):
                own = {
                    claim.get("metadata", {}).get("name", f"claim-{number}"): claim
                    for number, claim in enumerate(kept(claims, parts["claim_template"]), 1)
                }
                yield {"metadata": {}, **kept(each, parts["pod_template"]), "claims": own}
            else:
                yield from self._templates(each, claims)

    def _with_shared_parts(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {sys.intern(str(key)): self._shared(each) for key, each in value.items()}
        return self._shared(value)

    def _shared(self, value: Any) -> Any:
        """Return the stored copy of the value. Pods of one workload differ little, so this saves memory."""
        if isinstance(value, str):
            return value
        text = as_json(value)
        if text not in self._parts:
            # orjson's bytes keep the whole buffer that they were written into, so the key is a copy.
            self._parts[bytes(memoryview(text))] = orjson.loads(text)
        return self._parts[text]


def group_of(item: Object) -> str:
    return str(item.get("apiVersion", "v1")).rpartition("/")[0]


def has_containers(value: Any, outside_templates: bool = False) -> bool:
    """Return whether the value has a list of containers at any depth."""
    if isinstance(value, dict) and value.get("containers") and isinstance(value["containers"], list):
        return True
    return any(
        has_containers(each, outside_templates)
        for key, each in _children(value)
        if not (outside_templates and _is_pod_template(key, each))
    )


def _is_pod_template(key: object, value: Any) -> bool:
    """Return whether the value is a pod template. A template in a kustomize patch may have no containers."""
    if not isinstance(value, dict) or not isinstance(spec := value.get("spec"), dict):
        return False
    return isinstance(spec.get("containers"), list) or (
        key == "template" and not spec.keys().isdisjoint(cluster_data("snapshot")["parts"]["pod"])
    )


def _children(value: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()
