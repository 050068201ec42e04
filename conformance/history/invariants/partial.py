"""Notices when a user's invariant asks a stored object for a field that was withheld from it."""

from collections.abc import Callable, Mapping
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


def _reading_all(method: Callable[..., Any]) -> Any:
    """Wrap a method of dict whose result depends on every key."""

    def wrapper(self: "_PartialMap", *arguments: object) -> Any:
        self.note_all()
        return method(self, *arguments)

    return wrapper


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
        """Return True, since the map may be empty only because all its fields were withheld."""
        return True

    __iter__, __len__, __repr__ = map(_reading_all, (dict.__iter__, dict.__len__, dict.__repr__))
    __eq__, __ne__ = map(_reading_all, (dict.__eq__, dict.__ne__))
    keys, values, items = map(_reading_all, (dict.keys, dict.values, dict.items))

    def note_all(self) -> None:
        for key in ("*", *self._rule) if "*" in self._rule else ("*",):
            self._note(key)

    def _note(self, key: str) -> None:
        if rule_for(self._rule, key) in (False, None):
            self._missed.append(f"{self._path}{key}")
