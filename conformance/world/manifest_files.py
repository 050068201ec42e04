"""Reads manifests for `world.apply`, drops what another cluster added to them, and renames references."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from conformance.api import kinds
from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError, UsageError
from conformance.workloads.documents import objects_in

_SUFFIXES = (".yaml", ".yml", ".json")
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
# Annotations that kubectl and controllers added in the cluster that an object was exported from.
_NOTES = ("kubectl.kubernetes.io/last-applied", "pv.kubernetes.io/", "deployment.kubernetes.io/")
_CLAIM_NOTES = ("/storage-provisioner", "/selected-node")
NAME_LABEL = "kubernetes.io/metadata.name"
# The keys of these maps are chosen by the user, so they are not API fields.
_FREE_FORM = (
    "labels",
    "annotations",
    "matchLabels",
    "nodeSelector",
    "data",
    "stringData",
    "volumeAttributes",
)
_REFERS_TO = {
    "namespace": kinds.NAMESPACE,
    "namespaces": kinds.NAMESPACE,
    "storageClassName": kinds.STORAGE_CLASS,
    "driver": kinds.CSI_DRIVER,
    "volumeName": kinds.VOLUME,
    "priorityClassName": kinds.PRIORITY_CLASS,
}

Names = defaultdict[Kind, dict[str, str]]
"""For each kind, this maps the names in the manifests to the names in the test cluster."""


def read_manifests(source: Path | str) -> list[Object]:
    """Return the objects in a file, a folder or a string. A one-line string that is not JSON is a path."""
    try:
        if isinstance(source, str) and ("\n" in source or source.startswith("{")):
            texts = {Path("<text>"): source.encode()}
        elif (path := Path(source)).is_dir():
            texts = {file: file.read_bytes() for file in sorted(path.iterdir()) if file.suffix in _SUFFIXES}
        else:
            texts = {path: path.read_bytes()}
        found = [
            _without_server_fields(_checked(item, f"Object {number} of {file}"))
            for file, content in texts.items()
            for number, item in enumerate(objects_in(file, content), 1)
        ]
    except OSError as error:
        raise SetupError(
            f"{Path(source).absolute()} cannot be read: {error.strerror}. "
            'For a file beside the scenario, write Path(__file__).with_name("name.yaml").'
        ) from None
    except UsageError as error:
        raise SetupError(str(error)) from None
    if not found:
        raise SetupError(f"There is no manifest in {', '.join(map(str, texts)) or source}.")
    return found


def _checked(item: object, place: str) -> Object:
    if not isinstance(item, dict):
        raise SetupError(f"{place} is not a manifest: it has no apiVersion and kind.")
    metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
    needed = {
        "apiVersion": item.get("apiVersion"),
        "kind": item.get("kind"),
        "metadata.name": metadata.get("name") or metadata.get("generateName"),
    }
    if lacking := [field for field, value in needed.items() if not (value and isinstance(value, str))]:
        raise SetupError(f"{place} has no {lacking[0]}. Render templates and kustomizations first.")
    for field in ("spec", "status", "labels", "annotations"):
        if not isinstance((item | metadata).get(field, {}), dict):
            raise SetupError(f"{place} has a list or a text under {field}. Write keys with their values.")
    return item


def _without_server_fields(item: Object) -> Object:
    metadata = {key: value for key, value in item["metadata"].items() if key not in _SERVER_METADATA}
    metadata["annotations"] = {
        key: value
        for key, value in (metadata.get("annotations") or {}).items()
        if not (key.startswith(_NOTES) or key.endswith(_CLAIM_NOTES))
    }
    spec = item.get("spec", {})
    if storage_class := metadata["annotations"].pop("volume.beta.kubernetes.io/storage-class", None):
        spec["storageClassName"] = storage_class
    if item["kind"] == "Service" and spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
        spec.pop("clusterIPs", None)
    if item["kind"] == "Job" and not spec.get("manualSelector"):
        spec.pop("selector", None)
        for holder in (metadata, spec.get("template", {}).get("metadata", {})):
            for label in ("controller-uid", "batch.kubernetes.io/controller-uid"):
                holder.get("labels", {}).pop(label, None)
    return {**item, "metadata": metadata}


def renamed(value: Any, names: Names, key: str = "") -> Any:
    """Return a copy of the value of field `key`, with references to objects renamed as `names` says."""
    if key == "namespaceSelector" and isinstance(value, dict):
        selector = deepcopy(value)
        if NAME_LABEL in (labels := selector.get("matchLabels") or {}):
            labels[NAME_LABEL] = renamed(labels[NAME_LABEL], names, "namespace")
        for each in selector.get("matchExpressions") or []:
            if each.get("key") == NAME_LABEL:
                each["values"] = renamed(each.get("values"), names, "namespace")
        return selector
    if isinstance(value, list):
        return [renamed(each, names, key) for each in value]
    if isinstance(value, dict) and key not in _FREE_FORM:
        return {inner: renamed(each, names, inner) for inner, each in value.items()}
    return names[_REFERS_TO[key]].get(value, value) if key in _REFERS_TO and isinstance(value, str) else value


def parts_with(value: object, *fields: str) -> Iterator[Object]:
    """Yield the maps, at any depth, that have all of these fields."""
    if isinstance(value, dict) and all(each in value for each in fields):
        yield value
    elif isinstance(value, Mapping):
        yield from parts_with([each for key, each in value.items() if key not in _FREE_FORM], *fields)
    elif isinstance(value, list):
        for each in value:
            yield from parts_with(each, *fields)


def by_name(items: Sequence[Object], kind: Kind) -> dict[str, Object]:
    return {item["metadata"].get("name", ""): item for item in items if item["kind"] == kind.name}
