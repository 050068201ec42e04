"""Carries steps out in a world, one at a time."""

from typing import Any

from conformance.api import kinds, objects
from conformance.base.errors import SetupError, failure
from conformance.steps import model, oracle
from conformance.steps import traits as table
from conformance.steps.actions import Actions
from conformance.steps.asking import Answers, Asking, Difference, as_text, differences
from conformance.steps.effects import StepResult
from conformance.steps.manifests import Manifests
from conformance.steps.model import Inventory, Step
from conformance.steps.oracle import PodStates, Stranded
from conformance.steps.storage_state import StorageState, Unsettled
from conformance.steps.traits import Traits, kind_of
from conformance.steps.waits import Waits
from conformance.world import Ability, Pod, World

STORAGE = "storage"
_OF_STORAGE = (table.CLASS, table.CLAIM, table.VOLUME)


class StepRunner:
    """Carries out steps. docs/exploring.md lists their names and traits.

    Create it before any other object, in a scenario that declares `NEEDS`. A step does nothing if Kubernetes
    has made it pointless, for example by removing a victim or binding a claim. With `fast` the waits are so
    short that a slow pod may be taken for a stranded one. With `asks` the runner takes questions. With
    `twins` it finds stranded pods by asking about copies of them. For either, declare `NEEDS_TO_ASK`.
    """

    NEEDS = (Ability.DETECT_STALL, Ability.RUN_STEPS)
    NEEDS_TO_ASK = (*NEEDS, Ability.ASK_SCHEDULER)

    def __init__(self, world: World, *, fast: bool = False, asks: bool = False, twins: bool = False) -> None:
        world.require(Ability.RUN_STEPS)
        self._world, self._waits, self._manifests = world, Waits(world, fast), Manifests(world)
        self._inventory, self._actions = Inventory(), Actions(world, self._manifests)
        self._asking = Asking(world, self._manifests, self._inventory, asks) if asks or twins else None
        self._twins = twins
        self.results: list[StepResult] = []

    def create(self, name: str, /, **traits: Any) -> None:
        self.step(Step.of(model.CREATE, name, **traits))

    def blocked(self, name: str, /, **traits: Any) -> Pod:
        """Create a pod, and wait until it is unschedulable and only a later change can wake it."""
        self.create(name, **traits)
        pod = self._world.handle(Pod, self._manifests.key(name, traits))
        with self._world.given():
            pod.wait_parked()
        return pod

    def update(self, name: str, /, **trait: Any) -> None:
        self.step(Step.of(model.UPDATE, name, **trait))

    def delete(self, name: str) -> None:
        """Delete the object gracefully. Nothing finishes a pod's termination or an attachment's detach."""
        self.step(Step(model.DELETE, name))

    def force_delete(self, name: str) -> None:
        """Delete the object with no grace period, and remove its finalizers."""
        self.step(Step(model.FORCE_DELETE, name))

    def release(self, claim: str) -> None:
        self.step(Step(model.RELEASE, claim))

    def reject(self, claim: str) -> None:
        """Make the provisioner answer the claim's present or next request with "no room on that node"."""
        self.step(Step(model.REJECT, claim))

    def ask(self, name: str, /, **traits: Any) -> None:
        """Note a question, as `score` and `place` do. `answers` puts them all to the scheduler."""
        self.step(Step.of(model.ASK, name, **traits))

    def score(self, name: str, /, **traits: Any) -> None:
        self.step(Step.of(model.SCORE, name, **traits))

    def place(self, name: str, /, **traits: Any) -> None:
        self.step(Step.of(model.PLACE, name, **traits))

    def step(self, step: Step) -> None:
        world, before = self._world, dict(self._inventory.present.get(step.name, {}))
        self._inventory.apply(step)
        if step.is_question:
            return
        kind, is_creation = kind_of(step.name), step.verb == model.CREATE
        if is_creation and kind == table.POD and not (step.traits.get("on") or world.scheduler.is_running):
            self._waits.settle()
            world.scheduler.start()
        states = PodStates.now(world.history)
        with world.step(model.sentence(step, before)):
            self._actions.carry_out(step, before)
            if is_creation and kind == table.POD:
                self._waits.for_verdict(step.name)
            takes_questions = self._asking and not self._twins
            if takes_questions and all(map(objects.bound_node, world.history.all(kinds.POD))):
                self._wait_for_controllers(step, before or self._inventory.present[step.name])
            # Until the scheduler runs, only the volume controller cares about the order of the steps.
            elif world.scheduler.is_running or kind == table.CLASS or not is_creation:
                self._waits.settle()
        self.results.append(StepResult.between(step, states, PodStates.now(world.history)))

    def stranded(self) -> list[Stranded]:
        """Return the stranded pods. If a pod is refused and twins cannot tell, restart the scheduler."""
        done, states = [each.step for each in self.results], PodStates.now(self._world.history)
        if self._asking and self._twins and not states.has_reservations:
            found = list(self._asking.with_room_for_a_twin(states))
        else:
            found = self._waits.moved_by_restart()
        return [each for each in found if not oracle.is_miscount(each, done)]

    def answers(self) -> Answers:
        """Put the questions and return the answers. This starts the scheduler if it is not running."""
        return self._ready_to_ask().answers(places=True)

    def stale(self) -> list[Difference]:
        """Return the answers in which the scheduler that ran through the steps differs from a new one."""
        if not self._world.scheduler.is_running:
            raise SetupError("Only a running scheduler can be stale. Start it before the steps.")
        asking = self._ready_to_ask()
        running = asking.answers(places=False)
        self._world.scheduler.restart()
        return list(differences(running, asking.answers(places=False)))

    def storage(self) -> dict[str, str]:
        """Return the state of each claim and volume, once the controllers have finished."""
        self._wait_for_storage()
        return self._storage_state().in_words()

    def unsettled(self) -> list[Unsettled]:
        """Return what the volume controllers leave undone, or else what restarting them changes."""
        if found := self._wait_for_storage():
            return found
        if not (before := self._storage_state().in_words()):
            return []
        self._world.controller_manager.restart()
        self._world.wait_seen_by_volume_controller()
        after = self.storage()
        return [
            Unsettled(
                name,
                "changed-by-restart",
                f"{name} was {old}, and after a restart of the controller manager {new}",
            )
            for name in sorted({*before, *after})
            if (old := before.get(name, "absent")) != (new := after.get(name, "absent"))
        ]

    def expect_nobody_stranded(self) -> None:
        with self._world.expectation("no pod to be stranded"):
            if each := next(iter(self.stranded()), None):
                seen = f"it stalled: only after a scheduler restart was it {each.progress}"
                raise failure(f"{each.pod} to be woken", seen, f"The scheduler had said: {each.refusal}")

    def expect_nothing_stale(self) -> None:
        with self._world.expectation("the scheduler to answer as a new one does"):
            if each := next(iter(self.stale()), None):
                expected = (
                    f"`{each.part}` of {each.name} to be {as_text(each.there)}, as a new scheduler says"
                )
                raise failure(expected, f"the running one said {as_text(each.here)}")

    def expect_settled(self) -> None:
        with self._world.expectation("the volume controllers to finish"):
            if each := next(iter(self.unsettled()), None):
                raise failure("the volume controllers to finish", each.seen)

    def expect_answer(self, name: str, part: str, expected: object) -> None:
        """Fail unless this part of the answer is as expected. For `storage`, name a claim or a volume."""
        seen = self.storage().get(name) if part == STORAGE else self.answers()[name].get(part)
        self._world.expect(
            seen == expected, f"`{part}` of {name} to be {as_text(expected)}", f"it was {as_text(seen)}"
        )

    def _ready_to_ask(self) -> Asking:
        if not self._asking:
            raise SetupError("To put questions, write StepRunner(world, asks=True).")
        self._asking.fix_start_times()
        self._waits.before_asking()
        return self._asking

    def _wait_for_controllers(self, step: Step, traits: Traits) -> None:
        """Wait for the volume controllers and the kubelets. With no pod pending, nothing else can race."""
        kind = kind_of(step.name)
        if kind in _OF_STORAGE or traits.get("claims") or traits.get("ephemeral"):
            self._wait_for_storage()
        elif (step.verb, kind) == (model.CREATE, table.POD) and traits["on"] in self._inventory.present:
            self._waits.for_start(self._manifests.key(step.name, traits))

    def _wait_for_storage(self) -> list[Unsettled]:
        return self._waits.for_storage(self._storage_state, self._actions.attaches)

    def _storage_state(self) -> StorageState:
        return StorageState.now(self._world.history, self._manifests.step_name)
