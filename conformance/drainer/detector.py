"""Measures how many drained pods have not come back. It only watches, and knows nothing of the drainer."""

import threading
from collections.abc import Iterable
from contextlib import suppress

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.errors import SetupError

SCORE = "conformance.test/drain-score"


class Detector:
    """Keeps the score: the rise in pods that are not running, divided by the number of pods evicted.

    Both numbers cover the whole cluster, so that drains which run at the same time count each other's pods.
    """

    def __init__(self) -> None:
        self._down: set[str] = set()
        self._down_at_first = 0
        self._evicted: set[str] = set()
        self._evicted_at_first = 0
        self.score = 0.0

    def begin(self, pods: Iterable[Object]) -> None:
        for pod in pods:
            self.on_pod(pod, False)
        self._down_at_first, self._evicted_at_first = len(self._down), len(self._evicted)
        self.score = 0.0

    def on_pod(self, pod: Object, gone: bool) -> None:
        is_leaving = gone or objects.is_terminating(pod)
        reason = (objects.condition(pod, "DisruptionTarget") or {}).get("reason")
        if is_evicted := is_leaving and reason == "EvictionByEvictionAPI":
            self._evicted.add(objects.uid(pod))
        if is_leaving:
            # Other controllers replace a pod at once, and the replacement is what counts.
            is_down = is_evicted and objects.controller(pod) == kinds.STATEFUL_SET.name
        else:
            is_down = objects.phase(pod) != "Running" and not objects.has_ended(pod)
        if is_down:
            self._down.add(kinds.POD.path_of(pod))
        else:
            self._down.discard(kinds.POD.path_of(pod))
        drained = len(self._evicted) - self._evicted_at_first
        self.score = max(len(self._down) - self._down_at_first, 0) / drained if drained else 0


class Publisher:
    """Keeps the score in an annotation of the node, for people and other tools."""

    def __init__(self, client: Client, node: str, detector: Detector) -> None:
        self._client, self._node, self._detector = client, node, detector
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="score", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._write(None)

    def _run(self) -> None:
        published = None
        while True:
            if (score := f"{self._detector.score:.2f}") != published and self._write(score):
                published = score
            # Once a second is often enough for a reader, and spares the API server.
            if self._closed.wait(1):
                return

    def _write(self, score: str | None) -> bool:
        # The drain does not depend on the annotation, so a failed write is ignored.
        with suppress(SetupError):
            self._client.patch(
                kinds.NODE.path(name=self._node), {"metadata": {"annotations": {SCORE: score}}}
            )
            return True
        return False
