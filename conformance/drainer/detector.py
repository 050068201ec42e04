"""Measures how many drained pods have not come back. It only watches, and knows nothing of the drainer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.errors import SetupError

SCORE = "conformance.test/drain-score"


class Detector:
    """Keeps the drain score: the rise in pods that are not running, divided by the pods evicted.

    Both numbers cover the whole cluster, so that drains which run at the same time count each other's pods.
    """

    def __init__(self) -> None:
        self._down: set[str] = set()
        self._evicted: set[str] = set()
        self.begin()

    def begin(self) -> None:
        """Reset the score, and take the pods that have been seen so far as its baseline."""
        self._down_at_first, self._evicted_at_first = len(self._down), len(self._evicted)
        self.score = 0.0

    def on_pod(self, pod: Object, gone: bool) -> None:
        is_leaving = gone or objects.is_terminating(pod)
        reason = (objects.condition(pod, "DisruptionTarget") or {}).get("reason")
        if is_evicted := is_leaving and reason == "EvictionByEvictionAPI":
            self._evicted.add(objects.uid(pod))
        if is_leaving:
            # Only a StatefulSet waits until its pod is gone. With other owners, the replacement is counted.
            is_down = is_evicted and objects.controller(pod) == kinds.STATEFUL_SET.name
        else:
            is_down = objects.phase(pod) != "Running" and not objects.has_ended(pod)
        if is_down:
            self._down.add(kinds.POD.path_of(pod))
        else:
            self._down.discard(kinds.POD.path_of(pod))
        drained = len(self._evicted) - self._evicted_at_first
        self.score = max(len(self._down) - self._down_at_first, 0) / drained if drained else 0


@contextmanager
def publishing(client: Client, node: str, detector: Detector) -> Iterator[None]:
    """Keep the drain score in an annotation of the node while the block runs, for others to read."""
    ended = threading.Event()

    def write(score: str | None) -> bool:
        # The drain does not depend on the annotation, so a failed write is ignored.
        with suppress(SetupError):
            client.patch(kinds.NODE.path(name=node), {"metadata": {"annotations": {SCORE: score}}})
            return True
        return False

    def publish() -> None:
        published = None
        while not ended.is_set():
            if (score := f"{detector.score:.2f}") != published and write(score):
                published = score
            # Once a second is often enough for a reader, and spares the API server.
            ended.wait(1)

    thread = threading.Thread(target=publish, name="score", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        write(None)
