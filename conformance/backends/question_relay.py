"""Puts test pods ("questions") to the real scheduler without storing them.

The API server defaults and validates each pod once, in a dry run. The scheduler's relay then writes the pod
into the scheduler's own watch, and takes the status that the scheduler writes back.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus

import orjson

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.extender import QuestionExtender
from conformance.backends.scope import Scope
from conformance.base.components import SCHEDULER
from conformance.relay.api import VERSION, ApiRequest, ApiResponse, Fault, Send

_NAME, _WORLD = "@name@", "@world@"
_PREFIX, _EXTENDER = "relayed", "/extender/"
# Each question would cost a request for its Event, which nobody reads. Without the group events.k8s.io the
# scheduler sends one Event at a time, and drops the others while it waits to repeat that one.
_NO_SUCH_GROUP = ApiResponse.of_failure(HTTPStatus.NOT_FOUND, "NotFound")
_TOMORROW = ApiResponse(HTTPStatus.TOO_MANY_REQUESTS, b"", (("Retry-After", "86400"),))
_STATUS_TAKEN = ApiResponse(HTTPStatus.OK, b'{"kind":"Pod","apiVersion":"v1"}')


@dataclass(frozen=True)
class Admitted:
    """A test pod as the API server would store it. It suits every world on that release."""

    added: bytes
    deleted: bytes
    """The watch events that add and delete the pod, with placeholders for its name and its world."""

    @classmethod
    def of(cls, pod: Object, namespace: str) -> "Admitted":
        def event(change: str, item: Object) -> bytes:
            line = orjson.dumps({"type": change, "object": item}) + b"\n"
            return line.replace(namespace.encode(), _WORLD.encode())

        own = {"name": _NAME, "uid": _NAME, "namespace": objects.namespace(pod), "resourceVersion": VERSION}
        whole = {**pod, "metadata": {**pod["metadata"], **own, "managedFields": None}}
        # This is all that the scheduler reads of a pending pod that is deleted.
        spec = {"schedulerName": pod["spec"]["schedulerName"]}
        brief = {"kind": "Pod", "apiVersion": "v1", "metadata": own, "spec": spec}
        return cls(event("ADDED", whole), event("DELETED", brief))


class QuestionRelay(Fault):
    """It also serves the extender, whose address then stays the same for a scheduler that outlives a case."""

    def __init__(self, scope: Scope, binds: bool, on_status: Callable[[str, Object], None]) -> None:
        """`on_status` is called with a test pod's name and the scheduler's patch of its status."""
        self._scope, self._on_status = scope, on_status
        self._relay = scope.cluster.inspect().relay(SCHEDULER)
        tls = {"enableHTTPS": True, "tlsConfig": {"caFile": str(self._relay.authority)}}
        self.extender = QuestionExtender(scope, binds, {"urlPrefix": self._relay.url + _EXTENDER, **tls})
        self._relay.fault = self

    def new_name(self) -> str:
        return self._scope.unique_name(_PREFIX)

    def add(self, pods: Sequence[tuple[str, Admitted]]) -> None:
        self._write([(name, pod.added) for name, pod in pods])

    def delete(self, pods: Sequence[tuple[str, Admitted]]) -> None:
        self._write([(name, pod.deleted) for name, pod in pods])

    def answers(self, request: ApiRequest, send: Send) -> ApiResponse:
        path = request.path
        if path.startswith(_EXTENDER):
            answer = self.extender.answer(path.removeprefix(_EXTENDER), request.body)
            status = HTTPStatus.INTERNAL_SERVER_ERROR if answer is None else HTTPStatus.OK
            return ApiResponse(status, orjson.dumps(answer))
        if path.startswith("/apis/events.k8s.io/"):
            return _NO_SUCH_GROUP
        if path.endswith("/events"):
            return _TOMORROW
        if request.method == "PATCH" and f"/pods/{_PREFIX}-" in path:
            self._on_status(path.split("/")[-2], request.body)
            return _STATUS_TAKEN
        return send(request)

    def _write(self, events: Sequence[tuple[str, bytes]]) -> None:
        lines = b"".join(event.replace(_NAME.encode(), name.encode()) for name, event in events)
        lines = lines.replace(_WORLD.encode(), self._scope.namespace.encode())
        self._scope.poll_for(
            lambda: self._relay.insert(kinds.POD.path(), lines) or self._scope.recorder.abort_reason,
            "The scheduler did not watch pods",
        )
