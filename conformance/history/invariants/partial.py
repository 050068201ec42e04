"""Telling when a user's invariant asks a stored object for a field that was withheld from it."""

from collections.abc import Iterator, Mapping
from typing import Any

from conformance.api.fields import Rule, rule_for
from conformance.base.noting_map import NotingMap


def watched(value: Any, rule: Rule, missed: list[str], path: str = "") -> Any:
    """Return the value with maps that add to `missed` the path of each withheld field that is asked for."""
    if isinstance(value, list):
        return [watched(each, rule, missed, path) for each in value]
    if isinstance(value, dict) and isinstance(rule, Mapping):
        return _PartialMap(value, rule, missed, path)
    return value


class _PartialMap(NotingMap):
    def __init__(
        self, content: dict[str, Any], rule: Mapping[str, Rule], missed: list[str], path: str
    ) -> None:
        super().__init__(
            {
                key: watched(each, rule_for(rule, key), missed, f"{path}{key}.")
                for key, each in content.items()
            }
        )
        self._rule, self._missed, self._path = rule, missed, path

    def __bool__(self) -> bool:
        """It may be empty only because all of it was withheld."""
        return True

    def __iter__(self) -> Iterator[str]:
        self._note_all()
        return super().__iter__()

    def keys(self) -> Any:
        self._note_all()
        return super().keys()

    def values(self) -> Any:
        self._note_all()
        return super().values()

    def items(self) -> Any:
        self._note_all()
        return super().items()

    def __len__(self) -> int:
        self._note_all()
        return super().__len__()

    def __eq__(self, other: object) -> bool:
        self._note_all()
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        self._note_all()
        return super().__repr__()

    def _note(self, key: str) -> None:
        if rule_for(self._rule, key) in (False, None):
            self._missed.append(f"{self._path}{key}")

    def _note_all(self) -> None:
        for key in ("*", *self._rule) if "*" in self._rule else ("*",):
            self._note(key)
