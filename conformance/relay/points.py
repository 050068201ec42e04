"""Defines the points of --disturb, and their ids.

A site is one API write or watch event in a case. A point is one fault to inject at one site.
"""

import re
from enum import StrEnum
from http import HTTPStatus
from typing import NamedTuple

from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import UsageError
from conformance.relay.api import ApiRequest


class FaultName(StrEnum):
    ERROR = "refused-500"
    """The write is refused with 500. A scenario injects the three refusals with `being_refused`."""
    TOO_MANY_REQUESTS = "refused-429"
    """The write is refused with 429 and no Retry-After, as it would be after client-go's ten tries."""
    CONFLICT = "refused-409"
    """The object gets an annotation just before an update, so that the API server itself refuses that."""
    ANSWER_LOST = "answer-lost"
    """The write is applied, and answered with 504 after 0.3 s (`losing_answer`)."""
    DELAYED = "delayed"
    """The write waits until another has been applied, for at most 2 s (`writing_late`)."""
    KILLED = "killed"
    """The write is applied, and its component is killed before the answer and restarted (`killed_after`)."""
    WATCH_HELD = "watch-held"
    """The watch of one kind pauses for 2 s, from this change on (`hearing_late`)."""
    WATCH_EXPIRED = "watch-expired"
    """A deletion is hidden, and the watch then ends with 410 (`missing_changes`).

    It stays hidden until an object of the same name is created, for at most 2 s.
    """


REFUSALS = {
    HTTPStatus.INTERNAL_SERVER_ERROR: FaultName.ERROR,
    HTTPStatus.TOO_MANY_REQUESTS: FaultName.TOO_MANY_REQUESTS,
    HTTPStatus.CONFLICT: FaultName.CONFLICT,
}
OF_WATCHES = (FaultName.WATCH_HELD, FaultName.WATCH_EXPIRED)
CHANGES = ("added", "modified", "deleted")

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_PATH = re.compile(r"/apis?(?:/[^/]+)??/v\d\w*(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(/[^/]+)?")
# This matches UUIDs, digests, the suffixes of generated names, and pod template hashes.
_RANDOM = re.compile(r"-([0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{64}|[b-df-hj-np-tv-xz24-9]{5,10})(?=-|$)")
_POINT = re.compile(rf"({'|'.join(FaultName)}):([\w.-]+):([a-z]+):([a-z/]+):([\w.-]*):([1-9][0-9]{{0,5}})")


class Site(NamedTuple):
    """Names a write or a watch event in a way that is the same in every run of a case."""

    actor: str
    """The component, or the service account of the controller that makes the write."""
    verb: str
    resource: str
    name: str
    number: int = 1
    """Which occurrence of this write or event it is, counting from 1. Failed writes do not count."""

    @property
    def component(self) -> str:
        return SCHEDULER if self.actor == SCHEDULER else CONTROLLER_MANAGER

    @property
    def faults(self) -> list[FaultName]:
        if self.verb in CHANGES:
            return list(OF_WATCHES if self.verb == "deleted" else OF_WATCHES[:1])
        faults = [each for each in FaultName if each not in OF_WATCHES]
        # Only an update carries a resource version, so only an update can meet a conflict.
        return faults if self.verb == "update" else [each for each in faults if each != FaultName.CONFLICT]


class Point(NamedTuple):
    fault: FaultName
    site: Site

    def __str__(self) -> str:
        return ":".join(map(str, (self.fault, *self.site)))

    @classmethod
    def parse(cls, text: str) -> "Point":
        if not (match := _POINT.fullmatch(text)):
            raise UsageError(
                f"@{text} is not a point at which to inject a fault. Copy the id of a case from a --disturb "
                "run, or add --disturb to use it as a pattern."
            )
        fault, actor, verb, resource, name, number = match.groups()
        return cls(FaultName(fault), Site(actor, verb, resource, name, int(number)))


def write_of(component: str, request: ApiRequest) -> tuple[Site, str] | None:
    """Return a write's `Site`, whose name still has its random parts, and its namespace. None for a read."""
    if request.method not in _VERBS or not (match := _PATH.fullmatch(request.path)):
        return None
    namespace, resource, name, subresource = match.groups(default="")
    if not name and request.method == "POST":
        metadata = request.body.get("metadata", {})
        name = metadata.get("name") or metadata.get("generateName", "")
    client = re.split("[/:]", request.user_agent)[-1]
    is_controller = component == CONTROLLER_MANAGER and request.user_agent.count("/") > 3
    actor = client if is_controller else component
    return Site(actor, _VERBS[request.method], resource + subresource, name), namespace


def stable_name(name: str, namespace: str) -> str:
    """Return an object's name without the parts that differ from run to run."""
    return _RANDOM.sub("", name.replace(f"-{namespace}", "").replace(namespace, "")).strip("-.")
