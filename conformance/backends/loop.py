"""The work loop of a fake: names are queued, now or after a delay, and handled one at a time."""

import threading
import time
from collections.abc import Callable

from conformance.api.client import is_outage
from conformance.history.recorder import Recorder

Task = tuple[Callable[[str], None], str]

_RECONNECT_S = 0.2


class Loop:
    def __init__(self, name: str, recorder: Recorder) -> None:
        self._name = name
        self._recorder = recorder
        self._due: dict[Task, float] = {}
        self._queued = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def queue(self, handle: Callable[[str], None], name: str, delay_s: float = 0) -> None:
        due = time.monotonic() + delay_s
        with self._queued:
            self._due[handle, name] = min(due, self._due.get((handle, name), due))
            self._queued.notify()

    def stop(self) -> None:
        with self._queued:
            self._stopping = True
            self._queued.notify()
        self._thread.join()

    def _next(self) -> Task | None:
        with self._queued:
            while not self._stopping:
                task = min(self._due, key=self._due.__getitem__, default=None)
                if task and self._due[task] <= time.monotonic():
                    del self._due[task]
                    return task
                self._queued.wait(self._due[task] - time.monotonic() if task else None)
            return None

    def _run(self) -> None:
        while task := self._next():
            handle, name = task
            try:
                handle(name)
            except Exception as error:
                if is_outage(error):
                    # A scenario may have stopped the API server or etcd. Real programs would try again too.
                    self.queue(handle, name, _RECONNECT_S)
                else:
                    self._recorder.abort(f"The fake {self._name} broke on {name}: {error!r}")
