"""The fake attacher. It does external-attacher's API writes, and can be slow, fail or hang."""

import time
from collections import defaultdict
from enum import Enum, auto

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import timestamp
from conformance.backends.loop import Fake, ignoring_conflict
from conformance.backends.scope import Scope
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
        self._answers: dict[tuple[str, str], Answer] = defaultdict(lambda: Answer.SUCCEED)
        self._due: dict[tuple[str, str], float] = {}
        scope.recorder.subscribe(kinds.ATTACHMENT, self._queue_with_volume)
        scope.recorder.subscribe(
            kinds.VOLUME, lambda each: self._loop.queue(self._sync_volume, objects.name(each))
        )

    def script(self, attachment: str, operation: str, answer: Answer) -> None:
        self._answers[attachment, operation] = answer
        self._loop.queue(self._sync, attachment)

    def _queue_with_volume(self, attachment: Object) -> None:
        self._loop.queue(self._sync, objects.name(attachment))
        self._loop.queue(self._sync_volume, objects.attached_volume(attachment))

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
            self._write(
                kinds.ATTACHMENT, attachment, "/status", status={"attached": True, "attachError": None}
            )

    def _may_attach(self, attachment: Object) -> bool:
        """Return whether an attach may begin. The volume first gets the finalizer, or is refused."""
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
        users = [
            each for each in self._recorder.all(kinds.ATTACHMENT) if objects.attached_volume(each) == name
        ]
        for attachment in users:
            self._loop.queue(self._sync, objects.name(attachment))
        if volume and objects.is_terminating(volume) and self._has_finalizer(volume) and not users:
            self._set_finalizer(kinds.VOLUME, volume, False)

    def _succeeds(self, attachment: Object, operation: str) -> bool:
        """Return whether the operation is done now, and report the error if it fails."""
        name, now = objects.name(attachment), time.monotonic()
        due = self._due.setdefault((objects.uid(attachment), operation), now + self._delay_s)
        if now < due:
            self._loop.queue(self._sync, name, due - now)
            return False
        answer = self._answers[name, operation]
        if answer is Answer.FAIL and f"{operation}Error" not in attachment["status"]:
            self._report_error(attachment, operation, f"The fake attacher failed to {operation}")
        return answer is Answer.SUCCEED

    def _report_error(self, attachment: Object, operation: str, message: str) -> None:
        error = {"time": timestamp(), "message": message}
        self._write(kinds.ATTACHMENT, attachment, "/status", status={f"{operation}Error": error})

    def _has_finalizer(self, item: Object) -> bool:
        return self._finalizer in item["metadata"].get("finalizers", [])

    def _set_finalizer(self, kind: Kind, item: Object, is_set: bool) -> None:
        others = [each for each in item["metadata"].get("finalizers", []) if each != self._finalizer]
        self._write(kind, item, "", metadata={"finalizers": [*others, self._finalizer] if is_set else others})

    def _write(self, kind: Kind, item: Object, subresource: str, **changes: Object) -> None:
        changes.setdefault("metadata", {})["resourceVersion"] = item["metadata"]["resourceVersion"]
        # After a conflict, the watch shows the changed object and queues it again.
        with ignoring_conflict():
            self._client.patch(kind.path_of(item) + subresource, changes)
