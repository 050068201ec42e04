"""Runs a user's invariant so that a mistake in it is an error, and never a pass."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

from conformance.api.fields import Rule, widened
from conformance.api.kinds import Kind, Object
from conformance.history import format as entries
from conformance.history.fields import object_in, rule_of
from conformance.history.format import Entry
from conformance.history.invariants.base import Invariant
from conformance.history.invariants.partial import watched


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
            "on_change", kind, change, self._watched(deepcopy(item), kind.name, rule_of(kind.name, item))
        )

    def on_entry(self, entry: Entry) -> None:
        entry = deepcopy(entry)
        if entry["type"] == entries.HEADER:
            self._further = entry.get("further_fields")
        elif found := object_in(entry):
            key, kind, rule = found
            entry[key] = self._watched(entry[key], kind, rule)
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

    def _watched(self, item: Object, kind: str, rule: Rule) -> object:
        if self._further is None:
            return item
        return watched(item, widened(rule, self._further.get(kind)), self._missed)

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
