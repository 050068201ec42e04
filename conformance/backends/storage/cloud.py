"""The fake storage API behind an attacher, which answers slowly or with errors, and records each call."""

import math
import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.scope import Scope
from conformance.history import format as entries
from conformance.history.format import ATTACH, DETACH


@dataclass(frozen=True)
class StorageApi:
    """How slow, rate-limited or failing the storage API behind the attacher is."""

    attach_s: float = 0.2
    detach_s: float = 1.5
    calls_per_s: float = math.inf
    """The rate limit. A burst may have one call more than this, and further calls are throttled."""
    failures: int = 0
    """How often each detach fails before it succeeds."""
    outage_s: float = 0
    """From the second attach on, no attach ends for this long."""
    slow_detaches: Mapping[int, float] = field(default_factory=dict)
    """Maps the number of a detach call, counted from 1, to how many seconds that call takes."""
    flaps: bool = False
    """If true, a volume returns to volumesAttached between a failed detach and its retry, as before 1.29."""


@dataclass
class AttachmentTask:
    """One operation on one VolumeAttachment, over all its attempts."""

    volume: str
    node: str
    operation: str
    attempts: int = 0
    failures: int = 0
    is_running: bool = False
    is_done: bool = False


class Cloud:
    """A storage API whose calls are instant until `use` is called. Any thread may call it."""

    def __init__(self, scope: Scope) -> None:
        self._client, self._recorder = scope.fakes_client, scope.recorder
        self._api = StorageApi(attach_s=0, detach_s=0)
        self.busy_until = 0.0
        self.flaps = 0
        self._attached: set[tuple[str, str]] = set()
        self._tokens, self._filled_at = math.inf, 0.0
        self._served: Counter[str] = Counter()
        self._outage_ends = 0.0
        self._lock = threading.Lock()

    def use(self, api: StorageApi) -> None:
        self._api, self._served = api, Counter()

    def begin_call(self, task: AttachmentTask) -> tuple[str, float]:
        """Return the call's error, which is empty on success, and the time after which to end the call."""
        task.attempts += 1
        task.is_running = True
        self._record(entries.CALL, task, attempt=task.attempts)
        if task.attempts > 1:
            self._flap(task, is_listed=False)
        with self._lock:
            error, seconds = self._outcome(task)
            self.busy_until = max(self.busy_until, time.monotonic() + seconds)
        return error, seconds

    def end_call(self, task: AttachmentTask, error: str) -> None:
        task.is_running, task.is_done = False, not error
        self._record(entries.ANSWER, task, error=error)
        if error:
            self._flap(task, is_listed=True)
            return
        with self._lock:
            (self._attached.add if task.operation == ATTACH else self._attached.discard)(
                (task.volume, task.node)
            )

    def _outcome(self, task: AttachmentTask) -> tuple[str, float]:
        if not self._take_token():
            return entries.THROTTLED, 0
        if task.operation == DETACH:
            task.failures += 1
            self._served[DETACH] += 1
            seconds = self._api.slow_detaches.get(self._served[DETACH], self._api.detach_s)
            return ("failed" if task.failures <= self._api.failures else ""), seconds
        # After a detach error, Kubernetes may attach a volume that is still attached to another node. So a
        # storage API whose calls can fail refuses such an attach.
        can_fail = self._api.failures or math.isfinite(self._api.calls_per_s)
        if can_fail and any(each[0] == task.volume and each[1] != task.node for each in self._attached):
            return "in use on another node", 0
        self._served[ATTACH] += 1
        if self._served[ATTACH] == 2:
            self._outage_ends = time.monotonic() + self._api.outage_s
        return "", max(self._api.attach_s, self._outage_ends - time.monotonic())

    def _take_token(self) -> bool:
        rate, now = self._api.calls_per_s, time.monotonic()
        if math.isinf(rate):
            return True
        self._tokens, self._filled_at = min(self._tokens + rate * (now - self._filled_at), rate + 1), now
        if has_one := self._tokens >= 1:
            self._tokens -= 1
        return has_one

    def _flap(self, task: AttachmentTask, is_listed: bool) -> None:
        volume = self._recorder.latest(kinds.VOLUME, task.volume)
        if not (self._api.flaps and task.operation == DETACH and volume):
            return
        entry = {"name": objects.name_on_node(volume), "devicePath": ""}

        def change(node: Object) -> None:
            listed = node["status"].get("volumesAttached") or []
            others = [each for each in listed if each["name"] != entry["name"]]
            node["status"]["volumesAttached"] = [*others, entry] if is_listed else others

        self._recorder.action(
            "fake flap", f"{'list' if is_listed else 'unlist'} {task.volume} on {task.node}"
        )
        if self._client.update(f"{kinds.NODE.path(name=task.node)}/status", change) and is_listed:
            self.flaps += 1

    def _record(self, entry_type: str, task: AttachmentTask, **fields: object) -> None:
        self._recorder.record(
            entry_type, operation=task.operation, volume=task.volume, node=task.node, **fields
        )
