"""Reads the user's configuration files, which may also come in Lists and ConfigMaps."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from conformance.api.kinds import Object
from conformance.base.errors import UsageError
from conformance.base.text_files import read_bytes
from conformance.workloads.documents import objects_in

_MOST_MIB = 64
T = TypeVar("T", dict[str, Any], list[Any])


def documents_in(file: Path, option: str) -> list[Object]:
    return list(embedded(file, read_bytes(file, _MOST_MIB, f"Check {option}.")))


def embedded(file: Path, content: bytes) -> Iterator[Object]:
    """Yield the objects in `content`, and those in a ConfigMap's data. `file` is only named in errors."""
    for item in objects_in(file, content, keep_nulls=True):
        if isinstance(item, dict) and item.get("kind") == "ConfigMap":
            for key, text in part(item, "data", dict, file).items():
                if isinstance(text, str) and "kind" in text and "apiVersion" in text:
                    yield from embedded(Path(f"{file}, data {key}"), text.encode())
        elif isinstance(item, dict):
            yield item


def part(parent: Object, key: str, of: type[T], file: Path) -> T:
    """Return the map or list under this key, or an empty one if the key is missing."""
    value = parent.get(key) or of()
    if not isinstance(value, of):
        raise UsageError(f"{file}: {key} must be a {'map' if of is dict else 'list'}. Check the indentation.")
    return value


def maps_in(parent: Object, key: str, file: Path) -> list[Object]:
    items = part(parent, key, list, file)
    if not all(isinstance(each, dict) for each in items):
        raise UsageError(f"{file}: Each entry of {key} must be a map, as in `- name: ...`.")
    return items
