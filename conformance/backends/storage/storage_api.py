"""The fake attacher in front of a fake storage API, which is slow, rate-limited or failing."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.loop import retry_delay_s
from conformance.backends.scope import Scope
from conformance.backends.storage.attacher import Attacher
from conformance.history import format as entries
from conformance.history.format import ATTACH, DETACH


@dataclass(frozen=True)
class StorageApi:
    attach_s: float = 0.2
    detach_s: float = 1.5
    calls_per_s: float = math.inf
    """The rate limit, with a burst of one more call. Further calls are throttled."""
    failures: int = 0
    """How often each detach fails before it succeeds."""
    outage_s: float = 0
    """From the second attach on, no attach ends for this long."""
    slow_detaches: Mapping[int, float] = field(default_factory=dict)
    """Maps the number of a detach call, counted from 1, to its seconds."""
    flaps: bool = False
    """Between a failed detach and its retry, the volume is back in volumesAttached, as before 1.29."""

    @property
    def guards(self) -> bool:
        """Whether the API refuses to attach a volume in use. After a detach error, Kubernetes does not."""
        return bool(self.failures) or math.isfinite(self.calls_per_s)


@dataclass
class _Job:
    """One operation on one VolumeAttachment, over all its attempts."""

    attachment: str
    volume: str
    node: str
    operation: str
    attempts: int = 0
    failures: int = 0
    due: float = 0
    is_running: bool = False
    is_done: bool = False


class ApiAttacher(Attacher):
    """Answers at once until `use` is called. Every call and answer is recorded in the history."""

    def __init__(self, scope: Scope, driver: str) -> None:
        self._api = StorageApi(attach_s=0, detach_s=0)
        self.busy_until = 0.0
        self.flaps = 0
        self._jobs: dict[tuple[str, str], _Job] = {}
        self._attached: set[tuple[str, str]] = set()
        self._tokens, self._filled_at = math.inf, 0.0
        self._served: Counter[str] = Counter()
        self._outage_ends = 0.0
        super().__init__(scope, driver)

    def use(self, api: StorageApi) -> None:
        self._api, self._served = api, Counter()

    def _has_begun(self, attachment: Object) -> bool:
        job = self._jobs.get((objects.uid(attachment), ATTACH))
        return bool(job and (job.is_running or job.is_done))

    def _succeeds(self, attachment: Object, operation: str) -> bool:
        uid, name = objects.uid(attachment), objects.name(attachment)
        new = _Job(name, objects.attached_volume(attachment), attachment["spec"]["nodeName"], operation)
        job = self._jobs.setdefault((uid, operation), new)
        # Like the real one, it makes one call at a time for a VolumeAttachment.
        if job.is_done or job.is_running or self._jobs.get((uid, ATTACH), job).is_running:
            return job.is_done
        if (wait_s := job.due - time.monotonic()) > 0:
            self._loop.queue(self._sync, name, wait_s)
        else:
            self._call(job)
        return False

    def _call(self, job: _Job) -> None:
        job.attempts += 1
        job.is_running = True
        self._record(entries.CALL, job, attempt=job.attempts)
        if job.attempts > 1:
            self._flap(job, is_listed=False)
        error, seconds = self._outcome(job)
        self.busy_until = max(self.busy_until, time.monotonic() + seconds)
        # The call runs to its end even if somebody removes the VolumeAttachment meanwhile.
        self._loop.queue(partial(self._answer, job, error), job.attachment, seconds)

    def _outcome(self, job: _Job) -> tuple[str, float]:
        """Return the call's error, which is empty on success, and its duration."""
        if not self._take_token():
            return entries.THROTTLED, 0
        if job.operation == DETACH:
            job.failures += 1
            self._served[DETACH] += 1
            seconds = self._api.slow_detaches.get(self._served[DETACH], self._api.detach_s)
            return ("failed" if job.failures <= self._api.failures else ""), seconds
        if self._api.guards and any(each[0] == job.volume and each[1] != job.node for each in self._attached):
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

    def _answer(self, job: _Job, error: str, name: str) -> None:
        job.is_running, job.is_done = False, not error
        self._record(entries.ANSWER, job, error=error)
        if not error and job.operation == ATTACH:
            self._attached.add((job.volume, job.node))
        elif not error:
            self._attached.discard((job.volume, job.node))
        else:
            job.due = time.monotonic() + retry_delay_s(job.attempts - 1)
            if attachment := self._recorder.latest(kinds.ATTACHMENT, name):
                self._report_error(attachment, job.operation, f"The fake storage API said: {error}")
            self._flap(job, is_listed=True)
        self._loop.queue(self._sync, name)

    def _flap(self, job: _Job, is_listed: bool) -> None:
        volume = self._recorder.latest(kinds.VOLUME, job.volume)
        if not (self._api.flaps and job.operation == DETACH and volume):
            return
        entry = {"name": objects.name_on_node(volume), "devicePath": ""}

        def change(node: Object) -> None:
            listed = node["status"].get("volumesAttached") or []
            others = [each for each in listed if each["name"] != entry["name"]]
            node["status"]["volumesAttached"] = [*others, entry] if is_listed else others

        self._recorder.action("fake flap", f"{'list' if is_listed else 'unlist'} {job.volume} on {job.node}")
        if self._client.update(f"{kinds.NODE.path(name=job.node)}/status", change) and is_listed:
            self.flaps += 1

    def _record(self, entry_type: str, job: _Job, **fields: object) -> None:
        self._recorder.record(entry_type, operation=job.operation, volume=job.volume, node=job.node, **fields)
