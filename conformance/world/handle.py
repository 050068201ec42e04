"""A scenario's handle for one API object: its past states, waits for new ones, and common changes."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import cache
from itertools import groupby
from typing import ClassVar

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import Details, PodSign, SetupError, failure
from conformance.base.noting_map import NotingMap
from conformance.base.text import count_of
from conformance.history import narrative
from conformance.history.recorder import Snapshot
from conformance.world.context import Context, truth_of
from conformance.world.creation import check_kept

_MOST_DETAILS = 5
_LONGEST_VALUE = 120


class Handle:
    """Refers to one API object. Its waits see every version of it since the scenario's last action.

    Each version is called a state. A wait never sees states older than the one that ended the previous wait.
    """

    kind: ClassVar[Kind]

    def __init__(self, context: Context, name: str) -> None:
        self.key = name = context.scope.key(name)
        """The name, or namespace/name in a second namespace, for `world.client` and `world.history`."""
        namespace, _, self.name = name.rpartition("/")
        self.namespace = (namespace or context.scope.namespace) if self.kind.namespaced else None
        self._context = context
        self._path = self.kind.path(context.scope.namespace, name)
        context.recorder.include(self.kind)
        self._trail = context.recorder.follow(self.kind, name)
        self._first = self._cursor = 0
        """Indexes into `_trail`. Versions before `_first` belong to an earlier object of this name."""
        context.scope.before_action.append(self._skip_to_present)

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and self._path == other._path

    def __hash__(self) -> int:
        return hash(self._path)

    @property
    def latest(self) -> Object:
        """The last recorded version of the object. Do not modify it."""
        if not self._trail:
            raise SetupError(f"There has never been a {self._title}.")
        return self._trail[-1].object

    def past(self) -> list[Object]:
        """Return every version of the object up to this moment, oldest first."""
        self._context.catch_up(self.kind)
        return [snapshot.object for snapshot in self._trail[self._first :]]

    def wait_until(self, expected: str, holds: Callable[[Object], bool]) -> Object:
        """Wait until `holds` is true of the object. `expected` is failure text like "to be labelled".

        A failure shows the fields that `holds` read, as in `The condition read: status.phase is "Pending"`.
        """

        def read() -> str:
            return _fields_read(holds, self.latest) if self._trail else ""

        return self._wait(expected, lambda state: truth_of(holds(state), expected), preface=read).object

    def wait_gone(self) -> None:
        self._context.wait(f"{self._title} to be gone", self._has_gone, self._seen, self._details)

    def wait_event(self, reason: str, times: int = 1) -> None:
        with self._context.unless_disturbed():
            self._context.wait(
                f"{self._title} to have {count_of(times, f'{reason} event')}",
                lambda: self._count_events(reason) >= times,
                lambda: f"it had {self._count_events(reason)}",
                self._details,
            )

    def expect_no_event(self, reason: str) -> None:
        """Expect no Event with this reason so far. First wait until the controller has had its chance."""
        self._context.catch_up(kinds.EVENT)
        count = self._count_events(reason)
        self._expect(not count, f"{self._title} to have no {reason} event", f"it had {count}")

    def expect_never(self, unwanted: str, holds: Callable[[Object], bool], for_s: float = 0) -> None:
        """Expect that `holds` was false for every version so far. `unwanted` reads like "to be bound".

        First call a barrier, such as `world.wait_for_sentinel`, which shows that the controller has had its
        chance to act. Only where there is none, as for a timer, watch for `for_s` more seconds.
        """
        with self._context.unless_disturbed():
            self._expect_never(unwanted, holds, for_s)

    def _expect_never(self, unwanted: str, holds: Callable[[Object], object], for_s: float = 0) -> None:
        """Check like `expect_never`, but fail even after --disturb has injected a fault."""

        def find() -> Object | None:
            return next((each.object for each in self._trail[self._first :] if holds(each.object)), None)

        expected = f"{self._title} never {unwanted}"
        with self._context.expectation(expected):
            self._context.observe(self.kind, for_s, find)
            if state := find():
                seen = f"it was {narrative.state_of(self.kind.name, state)}"
                is_own = getattr(holds, "__module__", "").partition(".")[0] != "conformance"
                facts = _fields_read(holds, state) if is_own else ""
                raise failure(expected, seen, self._details(facts, self._sign_in(state)))

    def patch(self, changes: Mapping[str, object]) -> None:
        """Apply a JSON merge patch. Its `status` goes to that subresource."""
        stored = self._context.scope.redaction.item(self.kind.name, dict(changes))
        told = stored if stored == changes else f"changes to {', '.join(changes)}"
        written = self._patch(f"patch {self._title} with {told}", dict(changes))
        check_kept(self._context, dict(changes), written)

    def delete(self, force: bool = False) -> None:
        """Ask for deletion; `force` allows no grace period. Finalizers still apply."""
        with self._context.action(f"{'force-delete' if force else 'delete'} {self._title}"):
            self._context.client.delete(self.kind, self.key, force=force)

    def remove_finalizers(self) -> None:
        self._patch(f"remove the finalizers of {self._title}", {"metadata": {"finalizers": None}})

    @property
    def _title(self) -> str:
        return f"{narrative.noun(self.kind.name)} {self.key}"

    def _patch(self, action: str, changes: Object, subresource: str = "") -> Object:
        with self._context.action(action):
            written = self._context.client.patch(self.kind, self.key, changes, subresource)
            if written is None:
                raise SetupError(f"Cannot {action}: it is gone.")
            self._skip_to(written)
        return written

    def _skip_to_present(self) -> None:
        self._cursor = max(len(self._trail) - 1, self._first)

    def _has_gone(self) -> bool:
        """Return whether the object was deleted, even if another of the same name has replaced it."""
        return any(each.gone for _, each in self._ahead())

    def _skip_to(self, written: Object) -> None:
        """Make later waits start from this write, not from the state that it replaced."""
        self._context.client.wait_recorded(self.kind, written)
        since = (i for i, each in self._ahead() if objects.version(each.object) >= objects.version(written))
        self._cursor = next(since, self._cursor)

    def _ahead(self) -> Iterator[tuple[int, Snapshot]]:
        return enumerate(self._trail[self._cursor :], self._cursor)

    def _wait(
        self,
        expected: str,
        holds: Callable[[Object], object],
        hopeless: Callable[[], object] = bool,
        preface: Callable[[], str] = str,
    ) -> Snapshot:
        def find() -> tuple[int, Snapshot] | None:
            matching = ((i, each) for i, each in self._ahead() if not each.gone and holds(each.object))
            return next(matching, None)

        def details() -> Details:
            return self._details(preface(), self._sign_in(self._trail[-1].object) if self._trail else None)

        self._cursor, snapshot = self._context.wait(
            f"{self._title} {expected}", find, self._seen, details, hopeless
        )
        return snapshot

    def _wait_set(
        self,
        expected: str,
        read: Callable[[Object], object],
        to: object,
        hopeless: Callable[[], object] = bool,
    ) -> str:
        """Wait until the field that `read` returns is set, `to` this name if one is given, and return it."""
        found = self._wait(
            expected, lambda state: read(state) if to is None else read(state) == str(to), hopeless
        )
        return str(read(found.object))

    def _expect(
        self, holds: object, expected: str, seen: str, *, excusable: bool = True, sign: PodSign | None = None
    ) -> None:
        """Fail with this object's details if `holds` is false. If `excusable`, --disturb may excuse it."""
        excuse = self._context.unless_disturbed() if excusable else nullcontext()
        with excuse, self._context.expectation(expected):
            if not holds:
                raise failure(expected, seen, self._details(sign=sign))

    def _expect_values(
        self, what: str, taken: Iterable[str | None], wanted: list[str | None], sign: PodSign | None = None
    ) -> None:
        """Expect that a field has had exactly the `wanted` values in turn, after starting out empty.

        `sign` (the pod state that an exported script looks for) is used only if the field had one value.
        """

        def spelled(values: list[str | None]) -> str:
            return ", then ".join(value or "cleared" for value in values) or "never set"

        expected = f"the {what} of {self._title} to have been {spelled(wanted)}"
        values = [value for value, _ in groupby([None, *taken])][1:]
        self._expect(
            values == wanted, expected, f"it was {spelled(values)}", sign=sign if len(values) == 1 else None
        )

    def _state(self, snapshot: Snapshot) -> str:
        return narrative.state_of(self.kind.name, snapshot.object, snapshot.gone)

    def _seen(self) -> str:
        return f"it was {self._state(self._trail[-1])}" if self._trail else "it did not exist"

    def _events(self) -> list[Object]:
        uids = {objects.uid(snapshot.object) for snapshot in self._trail[self._first :]}
        return [e for e in self._context.recorder.all(kinds.EVENT) if e["involvedObject"].get("uid") in uids]

    def _count_events(self, reason: str) -> int:
        events = (event for event in self._events() if event.get("reason") == reason)
        return sum((event.get("series") or event).get("count") or 1 for event in events)

    def _sign_in(self, state: Object) -> PodSign | None:
        """Return the pod state by which an exported script can detect this failure. Only `Pod` has one."""
        return None

    def _details(self, facts: str = "", sign: PodSign | None = None) -> Details:
        runs = groupby(list(self._trail), self._state)
        changes = [f"  {next(run).t:7.3f}s  {state}" for state, run in runs]
        events = [f"  {narrative.event_line(event)}" for event in self._events()]
        lines = [f"Last changes of {self._title}:", *changes[-_MOST_DETAILS:]]
        if events:
            lines += ["Its last events:", *events[-_MOST_DETAILS:]]
        return Details(facts, "\n".join(lines), self.name if sign else "", sign)


