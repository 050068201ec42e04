"""The fake attacher. It does external-attacher's API writes, as a scenario or a fake storage API directs."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ignoring
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import timestamp
from conformance.backends.loop import Fake, retry_delay_s
from conformance.backends.scope import Scope
from conformance.history import format as entries
from conformance.history.format import ATTACH, DETACH


class Answer(Enum):
    SUCCEED = auto()
    HOLD = auto()
    FAIL = auto()


class Attacher(Fake):
    def __init__(self, scope: Scope, driver: str, delay_s: float = 0) -> None:
        super().__init__(scope, "attacher")
        self._driver, self._delay_s = driver, delay_s
        self._finalizer = f"external-attacher/{driver.replace('.', '-')}"
        self._answers: dict[tuple[str, str], Answer] = {}
        self._ends_at: dict[tuple[str, str], float] = {}
        scope.recorder.subscribe(kinds.ATTACHMENT, self._queue_with_volume)
        self._follow(kinds.VOLUME, self._sync_volume)

    def script(self, attachment: str, operation: str, answer: Answer) -> None:
        self._answers[attachment, operation] = answer
        self.queue(self._sync, attachment)

    def _queue_with_volume(self, attachment: Object) -> None:
        self.queue(self._sync, objects.name(attachment))
        self.queue(self._sync_volume, objects.attached_volume(attachment))

    def _sync(self, name: str) -> None:
        attachment = self._recorder.latest(kinds.ATTACHMENT, name)
        if not attachment or attachment["spec"]["attacher"] != self._driver:
            return
        if objects.is_terminating(attachment):
            if self._has_finalizer(attachment) and self._succeeds(attachment, DETACH):
                self._set_finalizer(kinds.ATTACHMENT, attachment, False)
        elif not self._may_attach(attachment):
            return
        elif not self._has_finalizer(attachment):
            self._set_finalizer(kinds.ATTACHMENT, attachment, True)
        elif not objects.is_attached(attachment) and self._succeeds(attachment, ATTACH):
            self._write(kinds.ATTACHMENT, attachment, {"status": {"attached": True, "attachError": None}})

    def _may_attach(self, attachment: Object) -> bool:
        """Return whether an attach may begin. First add the PV's finalizer, or report an attachError."""
        name = attachment["spec"]["source"].get("persistentVolumeName")
        if not name or objects.is_attached(attachment) or self._has_begun(attachment):
            return True
        volume = self._recorder.latest(kinds.VOLUME, name) or self._client.get(kinds.VOLUME.path(name=name))
        if not volume or objects.is_terminating(volume):
            message = f"Volume {name} {'is being deleted' if volume else 'does not exist'}"
            if attachment["status"].get("attachError", {}).get("message") != message:
                self._report_error(attachment, ATTACH, message)
            return False
        if not self._has_finalizer(volume):
            self._set_finalizer(kinds.VOLUME, volume, True)
        return self._has_finalizer(volume)

    def _has_begun(self, attachment: Object) -> bool:
        """Return whether an attempt to attach is under way."""
        return self._has_finalizer(attachment) and "attachError" not in attachment["status"]

    def _sync_volume(self, name: str) -> None:
        """Remove a volume's finalizer once the volume is being deleted and has no VolumeAttachment."""
        volume = self._recorder.latest(kinds.VOLUME, name)
        attachments = self._recorder.all(kinds.ATTACHMENT)
        users = [each for each in attachments if objects.attached_volume(each) == name]
        for attachment in users:
            self.queue(self._sync, objects.name(attachment))
        if volume and objects.is_terminating(volume) and self._has_finalizer(volume) and not users:
            self._set_finalizer(kinds.VOLUME, volume, False)

    def _succeeds(self, attachment: Object, operation: str) -> bool:
        """Return whether the operation is done now, and report the error if it fails."""
        name, now = objects.name(attachment), time.monotonic()
        due = self._ends_at.setdefault((objects.uid(attachment), operation), now + self._delay_s)
        if now < due:
            self.queue(self._sync, name, due - now)
            return False
        answer = self._answers.get((name, operation), Answer.SUCCEED)
        if answer is Answer.FAIL and f"{operation}Error" not in attachment["status"]:
            self._report_error(attachment, operation, f"The fake attacher failed to {operation}")
        return answer is Answer.SUCCEED

    def _report_error(self, attachment: Object, operation: str, message: str) -> None:
        error = {"time": timestamp(), "message": message}
        self._write(kinds.ATTACHMENT, attachment, {"status": {f"{operation}Error": error}})

    def _has_finalizer(self, item: Object) -> bool:
        return self._finalizer in item["metadata"].get("finalizers", [])

    def _set_finalizer(self, kind: Kind, item: Object, is_set: bool) -> None:
        others = [each for each in item["metadata"].get("finalizers", []) if each != self._finalizer]
        finalizers = [*others, self._finalizer] if is_set else others
        self._write(kind, item, {"metadata": {"finalizers": finalizers}})

    def _write(self, kind: Kind, item: Object, changes: Object) -> None:
        changes.setdefault("metadata", {})["resourceVersion"] = item["metadata"]["resourceVersion"]
        # After a conflict, the watch shows the changed object and queues it again.
        with ignoring(HTTPStatus.CONFLICT):
            self._client.patch(kind.path_of(item) + ("/status" if "status" in changes else ""), changes)


@dataclass(frozen=True)
class StorageApi:
    """How slow, rate-limited or failing the storage API behind the fake attacher is."""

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
    """An attacher that calls a fake storage API and records each call. Calls are instant until `use`."""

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
        # Like external-attacher, this makes one call at a time for a VolumeAttachment.
        if job.is_done or job.is_running or self._jobs.get((uid, ATTACH), job).is_running:
            return job.is_done
        if (wait_s := job.due - time.monotonic()) > 0:
            self.queue(self._sync, name, wait_s)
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
        self.queue(partial(self._answer, job, error), job.attachment, seconds)

    def _outcome(self, job: _Job) -> tuple[str, float]:
        """Return the call's error, which is empty on success, and its duration."""
        if not self._take_token():
            return entries.THROTTLED, 0
        if job.operation == DETACH:
            job.failures += 1
            self._served[DETACH] += 1
            seconds = self._api.slow_detaches.get(self._served[DETACH], self._api.detach_s)
            return ("failed" if job.failures <= self._api.failures else ""), seconds
        # After a detach error, Kubernetes may attach a volume that is still attached to another node. So a
        # storage API whose calls can fail refuses such an attach.
        can_fail = self._api.failures or math.isfinite(self._api.calls_per_s)
        if can_fail and any(each[0] == job.volume and each[1] != job.node for each in self._attached):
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
        self.queue(self._sync, name)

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
