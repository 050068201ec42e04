"""Injects faults into a component's writes and watch events, in its relay (a proxy to the API server)."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.scope import Scope
from conformance.base.errors import SetupError
from conformance.relay.api import ApiRequest, ApiResponse, Fault, Send, WatchExpired
from conformance.relay.points import OF_WATCHES, FaultName, Site, stable_name, write_of

# No scenario depends on these resources, so they get no faults.
_IGNORED_RESOURCES = {
    *("events", "leases", "configmaps", "namespaces", "serviceaccounts"),
    *("tokenreviews", "subjectaccessreviews"),
}
_REASONS = {
    FaultName.ERROR: (HTTPStatus.INTERNAL_SERVER_ERROR, "InternalError"),
    # The 429 has no Retry-After, so the caller gets it at once, as it would after client-go's ten tries.
    FaultName.TOO_MANY_REQUESTS: (HTTPStatus.TOO_MANY_REQUESTS, "TooManyRequests"),
}
_DESCRIPTIONS = {
    FaultName.ERROR: "was refused with 500",
    FaultName.TOO_MANY_REQUESTS: "was refused with 429",
    FaultName.CONFLICT: "met a conflict",
    FaultName.ANSWER_LOST: "was applied, but answered with a time-out",
    FaultName.DELAYED: "was delayed",
    FaultName.KILLED: "was applied, and its program killed before the answer",
    FaultName.WATCH_HELD: "was held back, with all that followed it",
    FaultName.WATCH_EXPIRED: "was hidden, with all that followed it, and the watch ended with 410",
}


@dataclass
class Injection:
    """One fault, which fires once."""

    fault: FaultName
    aims_at: Callable[[Site], bool]
    moment_s: float | None = None
    """How many seconds the fault lasts. With None, it lasts until `Injector.release` is called."""
    told: str = ""
    """A description of what happened, which is empty until the fault has fired."""
    is_released: bool = False
    is_over: bool = False

    @property
    def is_active(self) -> bool:
        return bool(self.told) and not self.is_over


class Injector(Fault):
    def __init__(self, scope: Scope, component: str, restart: Callable[[Callable[[], None]], None]) -> None:
        """`restart` must kill the component, call its argument, and start the component again."""
        self._scope, self._recorder, self._component = scope, scope.recorder, component
        self._restart = restart
        self._counts: Counter[Site] = Counter()
        self._lock = threading.Lock()
        self._expired: list[tuple[str, Injection]] = []
        self._writes_under_way = 0
        self._began_at = self._revision()
        self.injections: list[Injection] = []
        self.on_site: Callable[[Site], None] = lambda site: None

    def answers(self, request: ApiRequest, send: Send) -> ApiResponse:
        write = write_of(self._component, request)
        if not write or not self._belongs_to_world(write[0].resource, write[1]):
            return send(request)
        named = write[0]
        what = f"{named.actor}'s request to {named.verb} {named.resource} {named.name}"
        site = self._numbered(named)
        if refusal := self._fire(site, what, *_REASONS):
            self._end(refusal)
            return ApiResponse.of_failure(*_REASONS[refusal.fault])
        with self._awaiting_response(), ExitStack() as stack:
            if early := self._fire(site, what, FaultName.CONFLICT, FaultName.DELAYED):
                stack.callback(self._end, early)
                self._let_another_write(early, request)
            response = send(request)
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                return response
            if not (late := self._fire(self._counted(named), what, FaultName.ANSWER_LOST, FaultName.KILLED)):
                return response
        try:
            if late.fault == FaultName.KILLED:
                self._restart(lambda: self._hold(late))
            else:
                self._hold(late)
        except SetupError as error:
            self._recorder.abort(str(error))
        finally:
            self._end(late)
        return ApiResponse.of_failure(HTTPStatus.GATEWAY_TIMEOUT, "Timeout")

    def hears(self, resource: str, change: str, item: Object) -> None:
        namespace = "" if resource == kinds.CAPACITY.plural else objects.namespace(item)
        if objects.version(item) <= self._began_at or not self._belongs_to_world(resource, namespace):
            return
        name = objects.name(item)
        site = self._counted(Site(self._component, change.lower(), resource, name))
        what = f"The news for {self._component} that {resource} {name} was {site.verb}"
        if not (injection := self._fire(site, what, *OF_WATCHES)):
            return

        def has_newer_version() -> bool:
            kinds_of_resource = (each for each in self._recorder.recorded_kinds if each.plural == resource)
            found = (self._recorder.latest(each, self._recorder.key(item)) for each in kinds_of_resource)
            return any(each and objects.version(each) > objects.version(item) for each in found)

        if injection.fault == FaultName.WATCH_HELD:
            self._hold(injection)
            self._end(injection)
            return
        self._hold(injection, has_newer_version)
        self._expired.append((resource, injection))
        raise WatchExpired

    def watches(self, resource: str) -> None:
        for expired, injection in self._expired:
            if expired == resource and not injection.is_over:
                self._end(injection)

    def release(self, injection: Injection) -> None:
        injection.is_released = True
        self._recorder.wake()

    def wait_for_responses(self) -> None:
        """Wait for the writes under way. A watch can show a write, and end the case, before its response."""
        self._recorder.wait(lambda: not self._writes_under_way, self._scope.timeout_s)

    @contextmanager
    def _awaiting_response(self) -> Iterator[None]:
        with self._lock:
            self._writes_under_way += 1
        try:
            yield
        finally:
            with self._lock:
                self._writes_under_way -= 1
            self._recorder.wake()

    def _belongs_to_world(self, resource: str, namespace: str) -> bool:
        is_elsewhere = namespace and namespace not in self._recorder.namespaces
        return not is_elsewhere and resource.partition("/")[0] not in _IGNORED_RESOURCES

    def _numbered(self, named: Site) -> Site:
        site = named._replace(name=stable_name(named.name, self._scope.namespace))
        return site._replace(number=self._counts[site] + 1)

    def _counted(self, named: Site) -> Site:
        with self._lock:
            site = self._numbered(named)
            self._counts[site._replace(number=1)] += 1
        self.on_site(site)
        return site

    def _fire(self, site: Site, what: str, *faults: FaultName) -> Injection | None:
        with self._lock:
            due = (each for each in self.injections if each.fault in faults and not each.told)
            if injection := next((each for each in due if each.aims_at(site)), None):
                injection.told = f"{what} {_DESCRIPTIONS[injection.fault]}."
        if injection:
            self._recorder.action("relay", injection.told)
        return injection

    def _end(self, injection: Injection) -> None:
        injection.is_over = True
        self._recorder.wake()

    def _hold(self, injection: Injection, is_enough: Callable[[], bool] = lambda: False) -> None:
        if injection.moment_s is None:
            self._recorder.wait(lambda: injection.is_released, self._scope.timeouts.case_s)
        else:
            self._recorder.wait(lambda: injection.is_released or is_enough(), injection.moment_s)

    def _let_another_write(self, injection: Injection, request: ApiRequest) -> None:
        """Let another write come first. A conflict needs a real one: a controller may await its event."""
        try:
            if injection.fault == FaultName.CONFLICT:
                touch = {"metadata": {"annotations": {objects.TOUCHED: str(self._recorder.now())}}}
                self._scope.fakes_client.patch(request.path.removesuffix("/status"), touch)
            else:
                revision = self._revision()
                self._hold(injection, lambda: self._recorder.last_write > revision)
        except SetupError as error:
            self._recorder.abort(f"The relay could not inject its fault. {error}")

    def _revision(self) -> int:
        listing = self._scope.fakes_client.request("GET", kinds.NAMESPACE.path(), query={"limit": "1"})
        return objects.version(listing)
