"""The documents of a file that an operator already has, out of the lists and ConfigMaps that they come in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from conformance.api.kinds import Object
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.yaml_files import read_documents

T = TypeVar("T", dict[str, Any], list[Any])


def documents_in(file: Path, option: str) -> list[Object]:
    try:
        content = file.read_bytes()
    except OSError as error:
        near = did_you_mean(str(file), map(str, file.parent.glob("*.y*ml")))
        raise UsageError(f"{option} {file} cannot be read: {error.strerror}.{near}") from None
    return list(embedded(file, content))


def embedded(file: Path, content: bytes) -> Iterator[Object]:
    """`file` is for messages."""
    for document in read_documents(file, content):
        yield from _unwrapped(file, document)


def part(parent: Object, key: str, of: type[T], file: Path) -> T:
    """A map or a list, which may be missing."""
    value = parent.get(key) or of()
    if not isinstance(value, of):
        raise UsageError(f"{file}: {key} must be a {'map' if of is dict else 'list'}. Check the indentation.")
    return value


def maps_in(parent: Object, key: str, file: Path) -> list[Object]:
    items = part(parent, key, list, file)
    if not all(isinstance(each, dict) for each in items):
        raise UsageError(f"{file}: Each entry of {key} must be a map, as in `- name: ...`.")
    return items


def _unwrapped(file: Path, document: object) -> Iterator[Object]:
    if not isinstance(document, dict):
        return
    kind = str(document.get("kind"))
    if kind.endswith("List"):
        for item in part(document, "items", list, file):
            yield from _unwrapped(file, item)
    elif kind == "ConfigMap":
        for key, text in part(document, "data", dict, file).items():
            if isinstance(text, str) and "kind" in text and "apiVersion" in text:
                yield from embedded(Path(f"{file}, data {key}"), text.encode())
    else:
        yield document