@cache
def plain_handle_class(kind: Kind) -> type[Handle]:
    """Return a class of handle for a kind that has no methods of its own."""
    return type(kind.name, (Handle,), {"kind": kind})


class Namespace(Handle):
    kind = kinds.NAMESPACE


def key_in(namespace: Namespace | None, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


class _Noting(NotingMap):
    """A copy of a map that notes in `read` each field that is asked for, by its path."""

    def __init__(self, content: Object, path: str, read: dict[str, str]) -> None:
        super().__init__({key: _noting(value, f"{path}.{key}", read) for key, value in content.items()})
        self._content, self._path, self._read = content, path, read

    def _note(self, key: str) -> None:
        text = f"is {json.dumps(self._content[key])}" if key in self._content else "is absent"
        self._read[f"{self._path}.{key}"] = (
            text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
        )


def _noting(value: object, path: str, read: dict[str, str]) -> object:
    if isinstance(value, list):
        return [_noting(each, f"{path}[{number}]", read) for number, each in enumerate(value)]
    return _Noting(value, path, read) if isinstance(value, dict) else value


def _fields_read(holds: Callable[[Object], object], item: Object) -> str:
    """Return a sentence that lists the innermost fields of `item` that `holds` reads, or ""."""
    read: dict[str, str] = {}
    # This only explains a failure, and must not replace it with another.
    with suppress(Exception):
        holds(_Noting(item, "", read))
    innermost = [path for path in read if not any(each.startswith((f"{path}.", f"{path}[")) for each in read)]
    told = [f"{path.removeprefix('.')} {read[path]}" for path in innermost]
    return f"The condition read: {'; '.join(told)}.\n" if told else ""
