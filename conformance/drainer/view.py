"""Keeps the cluster's pods, nodes and attachments up to date from watches."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.watch import DELETED, Watch

Listener = Callable[[Object, bool], None]
"""A listener is called with an object, and with whether that object has been deleted."""

# Some conditions depend only on time, so `wait` checks them this often even without a watch event.
_TICK_S = 0.1


class View:
    def __init__(self, client: Client) -> None:
        self._changed = threading.Condition()
        self._items: dict[Kind, dict[str, Object]] = defaultdict(dict)
        self._listeners: dict[Kind, list[Listener]] = defaultdict(list)
        # A watch that has missed changes still delivers the current objects, so `on_gap` does nothing.
        self._watches = [
            Watch(client, kind, None, self._on_change, lambda kind, reason: None)
            for kind in (kinds.POD, kinds.NODE, kinds.ATTACHMENT)
        ]

    def close(self) -> None:
        for watch in self._watches:
            watch.stop()

    def all(self, kind: Kind) -> list[Object]:
        with self._changed:
            return list(self._items[kind].values())

    def current(self, kind: Kind, item: Object) -> Object | None:
        return self._items[kind].get(objects.uid(item))

    def listen(self, kind: Kind, listener: Listener, then: Callable[[], None] = lambda: None) -> None:
        """Call `listener` with each present object, call `then`, and call `listener` with each change."""
        with self._changed:
            for item in self.all(kind):
                listener(item, False)
            then()
            self._listeners[kind].append(listener)

    def wait(self, holds: Callable[[], object], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        with self._changed:
            while not holds():
                if time.monotonic() >= deadline:
                    return False
                self._changed.wait(_TICK_S)
        return True

    def _on_change(self, kind: Kind, change: str, item: Object) -> None:
        with self._changed:
            if change == DELETED:
                self._items[kind].pop(objects.uid(item), None)
            else:
                self._items[kind][objects.uid(item)] = item
            for listener in self._listeners[kind]:
                listener(item, change == DELETED)
            self._changed.notify_all()
