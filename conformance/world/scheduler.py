"""The scheduler, as a scenario sees it, and the extenders that a scenario can give it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.extender import Extender, ExtenderScript
from conformance.base.components import SCHEDULER, program_of
from conformance.base.errors import CannotRun, SetupError, failure
from conformance.base.polling import poll
from conformance.base.versions import Version
from conformance.providers.abilities import Ability
from conformance.world import stalls
from conformance.world.component import Component
from conformance.world.context import Context
from conformance.world.node import NodeOrName
from conformance.world.pod import Pod

_ONE_POD_HANDLER = Version(1, 35)


@dataclass(frozen=True)
class Writes:
    """Requests that the scheduler sent about one pod, counted whether or not they changed anything."""

    nominations: int
    claim_updates: int
    """The scheduler sends one for each unprovisioned claim in each attempt that reaches PreBind."""
    bindings: int


class Scheduler(Component):
    """The scheduler starts with the first pod, so it knows every object that was created before that.

    Otherwise its watches would race, and it might judge the pod before it had seen the pod's claim.
    So create nodes, storage and claims first. Later objects reach it in no fixed order.
    """

    @property
    def is_missing(self) -> bool:
        """Whether pods are waiting, although the scenario has neither started nor stopped any scheduler."""
        has_run = any(program_of(name) == SCHEDULER for name, _ in self._context.starts)
        name = self._context.scope.configuration.scheduler_name
        waiting = (pod for pod in self._context.recorder.all(kinds.POD) if not objects.bound_node(pod))
        has_work = any(pod["spec"].get("schedulerName") == name for pod in waiting)
        return self._is_untouched and not has_run and has_work

    def before_pod(self) -> None:
        """Start the scheduler, unless the scenario has already started or stopped it."""
        if self._is_untouched and self.is_running:
            self._is_untouched = False
            stalls.let_settle(self._context)
        elif self._is_untouched:
            self.start()

    @contextmanager
    def _hearing_of_bound(self, pod: str) -> Iterator[None]:
        """After a block that creates a bound pod, wait until the scheduler knows of that pod.

        Before 1.35 bound and pending pods reach the scheduler through two handlers, in either order.
        """
        if Ability.TRACE_SCHEDULER in self._cluster.spec.lacks:
            yield
            stalls.let_settle(self._context)
        elif not self.is_running or self.version.at_least(_ONE_POD_HANDLER):
            yield
        else:
            heard_of = partial(self._cluster.inspect().scheduler_bound_pods, self.name)
            times_before, timeout_s = heard_of().count(pod), self._context.scope.timeout_s
            yield
            # This is not an error: if the scheduler never sees the pod, the scenario judges that.
            if not poll(lambda: heard_of().count(pod) > times_before or not self.is_running, timeout_s):
                self._context.recorder.action("scenario", f"go on, although {self} has not logged pod {pod}")

    def configure(self, fields: Object) -> None:
        """Merge these fields into the KubeSchedulerConfiguration, from the scheduler's next start on."""
        self._context.scope.require(Ability.CONFIGURE_SCHEDULER)
        self._context.change_launch(self.name, scheduler=fields)

    def flush_after(self, seconds: int) -> None:
        """From its next start on, the scheduler retries an unschedulable pod after `seconds`, not 300.

        It looks for such pods every 30 s, and `wait_woken` allows for that. Declare `Ability.DETECT_STALL`
        and `Ability.TRACE_SCHEDULER`.
        """
        self._context.scope.require(Ability.TRACE_SCHEDULER)
        self._context.change_launch(self.name, flush_after_s=seconds)

    def add_extender(
        self,
        *,
        refuses: Sequence[NodeOrName] = (),
        scores: Mapping[str, int] | None = None,
        blockers: Sequence[Pod] = (),
        binds: bool = False,
        fails_once: str = "",
        fields: Object | None = None,
    ) -> None:
        """Give the scheduler a fake extender, before it starts. Declare `Ability.HOLD_FILTER`.

        The extender `refuses` some nodes, for preemption too, and `scores` others by name, from 0 to 10.
        While a pod in `blockers` exists, it refuses that pod's node and adds the pod to the victims there.
        If it `binds`, the pod gets the annotation conformance.test/bound-by. `fails_once` names the call
        that fails once: filter, preempt or bind. `fields` are merged into its entry in the configuration.
        """
        self._context.scope.require(Ability.HOLD_FILTER, declared_as="[Ability.HOLD_FILTER]")
        blocking = [each.latest for each in blockers]
        script = ExtenderScript(list(map(str, refuses)), scores or {}, blocking, binds, fails_once)
        add_extender(self._context, Extender(self._context.scope, script), fields or {}, {})

    def wait_counted(self, metric: str, **labels: str) -> None:
        """Wait until `count` is above zero for this metric and these labels."""
        expected = f"{self} to count {' '.join([metric, *labels.values()])}"
        with self._context.unless_disturbed(), self._context.expectation(expected):
            if not poll(lambda: self.count(metric, **labels) > 0, self._context.scope.timeout_s):
                raise failure(expected, "it counted none")

    def stall_after_s(self) -> float:
        """Return how many idle seconds show that a pending pod does not fit, or was never requeued."""
        return stalls.past_backoff_s(self._context)

    def attempted(self) -> list[str]:
        """Return the pods that the scheduler has taken from its queue since it started, in order."""
        if self._context.is_disturbed:
            raise CannotRun("Depends on the order of scheduling attempts, which a fault may change.")
        return self._cluster.inspect().scheduler_attempts(self.name)

    def first_attempted(self) -> str:
        if attempts := self.attempted():
            return attempts[0]
        raise SetupError(
            "The scheduler's log shows no attempt. If a script starts it, forward -v=3 and its output."
        )

    def writes_about(self, pod: Pod) -> Writes:
        """Count the scheduler's writes about a pod. Call it once the pod is bound."""
        # The scheduler sends this event after its binding was answered, and so after it was audited.
        pod.wait_event("Scheduled")
        claims = objects.claim_names(pod.latest)
        writes = self._cluster.inspect().scheduler_writes()
        own = [write for write in writes if write.resource.startswith("pods") and write.name == pod.name]
        return Writes(
            nominations=sum(bool(objects.nominated_node(write.body)) for write in own),
            claim_updates=sum(w.resource == kinds.CLAIM.plural and w.name in claims for w in writes),
            bindings=sum(write.resource == "pods/binding" for write in own),
        )


