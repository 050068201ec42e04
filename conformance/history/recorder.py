"""Watches the cluster during a case, writes each change to a history file, and wakes the waiting threads.

The file has unredacted objects, and is deleted when the case ends. redaction.py makes the copy that is kept.
"""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.watch import DELETED, Watch
from conformance.base.errors import SetupError
from conformance.history import format as entries

T = TypeVar("T")

_OVERSLEPT_S = 1
_NOT_REPLAYED = re.compile(r"/(secrets|leases|events)(/|$)")
_NAMING = ("name", "namespace", "uid", "resourceVersion")


@dataclass(frozen=True)
class Snapshot:
    """An object as it was after one watch event."""

    t: float
    object: Object
    gone: bool = False


class Recorder:
    def __init__(
        self,
        client: Client,
        namespace: str,
        path: Path,
        scenario: str,
        is_own: Callable[[Kind, Object], bool] | None = None,
    ) -> None:
        """On a shared cluster, `is_own` selects which objects outside `namespace` are recorded."""
        self._is_own = is_own
        self.path = path
        self._client = client
        self._namespace = namespace
        self.namespaces = {namespace}
        """The case's namespaces. Add a namespace before it has objects. An existing cluster allows one."""
        self._file = path.open("wb")
        self._started = time.monotonic()
        self._changed = threading.Condition()
        self._latest: dict[Kind, dict[str, Object]] = defaultdict(dict)
        self._seen_up_to: dict[Kind, int] = {}
        self._last_write_at = 0.0
        self.last_write = 0
        """The resource version of the newest change to any object other than an Event."""
        # Earlier versions stay in memory only for objects passed to `follow`. The rest are on disk.
        self._trails: dict[tuple[Kind, str], list[Snapshot]] = {}
        self._subscribers: dict[Kind, list[Callable[[Object], None]]] = defaultdict(list)
        self._watches: dict[Kind, Watch] = {}
        self.is_damaged = False
        """True if a write to the file has failed. The file must not be read then."""
        self.abort_reason: str | None = None
        """The first problem that has made further waiting pointless."""
        self.record(entries.HEADER, schema=entries.SCHEMA, scenario=scenario, one_clock=is_own is None)

    def start(self, with_events: bool = True) -> None:
        for kind in entries.ALWAYS_RECORDED:
            self.include(kind)
        if not self._is_own:
            self.include(kinds.CSI_NODE)
        if with_events:
            self.include(kinds.EVENT)

    def include(self, kind: Kind) -> None:
        """Record this kind from now on. A kind that a release may lack is recorded only on demand."""
        if kind not in self._seen_up_to:
            self._seen_up_to[kind] = 0
            self._watches[kind] = Watch(self._client, kind, self._scope(kind), self._on_change, self._on_gap)
            # The invariants read a claim's devices from their slices. A shared cluster's slices are not ours.
            if kind == kinds.DEVICE_CLAIM and not self._is_own:
                self.include(kinds.DEVICE_SLICE)

    @property
    def recorded_kinds(self) -> list[Kind]:
        return list(self._seen_up_to)

    def so_far(self) -> Iterator[entries.Entry]:
        """Yield the history up to now. Recording pauses until the caller has read it to its end."""
        with self._changed:
            self._file.flush()
            yield from entries.read_history(self.path)

    def finish(self, timeout_s: float, unreadable: str | None = None, catches_up: bool = True) -> None:
        """Record the remaining changes, and stop. If the API server cannot be read, `unreadable` says why.

        The watch on pods stops first, so that every change before a recorded binding is recorded too.
        """
        for kind in list(self._watches):
            if catches_up and not unreadable:
                try:
                    self.catch_up(kind, timeout_s)
                except SetupError as error:
                    unreadable = str(error)
            self._watches.pop(kind).stop()
            if unreadable:
                self._on_gap(kind, f"its end could not be read: {unreadable}")
        with self._changed:
            self.record(entries.END, kinds=[kind.name for kind in self.recorded_kinds])
            self.close()

    def close(self) -> None:
        while self._watches:
            self._watches.popitem()[1].stop()
        with self._changed, self._writing():
            self._file.close()

    def record(self, entry_type: str, **fields: object) -> None:
        entry = {"type": entry_type, "t": self.now(), **fields}
        with self._changed:
            if not self._file.closed:
                with self._writing():
                    self._file.write(entries.as_line(entry))
            self._changed.notify_all()

    def action(self, actor: str, text: str) -> None:
        self.record(entries.ACTION, actor=actor, text=text)

    def on_write(self, method: str, path: str, body: Object | None) -> Callable[[Object], None]:
        after = self.last_write

        def answered(answer: Object) -> None:
            if not _NOT_REPLAYED.search(path):
                metadata = answer.get("metadata", {})
                named = {key: metadata[key] for key in _NAMING if key in metadata}
                brief = {key: answer.get(key) for key in ("apiVersion", "kind")} | {"metadata": named}
                self.record(entries.WRITE, method=method, path=path, body=body, after=after, answer=brief)

        return answered

    def abort(self, text: str) -> None:
        with self._changed:
            self.abort_reason = self.abort_reason or text
            self._changed.notify_all()

    def wake(self) -> None:
        """Make every wait check its condition again, after a change that is not in the record."""
        with self._changed:
            self._changed.notify_all()

    def raise_if_aborted(self) -> None:
        if self.abort_reason:
            raise SetupError(self.abort_reason)

    def subscribe(
        self, kind: Kind, callback: Callable[[Object], None], *, with_present: bool = False
    ) -> None:
        """Call `callback` on each change or deletion. It runs under a lock, and so must not block."""
        with self._changed:
            for item in self.all(kind) if with_present else ():
                callback(item)
            self._subscribers[kind].append(callback)

    def key(self, item: Object, name: str | None = None) -> str:
        """Return the key for `follow` and `latest`: the name, or namespace/name in an added namespace.

        With `name`, return the key of the object of that name in the item's namespace, such as a pod's claim.
        """
        namespace, name = objects.namespace(item), name or objects.name(item)
        is_further = namespace != self._namespace and namespace in self.namespaces
        return f"{namespace}/{name}" if is_further else name

    def follow(self, kind: Kind, name: str) -> list[Snapshot]:
        """Return a list that grows with every change to the object of this name."""
        with self._changed:
            current = self._latest[kind].get(name)
            return self._trails.setdefault((kind, name), [Snapshot(self.now(), current)] if current else [])

    def latest(self, kind: Kind, name: str) -> Object | None:
        return self._latest[kind].get(name)

    def all(self, kind: Kind) -> list[Object]:
        with self._changed:
            return list(self._latest[kind].values())

    def paused(self) -> AbstractContextManager[object]:
        """Return a block in which no change is recorded, and no subscriber runs."""
        return self._changed

    def wait(self, find: Callable[[], T | None], timeout_s: float) -> T | None:
        """Call `find` after each entry, and return its result once it is true, or on an abort or timeout."""
        with self._changed:
            self._changed.wait_for(lambda: find() or self.abort_reason, timeout_s)
            return find()

    def wait_quiet(self, quiet_s: float, timeout_s: float, unless: Callable[[], bool]) -> bool:
        """Wait until no object other than an Event has changed for `quiet_s`. Return False if cut short."""
        began = self.now()
        with self._changed:
            while not unless() and not self.abort_reason:
                quiet_at = max(began, self._last_write_at) + quiet_s
                if self.now() >= min(quiet_at, began + timeout_s):
                    return self.now() >= quiet_at
                self._changed.wait(quiet_at - self.now())
                if self.now() > quiet_at + _OVERSLEPT_S:
                    # This process was paused, and with it the fakes and relays, so the quiet proves nothing.
                    self._last_write_at = self.now()
        return False

    def wait_recorded(self, kind: Kind, item: Object, timeout_s: float) -> None:
        """Wait until the watch has shown this version of the object, which a request has just returned."""
        if not self.wait(lambda: self._seen_up_to[kind] >= objects.version(item), timeout_s):
            self.raise_if_aborted()
            raise SetupError(f"The watch did not show {kind.name} {objects.name(item)} in {timeout_s:g} s.")

    def catch_up(self, kind: Kind, timeout_s: float) -> None:
        """Wait until the record of this kind is at least as new as the cluster is now."""
        listed: dict[str, int] = {}
        for page in self._client.pages(kind.path(self._scope(kind))):
            listed |= {objects.uid(item): objects.version(item) for item in page["items"]}
            listed_at = objects.version(page)
        newest = max(listed.values(), default=0)

        def caught_up() -> bool:
            return self._seen_up_to[kind] >= newest and all(
                objects.uid(item) in listed or objects.version(item) > listed_at
                for item in self._latest[kind].values()
            )

        with self._changed:
            if not self._changed.wait_for(caught_up, timeout_s):
                raise SetupError(f"The watch on {kind.plural} is more than {timeout_s:g} s behind.")

    def now(self) -> float:
        return round(time.monotonic() - self._started, 3)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.is_damaged = True
            self.abort(f"The history could not be written: {error.strerror}.")

    def _scope(self, kind: Kind) -> str | None:
        """Return the namespace to watch on an existing cluster. None means all, in one ordered watch."""
        return self._namespace if self._is_own and _is_in_world_namespace(kind) else None

    def _is_recorded(self, kind: Kind, item: Object) -> bool:
        if _is_in_world_namespace(kind):
            return objects.namespace(item) in self.namespaces
        return not self._is_own or self._is_own(kind, item)

    def _on_change(self, kind: Kind, change: str, item: Object) -> None:
        name = self.key(item)
        if kind == kinds.SECRET:
            item.pop("data", None)
            # kubectl keeps a copy of the data in an annotation.
            item["metadata"].pop("annotations", None)
        with self._changed:
            self._seen_up_to[kind] = max(self._seen_up_to[kind], objects.version(item))
            if not self._is_recorded(kind, item):
                self._changed.notify_all()
                return
            if kind != kinds.EVENT:
                self._last_write_at = self.now()
                self.last_write = max(self.last_write, objects.version(item))
            if change == DELETED:
                self._latest[kind].pop(name, None)
            else:
                self._latest[kind][name] = item
            if (trail := self._trails.get((kind, name))) is not None:
                trail.append(Snapshot(self.now(), item, gone=change == DELETED))
            for callback in self._subscribers[kind]:
                callback(item)
            self.record(entries.CHANGE, kind=kind.name, change=change, object=item)

    def _on_gap(self, kind: Kind, reason: str) -> None:
        self.abort(f"The record of {kind.plural} has a gap: {reason}")
        self.record(entries.GAP, kind=kind.name, reason=reason)


def _is_in_world_namespace(kind: Kind) -> bool:
    """Return whether the kind lives in the case's namespaces. A CSIStorageCapacity may live elsewhere."""
    return kind.namespaced and kind != kinds.CAPACITY
