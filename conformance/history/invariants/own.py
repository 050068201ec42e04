"""Loads, checks and runs the user's own invariants, from the files that --invariants names."""

import inspect
import re
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from conformance.api.fields import Rule, rule_for
from conformance.api.kinds import Kind, Object
from conformance.base.errors import UsageError
from conformance.base.noting_map import NotingMap
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants.base import Invariant
from conformance.history.invariants.builtin import INVARIANTS
from conformance.history.redaction import object_in, rule_of


def read_invariants(files: Sequence[Path]) -> tuple[type[Invariant], ...]:
    found = tuple(each for file in files for each in _defined_in(file))
    names = [each.name for each in (*INVARIANTS, *found)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"There are two invariants named {twice[0]}. Rename yours.")
    return found


@cache
def _defined_in(file: Path) -> list[type[Invariant]]:
    if not file.is_file():
        raise UsageError(f"--invariants {file} is not a file. Name a Python file.")
    try:
        defined = runpy.run_path(str(file), run_name="conformance_invariants").values()
    except SyntaxError as error:
        raise UsageError(f"{error.filename or file}:{error.lineno or 1}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [each.lineno for each in frames if each.filename == str(file)]
        raise UsageError(f"{file}:{lines[-1] if lines else 1}: {type(error).__name__}: {error}") from None
    types = dict.fromkeys(each for each in defined if isinstance(each, type) and each is not Invariant)
    classes = [each for each in types if issubclass(each, Invariant)]
    # A base class of other invariants needs no name.
    found = [each for each in classes if hasattr(each, "name") or not each.__subclasses__()]
    if not found:
        raise UsageError(
            f"{file} has no subclass of conformance.Invariant. docs/writing-scenarios.md has an example."
        )
    for each in found:
        _check(file, each)
    return found


def _is_rule(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_rule(each) for key, each in value.items())
    return value is True


def _check(file: Path, invariant: type[Invariant]) -> None:
    """Refuse an invariant that is malformed, or that could never see anything and so would always hold."""
    place, name = f"{file}: {invariant.__name__}", getattr(invariant, "name", None)
    if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)):
        raise UsageError(f'{place} needs a name in lower case, as in name = "no-pod-on-spare-nodes".')
    reads: object = invariant.reads
    if not (isinstance(reads, tuple | list) and all(isinstance(each, Kind) for each in reads)):
        raise UsageError(f"{place} must list the kinds that it reads, as in reads = (kinds.POD,).")
    if invariant.keeps is not None and not _is_rule(invariant.keeps):
        raise UsageError(f'{place} must give the fields to keep as in keeps = {{"spec": {{"size": True}}}}.')
    has_on_change = invariant.on_change is not Invariant.on_change
    if not has_on_change and invariant.on_entry is Invariant.on_entry:
        raise UsageError(f"{place} has neither on_change nor on_entry, so it would see nothing. Write one.")
    if has_on_change and not reads:
        raise UsageError(f"{place} has on_change but reads no kind. Add one, as in reads = (kinds.POD,).")


class UsersInvariant:
    """Runs a user's invariant. If it has a bug or reads a redacted field, the result is an error."""

    judges_suite = False
    needs_every_kind = True

    def __init__(self, invariant: type[Invariant]) -> None:
        self.name, self.reads = invariant.name, tuple(invariant.reads)
        self.trouble = ""
        self._asserted: list[str] = []
        self._further: dict[str, Rule] | None = None
        """The extra fields that a redacted history has kept, by kind. It is None if nothing was redacted."""
        self._missed: list[str] = []
        with self._guard():
            self._invariant = invariant()

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        # The user's code gets a copy, since the other invariants keep parts of the object.
        item = deepcopy(item)
        if self._further is not None:
            item = _watched(item, rule_of(kind.name, item, self._further), self._missed)
        self._call("on_change", kind, change, item)

    def on_entry(self, entry: Entry) -> None:
        entry = deepcopy(entry)
        if entry["type"] == entries.HEADER:
            self._further = entry.get("further_fields")
        elif self._further is not None and (found := object_in(entry, self._further)):
            key, _, rule = found
            entry[key] = _watched(entry[key], rule, self._missed)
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

    def _call(self, method: str, *arguments: object) -> None:
        with self._guard():
            if not self.trouble and (result := getattr(self._invariant, method)(*arguments)) is not None:
                if inspect.iscoroutine(result):
                    result.close()
                self.trouble = (
                    f"Cannot judge, since {method} has returned something. "
                    "Append each violation to self.found instead."
                )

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
    """Wrap the maps in `value`, so that reading a redacted field adds its path to `missed`."""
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
    def __init__(self, stored: Object, rule: Mapping[str, Rule], missed: list[str], path: str) -> None:
        for key, each in stored.items():
            self[key] = _watched(each, rule_for(rule, key), missed, f"{path}{key}.")
        self._rule, self._missed, self._path = rule, missed, path

    def __bool__(self) -> bool:
        """Return True even for an empty map, since it may have had fields before they were redacted."""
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
