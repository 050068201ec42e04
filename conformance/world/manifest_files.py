"""Reads the manifests that a scenario applies, and removes what another cluster has added to them."""

from pathlib import Path

from conformance.api.kinds import Object
from conformance.base.errors import SetupError, UsageError
from conformance.workloads.documents import objects_in

_SUFFIXES = (".yaml", ".yml", ".json")
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
# Annotations that kubectl and controllers added in the cluster that an object was exported from.
_NOTES = ("kubectl.kubernetes.io/last-applied", "pv.kubernetes.io/", "deployment.kubernetes.io/")
_OLD_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_CLAIM_NOTES = ("/storage-provisioner", "/selected-node")


def read_manifests(source: Path | str) -> list[Object]:
    """Return the objects in a file, a folder or a string. One line is taken for a path, unless it is JSON."""
    if isinstance(source, str) and ("\n" in source or source.startswith("{")):
        texts = {Path("<text>"): source.encode()}
    else:
        texts = _contents(Path(source))
    try:
        found = [
            _without_server_fields(_checked(item, f"Object {number} of {path}"))
            for path, content in texts.items()
            for number, item in enumerate(objects_in(path, content), 1)
        ]
    except UsageError as error:
        raise SetupError(str(error)) from None
    if not found:
        raise SetupError(f"There is no manifest in {', '.join(map(str, texts)) or source}.")
    return found


def _contents(path: Path) -> dict[Path, bytes]:
    try:
        files = (
            sorted(each for each in path.iterdir() if each.suffix in _SUFFIXES) if path.is_dir() else [path]
        )
        return {file: file.read_bytes() for file in files}
    except OSError as error:
        raise SetupError(
            f"{path.absolute()} cannot be read: {error.strerror}. "
            'For a file beside the scenario, write Path(__file__).with_name("name.yaml").'
        ) from None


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
    if storage_class := metadata["annotations"].pop(_OLD_CLASS_ANNOTATION, None):
        spec["storageClassName"] = storage_class
    if item["kind"] == "Service" and spec.get("clusterIP") != "None":
        _drop(spec, "clusterIP", "clusterIPs")
    if item["kind"] == "Job" and not spec.get("manualSelector"):
        _drop(spec, "selector")
        for holder in (metadata, spec.get("template", {}).get("metadata", {})):
            _drop(holder.get("labels", {}), "controller-uid", "batch.kubernetes.io/controller-uid")
    return {**item, "metadata": metadata}


def _drop(holder: Object, *keys: str) -> None:
    for key in keys:
        holder.pop(key, None)
