"""The fake attacher. It does external-attacher's API writes, as a scenario or a fake storage API directs."""

import time
from collections import defaultdict
from enum import Enum, auto
from functools import partial
from http import HTTPStatus
from typing import Protocol

from conformance.api import kinds, objects
from conformance.api.client import ignoring
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import timestamp
from conformance.backends.loop import Fake, retry_delay_s
from conformance.backends.scope import Scope
from conformance.backends.storage.cloud import AttachmentTask, Cloud
from conformance.history.format import ATTACH, DETACH


class Answer(Enum):
    SUCCEED = auto()
    HOLD = auto()
    FAIL = auto()


class ScriptedAttacher(Protocol):
    def script(self, attachment: str, operation: str, answer: Answer) -> None:
        """Choose the answer to an operation on the VolumeAttachment of this name, from now on."""


class Attacher(Fake):
    def __init__(self, scope: Scope, driver: str, delay_s: float = 0, limit: int | None = None) -> None:
        super().__init__(scope, "attacher")
        self._driver, self._delay_s, self._limit = driver, delay_s, limit
        self._slots: dict[str, set[str]] = defaultdict(set)
        """The names of the VolumeAttachments whose volumes are attached, by node."""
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
            # external-attacher makes one call at a time for a VolumeAttachment.
            is_attaching = self._answers.get((name, ATTACH)) is Answer.HOLD and not objects.is_attached(
                attachment
            )
            if self._has_finalizer(attachment) and not is_attaching and self._succeeds(attachment, DETACH):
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
            message = f"Volume {name} {'is marked for deletion' if volume else 'does not exist'}"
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
        slots = self._slots[attachment["spec"]["nodeName"]]
        if answer is Answer.SUCCEED and operation == DETACH:
            slots.discard(name)
        elif answer is Answer.SUCCEED and self._limit and len(slots - {name}) >= self._limit:
            # A driver refuses to attach beyond its limit, and the attacher tries again.
            answer = Answer.FAIL
            self.queue(self._sync, name, retry_delay_s(0))
        elif answer is Answer.SUCCEED:
            slots.add(name)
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


class CloudAttacher(Attacher):
    """An attacher that calls a fake storage API, and backs off after an error as external-attacher does."""

    def __init__(self, scope: Scope, driver: str, cloud: Cloud) -> None:
        self._cloud = cloud
        self._tasks: dict[tuple[str, str], AttachmentTask] = {}
        self._retries_at: dict[tuple[str, str], float] = {}
        super().__init__(scope, driver)

    def _has_begun(self, attachment: Object) -> bool:
        task = self._tasks.get((objects.uid(attachment), ATTACH))
        return bool(task and (task.is_running or task.is_done))

    def _succeeds(self, attachment: Object, operation: str) -> bool:
        uid, name = objects.uid(attachment), objects.name(attachment)
        new = AttachmentTask(objects.attached_volume(attachment), attachment["spec"]["nodeName"], operation)
        task = self._tasks.setdefault((uid, operation), new)
        # Like external-attacher, this makes one call at a time for a VolumeAttachment.
        if task.is_done or task.is_running or self._tasks.get((uid, ATTACH), task).is_running:
            return task.is_done
        if (wait_s := self._retries_at.get((uid, operation), 0) - time.monotonic()) > 0:
            self.queue(self._sync, name, wait_s)
        else:
            error, seconds = self._cloud.begin_call(task)
            # The call runs to its end even if somebody removes the VolumeAttachment meanwhile.
            self.queue(partial(self._end_call, uid, task, error), name, seconds)
        return False

    def _end_call(self, uid: str, task: AttachmentTask, error: str, name: str) -> None:
        self._cloud.end_call(task, error)
        if error:
            self._retries_at[uid, task.operation] = time.monotonic() + retry_delay_s(task.attempts - 1)
            if attachment := self._recorder.latest(kinds.ATTACHMENT, name):
                self._report_error(attachment, task.operation, f"The fake storage API said: {error}")
        self.queue(self._sync, name)
