"""Reading ordinary manifests, as kubectl takes and prints them."""

from collections.abc import Iterator
from pathlib import Path

from conformance.api.kinds import Object
from conformance.base.errors import SetupError, UsageError
from conformance.base.yaml_files import read_documents

_SUFFIXES = (".yaml", ".yml", ".json")
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
# What the cluster that an object was exported from has noted of its own doings.
_NOTES = ("kubectl.kubernetes.io/last-applied", "pv.kubernetes.io/", "deployment.kubernetes.io/")
_OLD_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_CLAIM_NOTES = ("/storage-provisioner", "/selected-node")


def read_manifests(source: Path | str) -> list[Object]:
    """From a file, the files of a folder, or text, which has several lines or is JSON."""
    if isinstance(source, str) and ("\n" in source or source.startswith("{")):
        texts = {Path("<text>"): source.encode()}
    else:
        texts = _contents(Path(source))
    try:
        found = [
            _as_written(item)
            for path, content in texts.items()
            for number, document in enumerate(read_documents(path, content), 1)
            for item in _items(_as_json(document), f"Document {number} of {path}")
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


def _as_json(value: object) -> object:
    """As kubectl sends it, with text for keys. A null says nothing, and templates leave many."""
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items() if each is not None}
    return list(map(_as_json, value)) if isinstance(value, list) else value


def _items(document: object, place: str) -> Iterator[Object]:
    if not isinstance(document, dict):
        raise SetupError(f"{place} is not a manifest: it has no apiVersion and kind.")
    if str(document.get("kind")).endswith("List") and isinstance(document.get("items"), list):
        for number, item in enumerate(document["items"], 1):
            yield from _items(item, f"{place}, item {number},")
        return
    metadata = document["metadata"] if isinstance(document.get("metadata"), dict) else {}
    needed = {
        "apiVersion": document.get("apiVersion"),
        "kind": document.get("kind"),
        "metadata.name": metadata.get("name") or metadata.get("generateName"),
    }
    if lacking := [field for field, value in needed.items() if not (value and isinstance(value, str))]:
        raise SetupError(f"{place} has no {lacking[0]}. Render templates and kustomizations first.")
    parts = {**document, **metadata}
    for field in ("spec", "status", "labels", "annotations"):
        if not isinstance(parts.get(field, {}), dict):
            raise SetupError(f"{place} has a list or a text under {field}. Write keys with their values.")
    yield document


def _as_written(item: Object) -> Object:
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
