"""Injects one fault of --disturb into a case, and decides whether a failure after it counts.

The scheduler and the controller manager reach the API server through a relay (a proxy), and keep their own
identities. Each case first runs with no fault, while the relay notes their writes and watch events. Each of
those is a site, and a point is a site with the fault to inject there. A case that passed then runs once for
each point. Of points that have the same fault at the same write after the same steps, only one is tried.

A point reads like `answer-lost:kube-scheduler:create:pods/binding:pod-1:1`: the fault, the component or
controller, the verb, the resource, the object's name without its random parts, and which such write it is.
Events and leases get no faults. Neither do cases with a listed race, a second scheduler or API server,
thousands of pods, or a fault of their own.

A fault may change the steps that Kubernetes takes, but not the end state. After it has fired:

- The case fails if an invariant breaks or a detector finds something.
- It fails if a wait is met only after the component is restarted, since the component had lost track. That
  restart is not tried while it could rightly give one pending pod's room to another.
- An unmet expectation about the steps does not count, and the case goes on. Those are nominations, selected
  nodes, failed attempts, events, metrics, `world.expect`, `expect_never`, and anything in
  `world.unless_disturbed()`.
- Any other unmet expectation fails the case, unless the fault may rightly explain it.

If the fault may explain it, the case is skipped with one of these reasons:

- A component whose watch is delayed acts on stale data.
- Several pods, or for a controller several claims, were waiting, and a fault may change their order.
- A pod whose attempt has failed may be bound to another node than its nominated one.
- A preemptor evicts nobody else while one of its victims is terminating.
- A failed attempt waits out its backoff, which the scenario has made longer than a wait.
- The case depends on the order of scheduling attempts.
- An expectation about the steps had already gone unmet.
- A bare `assert` checks one moment, and a fault may shift the timing.

A point whose fault never fires counts as tried but gives no case. If --only names it, it is skipped.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.injector import Injection, Injector
from conformance.backends.scope import Scope
from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import CannotRun, ExpectationFailed, SetupError, SkipKind, Stalled
from conformance.providers.cluster import Launch
from conformance.relay.points import OF_WATCHES, FaultName, Point, Site

# How long each fault lasts. A lost answer is reported after the writer's watch has shown the write.
_MOMENTS_S = {FaultName.ANSWER_LOST: 0.3, FaultName.KILLED: 0}
_MOMENT_S = 2
# The pod garbage collector tries again only at its next round.
_CONTROLLERS_RETRY_S = 20
_MOST_ALIKE = 2
_NOT_FIRED = "The fault never fired: this run of the case did not have that write or watch event."


def site_digest(site: Site, actions: Iterable[str]) -> str:
    """Return a digest that is equal for two writes or events after the same steps, ignoring numbers."""
    steps = Counter(re.sub(r"[\w-]*\d[\w-]*", "", each) for each in actions)
    before = sorted((text, min(count, _MOST_ALIKE)) for text, count in steps.items())
    alike = site._replace(name=re.sub(r"\d", "", site.name), number=min(site.number, _MOST_ALIKE + 1))
    return hashlib.sha256(ascii([alike, before]).encode()).hexdigest()[:16]


class Disturbance:
    """The fault of --disturb, which the scenario knows nothing of. `restart` restarts its component."""

    def __init__(
        self,
        scope: Scope,
        point: Point,
        injector: Injector,
        launches: Mapping[str, Launch],
        restart: Callable[[], None],
    ) -> None:
        self._scope, self._recorder, self._launches = scope, scope.recorder, launches
        self._point, self._injector, self._restart = point, injector, restart
        moment_s = _MOMENTS_S.get(point.fault, _MOMENT_S)
        self._injection = Injection(point.fault, lambda site: site == point.site, moment_s)
        self._injector.injections.append(self._injection)
        self._has_rivals = self._had_rivals = False
        self._nominees: dict[str, str] = {}
        self.excused: list[str] = []
        """The expectations that failed after the fault, but do not fail the case."""
        for kind in (kinds.POD, kinds.CLAIM):
            self._recorder.subscribe(kind, self._note_rivals)
        if point.fault == FaultName.KILLED:
            # No scenario expects a program to be down that it has not stopped itself.
            self._scope.before_action.append(self.wait_over)
        if point.site.actor == "pod-garbage-collector":
            self._scope.extra_s += _CONTROLLERS_RETRY_S

    @property
    def told(self) -> str:
        return self._injection.told

    def wait_over(self) -> None:
        if not self._recorder.wait(lambda: not self._injection.is_active, self._scope.timeouts.start_s):
            self._recorder.abort(f"{self._point.site.component} did not recover from the fault. {self.told}")

    def end(self) -> None:
        self._injector.injections.clear()
        self.wait_over()

    def is_cured_by_restart(self, find: Callable[[], object]) -> bool:
        """Restart the component. If `find` then succeeds, the component had lost track of an object."""
        is_running = self._scope.cluster.is_running(self._point.site.component)
        if not self.told or not is_running or self._may_lose_reservation() or self._backs_off():
            return False
        self._restart()
        return bool(self._recorder.wait(find, self._scope.timeouts.wait_s / 2))

    def weighed(self, raised: BaseException | None) -> BaseException | None:
        """Return the exception that the case ends with: a skip if the fault may explain `raised`."""
        if not self.told:
            return raised or CannotRun(_NOT_FIRED, SkipKind.NOT_FIRED)
        if not isinstance(raised, AssertionError | SetupError) or self._recorder.abort_reason:
            return raised
        if isinstance(raised, Stalled) or not (why := self._excuse_for(raised)):
            return raised
        return CannotRun(f"The case took another course, which may be right, since {why}.\n{raised}")

    def _excuse_for(self, raised: BaseException) -> str | None:
        if self._point.fault in OF_WATCHES:
            return "a component whose watch is delayed acts on stale data"
        if self._had_rivals or self._has_rivals:
            return "several pods or claims were waiting, and a fault may change their order"
        if self._point.site.component == SCHEDULER and self._has_left_nominee():
            return "a pod whose attempt has failed may be bound to another node than its nominated one"
        if self._point.site.component == SCHEDULER and self._waits_for_victim():
            return "a preemptor evicts nobody else while one of its victims is terminating"
        if self._backs_off():
            return "a failed attempt waits out its backoff, which the scenario has made longer than a wait"
        if self.excused:
            return "an earlier expectation had already been excused after the fault"
        is_assert = isinstance(raised, AssertionError) and not isinstance(raised, ExpectationFailed)
        return "a bare assert checks one moment, and a fault may shift the timing" if is_assert else None

    def _note_rivals(self, changed: Object) -> None:
        self._had_rivals |= bool(self.told) and self._has_rivals
        claims = [each for each in self._recorder.all(kinds.CLAIM) if not objects.bound_volume(each)]
        binds_claims = self._point.site.component == CONTROLLER_MANAGER
        self._has_rivals = len(self._waiting_pods()) > 1 or (binds_claims and len(claims) > 1)
        if nominee := objects.nominated_node(changed):
            self._nominees[objects.uid(changed)] = nominee

    def _has_left_nominee(self) -> bool:
        nodes = {objects.uid(each): objects.bound_node(each) for each in self._recorder.all(kinds.POD)}
        return any(nodes.get(uid) not in (None, nominee) for uid, nominee in self._nominees.items())

    def _waits_for_victim(self) -> bool:
        nominees = set(filter(None, map(objects.nominated_node, self._waiting_pods())))
        leaving = filter(objects.is_terminating, self._recorder.all(kinds.POD))
        return any(objects.bound_node(each) in nominees for each in leaving)

    def _backs_off(self) -> bool:
        configuration = {**self._scope.cluster.spec.scheduler, **self._launches[SCHEDULER].scheduler}
        has_failed = "SchedulerError" in map(objects.unscheduled_reason, self._waiting_pods())
        return has_failed and configuration.get("podInitialBackoffSeconds", 0) >= self._scope.timeout_s

    def _may_lose_reservation(self) -> bool:
        """Return whether a restarted scheduler could rightly give the room of a pod in PreBind to another."""
        waiting = self._waiting_pods()
        is_reserving = any(objects.unscheduled_reason(each) != "Unschedulable" for each in waiting)
        return self._point.site.component == SCHEDULER and len(waiting) > 1 and is_reserving

    def _waiting_pods(self) -> list[Object]:
        pods = self._recorder.all(kinds.POD)
        return [each for each in pods if not objects.bound_node(each) and not objects.is_terminating(each)]
