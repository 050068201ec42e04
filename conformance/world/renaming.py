"""Rewrites manifests to use a world's names wherever they refer to something outside their namespace."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.api.kinds import Kind, Object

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


@dataclass
class Names:
    """Each field maps the names in the manifests to the names in the world."""

    namespaces: dict[str, str] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)
    drivers: dict[str, str] = field(default_factory=dict)
    volumes: dict[str, str] = field(default_factory=dict)
    priorities: dict[str, str] = field(default_factory=dict)

    def renamed(self, value: Any, key: str = "") -> Any:
        if key == "namespaceSelector" and isinstance(value, dict):
            return self._selector(value)
        if isinstance(value, list):
            return [self.renamed(each, key) for each in value]
        if isinstance(value, dict) and key not in _FREE_FORM:
            return {inner: self.renamed(each, inner) for inner, each in value.items()}
        by_field = {
            "namespace": self.namespaces,
            "namespaces": self.namespaces,
            "storageClassName": self.classes,
            "driver": self.drivers,
            "volumeName": self.volumes,
            "priorityClassName": self.priorities,
        }
        return by_field.get(key, {}).get(value, value) if isinstance(value, str) else value

    def _selector(self, selector: Object) -> Object:
        labels = {
            key: self.renamed(value, "namespace") if key == NAME_LABEL else value
            for key, value in (selector.get("matchLabels") or {}).items()
        }
        expressions = [
            {**each, "values": self.renamed(each.get("values"), "namespace")}
            if each.get("key") == NAME_LABEL
            else each
            for each in selector.get("matchExpressions") or []
        ]
        return {**selector, "matchLabels": labels, "matchExpressions": expressions}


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
