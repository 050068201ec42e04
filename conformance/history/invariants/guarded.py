"""Runs a user's invariant so that a mistake in it, or reading a withheld field, is an error and no pass."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from conformance.api.kinds import Kind, Object
from conformance.base.noting_map import NotingMap
from conformance.history import format as entries
from conformance.history.fields import Rule, object_in, rule_for, rule_of, widened
from conformance.history.format import Entry
from conformance.history.invariants.base import Invariant


class UsersInvariant:
    judges_suite = False

    def __init__(self, invariant: type[Invariant]) -> None:
        self.name, self.reads = invariant.name, tuple(invariant.reads)
        self.trouble = ""
        self._asserted: list[str] = []
        self._further: dict[str, Rule] | None = None
        """The further fields that a stored history has kept. It is None if the objects are whole."""
        self._missed: list[str] = []
        with self._guard():
            self._invariant = invariant()

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        # The user's code gets a copy, since the other invariants keep parts of the object.
        self._call(
            "on_change",
            kind,
            change,
            self._noting_withheld(deepcopy(item), kind.name, rule_of(kind.name, item)),
        )

    def on_entry(self, entry: Entry) -> None:
        entry = deepcopy(entry)
        if entry["type"] == entries.HEADER:
            self._further = entry.get("further_fields")
        elif found := object_in(entry):
            key, kind, rule = found
            entry[key] = self._noting_withheld(entry[key], kind, rule)
        self._call("on_entry", entry)

    def violations(self) -> list[str]:
        with self._guard():
            if not self.trouble:
                found = self._invariant.violations() or ()
                self._asserted += [found] if isinstance(found, str) else map(str, found)
        if self._missed:
            self.trouble = (
                f"Cannot judge, since it reads {self._missed[0]}, which the stored history lacks. "
                "Name that field in the invariant's `keeps`, and run the case again."
            )
        return self._asserted

    def _noting_withheld(self, item: Object, kind: str, rule: Rule) -> object:
        if self._further is None:
            return item
        return _watched(item, widened(rule, self._further.get(kind)), self._missed)

    def _call(self, method: str, *arguments: object) -> None:
        with self._guard():
            if not self.trouble and (result := getattr(self._invariant, method)(*arguments)) is not None:
                if inspect.iscoroutine(result):
                    result.close()
                self.trouble = f"Cannot judge, since {method} has returned something. Append to self.found."

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{frame.filename}:{frame.lineno}"
            if isinstance(error, AssertionError) and hasattr(self, "_invariant"):
                self._asserted.append(str(error) or f"The assertion at {place} does not hold.")
            else:
                self.trouble = f"Cannot judge, since {place} has raised {type(error).__name__}: {error}"


def _watched(value: Any, rule: Rule, missed: list[str], path: str = "") -> Any:
    """Return the value with maps that add to `missed` the path of each withheld field that is asked for."""
    if isinstance(value, list):
        return [_watched(each, rule, missed, path) for each in value]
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
                key: _watched(each, rule_for(rule, key), missed, f"{path}{key}.")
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
