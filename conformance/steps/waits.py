"""Waits for Kubernetes to finish reacting to a step, or to a restart of the scheduler."""

from collections.abc import Callable

from conformance.api import kinds, objects
from conformance.steps import oracle
from conformance.steps.oracle import PodStates, Stranded
from conformance.steps.storage_state import StorageState, Unsettled
from conformance.world import World

# PreBind looks again after a second, and so does the volume controller with the suite's tuning.
_POLL_S = 1.2
# The attach/detach controller looks every tenth of a second, and an attachment takes it several looks.
_ATTACH_S = 0.6


class Waits:
    def __init__(self, world: World, fast: bool) -> None:
        self._world, self._history, self._fast = world, world.history, fast
        self._quiet_s = world.timeouts.fast_quiet_s if fast else world.timeouts.quiet_s

    def settle(self) -> None:
        self._wait_quiet(self._quiet_s)
        if self._is_mid_binding():
            self._history.wait(lambda: not self._is_mid_binding(), self._world.timeout_s)
            self._wait_quiet(self._quiet_s)
        states = PodStates.now(self._history)
        if self._world.scheduler.is_running and any(_may_be_polled(states, pod) for pod in states.pods):
            self._wait_quiet(_POLL_S)

    def for_verdict(self, pod: str) -> None:
        self._wait_for(lambda: _has_verdict(PodStates.now(self._history), pod))

    def for_start(self, key: str) -> None:
        """Wait until a bound pod without volumes has started."""
        self._wait_for(lambda: objects.phase(self._history.latest(kinds.POD, key) or {}) != "Pending")

    def for_storage(self, state: Callable[[], StorageState], attaches: bool) -> list[Unsettled]:
        """Wait for the volume controllers to finish, and return what they have not done in time."""
        quiet_s = max(self._quiet_s, _ATTACH_S * attaches)
        self._wait_quiet(quiet_s)
        if any(state().unsettled()):
            self._wait_for(lambda: not any(state().unsettled()))
            self._wait_quiet(quiet_s)
        return list(state().unsettled())

    def before_asking(self) -> None:
        """Start the scheduler, or give a running one time to receive every event."""
        scheduler = self._world.scheduler
        self._wait_quiet(
            scheduler.stall_after_s() if scheduler.is_running and not self._fast else self._quiet_s
        )
        if not scheduler.is_running:
            scheduler.start()

    def moved_by_restart(self) -> list[Stranded]:
        scheduler = self._world.scheduler
        if not scheduler.is_running:
            return []
        if not self._fast and self._states().suspects:
            self._wait_quiet(scheduler.stall_after_s())
        before = self._states()
        if not before.suspects:
            return []
        scheduler.stop()
        old_events = {objects.uid(event) for event in self._history.all(kinds.EVENT)}
        scheduler.start()
        self._wait_for(lambda: self._are_judged_again(before, old_events))
        self.settle()
        if not self._fast:
            self._wait_quiet(self._quiet_s + _POLL_S)
        return list(oracle.stranded(before, self._states()))

    @property
    def _timeout_s(self) -> float:
        return self._world.timeouts.fast_wait_s if self._fast else self._world.timeout_s

    def _wait_quiet(self, quiet_s: float) -> None:
        self._world.wait_at_rest(quiet_s, self._timeout_s)

    def _wait_for(self, is_done: Callable[[], bool]) -> None:
        """Wait for the condition, since on a busy machine a quiet time can end before the scheduler acts.

        Running out of time is no error: a pod can enter PreBind with nothing to show for it.
        """
        self._history.wait(is_done, self._timeout_s)

    def _is_mid_binding(self) -> bool:
        """Return whether a claim is half bound. The next sync finishes that, and would wake the pod."""
        references = (each["spec"].get("claimRef", {}) for each in self._history.all(kinds.VOLUME))
        taken = {each.get("uid") for each in references}
        return any(
            objects.uid(claim) in taken and objects.phase(claim) == "Pending"
            for claim in self._history.all(kinds.CLAIM)
        )

    def _states(self) -> PodStates:
        if not self._fast:
            for kind in (kinds.POD, kinds.CLAIM):
                self._history.catch_up(kind, self._world.timeout_s)
        return PodStates.now(self._history)

    def _are_judged_again(self, before: PodStates, old_events: set[str]) -> bool:
        new_events = (each for each in self._history.all(kinds.EVENT) if objects.uid(each) not in old_events)
        refused = {
            each["involvedObject"]["name"] for each in new_events if each.get("reason") == "FailedScheduling"
        }
        moved = {each.pod for each in oracle.stranded(before, PodStates.now(self._history))}
        return set(before.suspects) <= refused | moved


def _has_verdict(states: PodStates, pod: str) -> bool:
    item = states.pods.get(pod)
    return not item or bool(
        objects.bound_node(item) or objects.unscheduled_reason(item) or states.is_in_prebind(pod)
    )


def _may_be_polled(states: PodStates, pod: str) -> bool:
    """Return whether the pod has claims and may be in PreBind, which polls them."""
    item = states.pods[pod]
    if objects.bound_node(item) or not objects.claim_names(item):
        return False
    is_ready = any(
        objects.selected_node(each) or objects.bound_volume(each) for each in states.claims_of(pod)
    )
    return is_ready or objects.unscheduled_reason(item) in (None, "SchedulerError")
