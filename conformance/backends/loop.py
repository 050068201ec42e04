"""The base of every fake controller, and how it retries and reports errors."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from conformance.api.kinds import Kind
from conformance.backends.retrying_client import FAKE_STOPPING, Stopped
from conformance.backends.scope import Scope
from conformance.history.recorder import Recorder

Task = tuple[Callable[[str], None], str]

LONGEST_RETRY_S = 300


class Fake:
    """A fake controller. It handles queued object names one at a time in a thread, until the case ends."""

    def __init__(self, scope: Scope, name: str) -> None:
        self._scope, self._client, self._recorder = scope, scope.fakes_client, scope.recorder
        self._due: dict[Task, float] = {}
        self._queued = threading.Condition()
        self._is_handling = False
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()
        scope.cleanup.callback(self.stop)

    def queue(self, handle: Callable[[str], None], name: str, delay_s: float = 0) -> None:
        due = time.monotonic() + delay_s
        with self._queued:
            self._due[handle, name] = min(due, self._due.get((handle, name), due))
            self._queued.notify()

    @property
    def is_busy(self) -> bool:
        with self._queued:
            return self._is_handling or bool(self._due)

    def stop(self) -> None:
        with self._queued:
            self.stopping.set()
            self._queued.notify()
        self._thread.join()

    def _follow(self, kind: Kind, handle: Callable[[str], None]) -> None:
        """Queue the key of each object of this kind that changes."""
        self._recorder.subscribe(kind, lambda item: self.queue(handle, self._recorder.key(item)))

    def _next(self) -> Task | None:
        with self._queued:
            self._is_handling = False
            while not self.stopping.is_set():
                now = time.monotonic()
                if task := next((each for each, due in self._due.items() if due <= now), None):
                    del self._due[task]
                    self._is_handling = True
                    return task
                self._queued.wait(min(self._due.values()) - now if self._due else None)
            return None

    def _run(self) -> None:
        FAKE_STOPPING.set(self.stopping)
        while task := self._next():
            handle, name = task
            with reporting_errors(self._thread.name, name, self._recorder):
                handle(name)


def retry_delay_s(earlier_failures: int) -> float:
    """Return the default backoff of external-provisioner and external-attacher."""
    return min(2.0**earlier_failures, LONGEST_RETRY_S)


@contextmanager
def reporting_errors(fake: str, subject: str, recorder: Recorder) -> Iterator[None]:
    """Turn an error in a fake's own thread into an error of the case."""
    try:
        yield
    except Stopped:
        pass
    except Exception as error:
        recorder.abort(f"The fake {fake} broke on {subject}: {error!r}")