def add_extender(context: Context, extender: Extender, entry: Object, configuration: Object) -> None:
    """Append an extender. `entry` is merged into its entry, and `configuration` into the scheduler's."""
    cluster = context.scope.cluster
    # A scheduler that an earlier case has left running has the relay's extender already.
    if cluster.is_running(SCHEDULER) and not cluster.spec.relays_questions:
        raise SetupError(
            "The scheduler is already running. Add a held filter or an extender before the first pod."
        )
    fields = context.launches[SCHEDULER].scheduler
    extenders = [*fields.get("extenders", []), extender.configuration | entry]
    context.change_launch(SCHEDULER, scheduler={**fields, **configuration, "extenders": extenders})


class HeldFilter:
    """An extender that pauses a scheduling attempt between the scheduler's snapshot and Reserve."""

    def __init__(self, context: Context) -> None:
        context.scope.require(Ability.HOLD_FILTER, declared_as="[Ability.HOLD_FILTER]")
        self._context, self._extender = context, Extender(context.scope, ExtenderScript())
        add_extender(context, self._extender, {}, {})

    @contextmanager
    def holding(self, pod_name: str) -> Iterator[None]:
        """In this block the pod's attempt does not get past its filters, and no other attempt begins.

        A preemptor is paused after it has found its candidates, and before it evicts any pod.
        Before the attempt goes on, the scheduler has heard of every change to a pod made in the block.
        """
        with self._context.action(f"hold the filter of pod {pod_name}"):
            self._extender.hold(pod_name)
        yield
        self.wait_reached()
        # Once the scheduler has queued a new pod, it has seen every earlier change to a pod.
        # The new pod has a scheduling gate, because binding it could wake another pod.
        scope = self._context.scope
        marker = scope.name("marker")
        spec = manifests.pod_spec() | {"schedulingGates": [{"name": "conformance.test/marker"}]}
        with self._context.action(f"create pod {marker}"):
            self._context.client.create(kinds.POD, {"metadata": {"name": marker}, "spec": spec})
        scope.poll_for(
            lambda: marker in scope.cluster.inspect().scheduler_pending_pods(SCHEDULER),
            f"The scheduler did not queue pod {marker}",
        )
        with self._context.action(f"release the filter of pod {pod_name}"):
            self._extender.release()

    def wait_reached(self) -> None:
        """Within `holding`, wait until the attempt has reached the extender."""
        with self._context.given():
            self._context.wait(
                "the held attempt to begin", lambda: self._extender.is_holding, lambda: "it had not"
            )
