"""The fake attacher: external-attacher's side of the API, as slow, failing or stuck as a scenario asks."""

import time
from collections import defaultdict
from enum import Enum, auto
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Object
from conformance.api.manifests import timestamp
from conformance.backends.loop import Loop
from conformance.backends.scope import Scope
from conformance.history.format import ATTACH, DETACH


class Answer(Enum):
    SUCCEED = auto()
    HOLD = auto()
    FAIL = auto()


class Attacher:
    def __init__(self, scope: Scope, driver: str, delay_s: float) -> None:
        self._client, self._recorder, self._driver = scope.client, scope.recorder, driver
        self._finalizer = f"external-attacher/{driver.replace('.', '-')}"
        self._delay_s = delay_s
        self._answers: dict[tuple[str, str], Answer] = defaultdict(lambda: Answer.SUCCEED)
        self._due: dict[tuple[str, str], float] = {}
        self._loop = Loop("attacher", scope.recorder)
        scope.cleanup.callback(self._loop.stop)
        scope.recorder.subscribe(
            kinds.ATTACHMENT, lambda each: self._loop.queue(self._sync, objects.name(each))
        )

    def script(self, attachment: str, operation: str, answer: Answer) -> None:
        self._answers[attachment, operation] = answer
        self._loop.queue(self._sync, attachment)

    def _sync(self, name: str) -> None:
        attachment = self._recorder.latest(kinds.ATTACHMENT, name)
        if not attachment or attachment["spec"]["attacher"] != self._driver:
            return
        finalizers = attachment["metadata"].get("finalizers", [])
        if objects.is_terminating(attachment):
            if self._finalizer in finalizers and self._succeeds(attachment, DETACH):
                self._set_finalizers(attachment, [each for each in finalizers if each != self._finalizer])
        elif self._finalizer not in finalizers:
            self._set_finalizers(attachment, [*finalizers, self._finalizer])
        elif not objects.is_attached(attachment) and self._succeeds(attachment, ATTACH):
            self._write(attachment, "/status", status={"attached": True, "attachError": None})

    def _succeeds(self, attachment: Object, operation: str) -> bool:
        """Whether the operation is done now. A failure is reported here."""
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
        self._write(attachment, "/status", status={f"{operation}Error": error})

    def _set_finalizers(self, attachment: Object, finalizers: list[str]) -> None:
        self._write(attachment, "", metadata={"finalizers": finalizers})

    def _write(self, attachment: Object, subresource: str, **changes: Object) -> None:
        changes.setdefault("metadata", {})["resourceVersion"] = attachment["metadata"]["resourceVersion"]
        try:
            self._client.patch(kinds.ATTACHMENT.path(name=objects.name(attachment)) + subresource, changes)
        except ApiError as error:
            # It has changed or been replaced, and its watch queues it again.
            if error.status != HTTPStatus.CONFLICT:
                raise
