"""Plays steps in a world, letting it come to rest after each, and asks the oracle."""

from collections.abc import Callable
from typing import Any

from conformance.api import kinds, objects
from conformance.base.errors import SetupError
from conformance.base.gates import SCHEDULER
from conformance.providers.abilities import Ability
from conformance.world import stalls
from conformance.world.play import oracle, steps, things
from conformance.world.play.effects import Played
from conformance.world.play.hands import Hands
from conformance.world.play.oracle import Standing, Stranded
from conformance.world.play.steps import Inventory, Step
from conformance.world.pod import Pod
from conformance.world.stage import failure
from conformance.world.world import World

# A hasty play rests for this share of a wait's time limit: 0.15 s by default.
_HASTY_REST = 0.0075
_HASTY_LIMIT = 0.25
# PreBind and the volume controller each look again after a second.
_POLL_S = 1.2


class Play:
    """Make it first, in a scenario that declares `Play.NEEDS`. docs/exploring.md lists names and traits.

    A `hasty` play rests so briefly that it may take a slow pod for a stranded one.
    """

    NEEDS = (Ability.DETECT_STALL, Ability.PLAY_STEPS)

    def __init__(self, world: World, *, hasty: bool = False) -> None:
        self._stage = stage = world._stage
        stage.require(Ability.PLAY_STEPS)
        self._scheduler = world.scheduler
        self._hands = Hands(stage, world._admission)
        self._inventory = Inventory()
        self._hasty = hasty
        self._rest_s = stage.usual_timeout_s * (_HASTY_REST if hasty else stalls.REST)
        self.played: list[Played] = []

    def create(self, name: str, /, **traits: Any) -> None:
        self.step(Step.of(steps.CREATE, name, **traits))

    def blocked(self, name: str, /, **traits: Any) -> Pod:
        """A starting state: a new pod that is refused, and that only a later change can wake."""
        pod = Pod(self._stage, name)
        self.create(name, **traits)
        with self._stage.given():
            pod.wait_parked()
        return pod

    def update(self, name: str, /, **trait: Any) -> None:
        self.step(Step.of(steps.UPDATE, name, **trait))

    def delete(self, name: str) -> None:
        """Gracefully. No kubelet finishes a pod's termination, and no attacher a detach."""
        self.step(Step.of(steps.DELETE, name))

    def force_delete(self, name: str) -> None:
        """With no grace period, and whatever finalizers it has."""
        self.step(Step.of(steps.FORCE_DELETE, name))

    def release(self, claim: str) -> None:
        self.step(Step.of(steps.RELEASE, claim))

    def reject(self, claim: str) -> None:
        """The provisioner answers the claim's present or next request with "no room on that node"."""
        self.step(Step.of(steps.REJECT, claim))

    def step(self, step: Step) -> None:
        stage, before = self._stage, dict(self._inventory.present.get(step.name, {}))
        self._inventory.apply(step)
        kind, is_creation = things.kind_of(step.name), step.verb == steps.CREATE
        if is_creation and kind == things.POD and not step.traits.get("on") and not self._is_scheduling:
            self._rest()
            self._scheduler.start()
        standing = Standing.now(stage.recorder)
        with stage.action(steps.sentence(step, before)):
            self._hands.carry_out(step, before)
        if is_creation and kind == things.POD:
            self._wait_for(lambda: _has_verdict(Standing.now(stage.recorder), step.name))
        # Until the scheduler runs, only the volume controller cares about the order of things.
        if self._is_scheduling or kind == things.CLASS or not is_creation:
            self._rest()
        self.played.append(Played.between(step, standing, Standing.now(stage.recorder)))

    def stranded(self) -> list[Stranded]:
        """It restarts the scheduler, if any pod is refused."""
        stage = self._stage
        if not self._is_scheduling:
            return []
        if not self._hasty and self._standing().suspects:
            self._wait_quiet(stalls.past_backoff_s(stage))
        before = self._standing()
        if not before.suspects:
            return []
        self._scheduler.stop()
        old_events = {objects.uid(event) for event in stage.recorder.all(kinds.EVENT)}
        self._scheduler.start()
        self._wait_for(lambda: self._are_judged_again(before, old_events))
        self._rest()
        if not self._hasty:
            self._wait_quiet(self._rest_s + _POLL_S)
        done = [each.step for each in self.played]
        return [
            each for each in oracle.stranded(before, self._standing()) if not oracle.is_miscount(each, done)
        ]

    def expect_nobody_stranded(self) -> None:
        with self._stage.expectation("no pod to be stranded"):
            for each in self.stranded():
                seen = f"it stalled: only after a scheduler restart was it {each.progress}"
                raise failure(f"{each.pod} to be woken", seen, f"The scheduler had said: {each.refusal}")

    @property
    def _is_scheduling(self) -> bool:
        return self._stage.cluster.is_running(SCHEDULER)

    def _standing(self) -> Standing:
        for kind in (kinds.POD, kinds.CLAIM) if not self._hasty else ():
            self._stage.recorder.catch_up(kind, self._stage.timeout_s)
        return Standing.now(self._stage.recorder)

    @property
    def _limit_s(self) -> float:
        return self._stage.timeout_s * (_HASTY_LIMIT if self._hasty else 1)

    def _wait_for(self, is_done: Callable[[], bool]) -> None:
        """On a busy machine a short rest can end before the scheduler has answered.

        Running out of time is no error: a pod can enter PreBind with nothing to show for it.
        """
        self._stage.recorder.wait(is_done, self._limit_s)

    def _are_judged_again(self, before: Standing, old_events: set[str]) -> bool:
        recorder = self._stage.recorder
        new_events = (each for each in recorder.all(kinds.EVENT) if objects.uid(each) not in old_events)
        refused = {
            each["involvedObject"]["name"] for each in new_events if each.get("reason") == "FailedScheduling"
        }
        moved = {each.pod for each in oracle.stranded(before, Standing.now(recorder))}
        return set(before.suspects) <= refused | moved

    def _rest(self) -> None:
        self._wait_quiet(self._rest_s)
        standing = Standing.now(self._stage.recorder)
        if self._is_scheduling and any(_may_be_polled(standing, pod) for pod in standing.pods):
            self._wait_quiet(_POLL_S)

    def _wait_quiet(self, quiet_s: float) -> None:
        stage = self._stage
        if not stalls.becomes_quiet(stage, quiet_s, bool, self._limit_s):
            raise SetupError(
                stage.recorder.trouble or f"The cluster did not come to rest in {self._limit_s:g} s."
            )


def _has_verdict(standing: Standing, pod: str) -> bool:
    item = standing.pods.get(pod)
    return not item or bool(
        objects.bound_node(item) or objects.unscheduled_reason(item) or standing.is_in_prebind(pod)
    )


def _may_be_polled(standing: Standing, pod: str) -> bool:
    """Whether it has claims, and no verdict that rules out PreBind."""
    item = standing.pods[pod]
    if objects.bound_node(item) or not objects.claim_names(item):
        return False
    is_ready = any(
        objects.selected_node(each) or objects.bound_volume(each) for each in standing.claims_of(pod)
    )
    return is_ready or objects.unscheduled_reason(item) in (None, "SchedulerError")
