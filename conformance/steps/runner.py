"""Applies steps to a cluster, one at a time, and waits for Kubernetes to finish reacting to each."""

from collections.abc import Callable
from typing import Any

from conformance.api import kinds, objects
from conformance.base.errors import Details, PodSign, SetupError, failure
from conformance.steps import model, pod_states
from conformance.steps import traits as table
from conformance.steps.actions import Actions
from conformance.steps.asking import STORAGE, Answers, Asking, Bank, Difference, as_text, differences
from conformance.steps.manifests import Manifests
from conformance.steps.model import Inventory, Step
from conformance.steps.pod_states import PodStates, StepResult, Stranded
from conformance.steps.storage_state import StorageState, Unsettled
from conformance.steps.traits import kind_of
from conformance.world import Ability, Pod, World

_OF_STORAGE = (table.CLASS, table.CLAIM, table.VOLUME)
# PreBind polls claims every second, and so does the volume controller with the suite's tuning.
_POLL_S = 1.2
# The attach/detach controller syncs every 0.1 s, and needs several syncs to attach a volume.
_ATTACH_S = 0.6
# A binding that meets no conflict takes less than this.
_BIND_S = 0.1


class StepRunner:
    """Carries out steps. steps/traits.py defines the names and traits that they take.

    Create it before any other object, in a scenario that declares `NEEDS`. A step does nothing if Kubernetes
    has made it pointless, for example by removing a victim or binding a claim. With `fast` the waits are so
    short that a slow pod may be taken for one that the scheduler has failed to wake.

    `asks` allows the steps `ask`, `score` and `place`, which ask the scheduler where it would put a test pod.
    With `twins`, a waiting pod counts as forgotten if the scheduler would place a new copy of it. For either,
    declare `NEEDS_TO_ASK` instead.

    Such a scenario is skipped with real nodes or a real CSI driver.

        runner = StepRunner(world)
        runner.create("node-1")
        runner.create("pod-1", on="node-1", anti_affinity=["red by zone"])
        blocked = runner.blocked("pod-2", labels=["red"])
        runner.create("node-2", zone="b")
        blocked.wait_woken("node-2")
    """

    NEEDS = (Ability.DETECT_STALL, Ability.RUN_STEPS)
    NEEDS_TO_ASK = (*NEEDS, Ability.ASK_SCHEDULER)

    def __init__(
        self,
        world: World,
        *,
        fast: bool = False,
        asks: bool = False,
        twins: bool = False,
        bank: Bank | None = None,
    ) -> None:
        """`bank` is for `explore`, whose test pods are relayed, and are admitted once for all its worlds."""
        world.require(Ability.RUN_STEPS)
        self._world, self._history, self._manifests = world, world.history, Manifests(world)
        self._inventory, self._actions = Inventory(), Actions(world, self._manifests)
        self._asking = Asking(world, self._manifests, self._inventory, asks, bank) if asks or twins else None
        self._fast, self._twins = fast, twins
        self._quiet_s = world.timeouts.fast_quiet_s if fast else world.timeouts.quiet_s
        self.results: list[StepResult] = []
        self.last_answers: Answers = {}
        self._last_quiet: tuple[float, int] | None = None
        """How long the cluster was last quiet, and after which write, if no step has come since."""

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
        """Make the provisioner serve a claim that it is holding back."""
        self.step(Step(model.RELEASE, claim))

    def reject(self, claim: str) -> None:
        """Make the provisioner answer the claim's present or next request with "no room on that node"."""
        self.step(Step(model.REJECT, claim))

    def ask(self, name: str, /, **traits: Any) -> None:
        """Queue a test pod, as `score` and `place` do. `answers` then asks the scheduler about them all.

        These steps come after all others, and a case can have one `place`, as its last step.
        """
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
        is_new_pod = is_creation and kind == table.POD
        if is_new_pod and not (step.traits.get("on") or world.scheduler.is_running):
            self._settle()
            world.scheduler.start()
        states, self._last_quiet = self._states(), None
        with world.step(model.sentence(step, before)):
            self._actions.carry_out(step, before)
            # The scheduler tries no member of a gang before it has them all.
            if is_new_pod and not step.traits.get("gang"):
                self._wait_for(lambda: self._states().has_verdict(step.name))
            traits, takes_questions = before or step.traits, self._asking and not self._twins
            # With no pod pending, only the volume controllers and the kubelets can race with the next step.
            if takes_questions and not self._has_pending_pods():
                is_of_storage = kind in _OF_STORAGE or traits.get("claims") or traits.get("ephemeral")
                if is_of_storage and self._is_foreseeable(step):
                    self._hurry_storage()
                elif is_of_storage:
                    self._wait_for_storage()
                elif is_new_pod and traits.get("on") in self._inventory.present:
                    key, latest = self._manifests.key(step.name, traits), world.history.latest
                    self._wait_for(lambda: objects.phase(latest(kinds.POD, key) or {}) != "Pending")
            # Until the scheduler runs, only the volume controller cares about the order of the steps.
            elif world.scheduler.is_running or kind == table.CLASS or not is_creation:
                self._settle()
        self.results.append(StepResult.between(step, states, self._states()))

    def stranded(self) -> list[Stranded]:
        """Return the pods that stay unschedulable although they fit. This may restart the scheduler."""
        done, states = [each.step for each in self.results], self._states()
        has_gangs = self._inventory.of_kind(table.GANG)
        if self._asking and self._twins and not (states.has_reservations or has_gangs):
            found = list(self._asking.with_room_for_a_twin(states))
        else:
            found = self._moved_by_restart()
        return [each for each in found if not pod_states.is_miscount(each, done)]

    def answers(self) -> Answers:
        """Return the scheduler's answer for each queued test pod. This starts a stopped scheduler."""
        self.last_answers = self._ready_to_ask(self._has_pending_pods()).answers(places=True)
        return self.last_answers

    def stale(self) -> list[Difference]:
        """Return the answers in which the scheduler that ran through the steps differs from a new one."""
        if not self._world.scheduler.is_running:
            raise SetupError("A stopped scheduler has no cache to check. Start it before the steps.")
        asking = self._ready_to_ask(outlasts_backoff=True)
        self.last_answers = asking.answers(places=False)
        self._world.scheduler.restart()
        return list(differences(self.last_answers, asking.answers(places=False)))

    def storage(self) -> dict[str, str]:
        """Describe the phase and binding of each claim and volume, once the controllers have finished."""
        self._wait_for_storage()
        return self._storage_state().in_words()

    def unsettled(self) -> list[Unsettled]:
        """Return what the volume controllers leave undone, or else what restarting them changes."""
        if found := self._wait_for_storage():
            return found
        if not (before := self._storage_state().in_words()):
            return []
        self._world.controller_manager.restart()
        self._last_quiet = None
        self._world.wait_seen_by_volume_controller()
        after = self.storage()
        for name in sorted({*before, *after}):
            if (old := before.get(name, "absent")) != (new := after.get(name, "absent")):
                seen = f"{name} was {old}, and after a restart of the controller manager {new}"
                found.append(Unsettled(name, "changed-by-restart", seen))
        return found

    def expect_nobody_stranded(self) -> None:
        with self._world.expectation("no pod to be stranded"):
            if each := next(iter(self.stranded()), None):
                seen = f"it stalled: only after a scheduler restart was it {each.progress}"
                raise failure(
                    f"{each.pod} to be woken",
                    seen,
                    Details(f"The scheduler had said: {each.refusal}", pod=each.pod, sign=PodSign.STUCK),
                )

    def expect_nothing_stale(self) -> None:
        with self._world.expectation("the scheduler to answer as a new one does"):
            if each := next(iter(self.stale()), None):
                expected = f"`{each.part}` of {each.name} to be {as_text(each.there)}"
                raise failure(
                    f"{expected}, as a new scheduler says", f"the running one said {as_text(each.here)}"
                )

    def expect_settled(self) -> None:
        with self._world.expectation("the volume controllers to finish"):
            if each := next(iter(self.unsettled()), None):
                raise failure("the volume controllers to finish", each.seen)

    def expect_answer(self, name: str, part: str, expected: object) -> None:
        """Fail if key `part` of pod `name`'s answer is not `expected`. `storage` takes a claim or volume."""
        seen = self.storage().get(name) if part == STORAGE else self.answers()[name].get(part)
        self._world.expect(
            seen == expected, f"`{part}` of {name} to be {as_text(expected)}", f"it was {as_text(seen)}"
        )

    def _ready_to_ask(self, outlasts_backoff: bool) -> Asking:
        if not self._asking:
            raise SetupError("This runner cannot query the scheduler. Write StepRunner(world, asks=True).")
        self._asking.fix_start_times()
        scheduler = self._world.scheduler
        if scheduler.is_running:
            # The scheduler needs time to receive every event.
            self._wait_quiet(
                scheduler.stall_after_s() if outlasts_backoff and not self._fast else self._quiet_s
            )
        else:
            self._wait_quiet(self._quiet_s)
            scheduler.start()
        return self._asking

    def _moved_by_restart(self) -> list[Stranded]:
        scheduler = self._world.scheduler
        if not scheduler.is_running:
            return []
        if not self._fast and self._latest_states().suspects:
            self._wait_quiet(scheduler.stall_after_s())
        before = self._latest_states()
        if not before.suspects:
            return []
        scheduler.stop()
        old_events = {objects.uid(event) for event in self._history.all(kinds.EVENT)}

        def are_judged_again() -> bool:
            new = (each for each in self._history.all(kinds.EVENT) if objects.uid(each) not in old_events)
            refusals = (each for each in new if each.get("reason") == "FailedScheduling")
            refused = {each["involvedObject"]["name"] for each in refusals}
            moved = {each.pod for each in pod_states.stranded(before, self._states())}
            return set(before.suspects) <= refused | moved

        scheduler.start()
        self._last_quiet = None
        self._wait_for(are_judged_again)
        self._settle()
        if not self._fast:
            self._wait_quiet(self._quiet_s + _POLL_S)
        return list(pod_states.stranded(before, self._latest_states()))

    def _settle(self) -> None:
        self._wait_quiet(self._quiet_s)
        if self._is_mid_binding():
            self._history.wait(lambda: not self._is_mid_binding(), self._world.timeout_s)
            self._wait_quiet(self._quiet_s)
        states = self._states()
        if self._world.scheduler.is_running and any(map(states.may_be_polled, states.pods)):
            self._wait_quiet(_POLL_S)

    def _is_mid_binding(self) -> bool:
        """Return whether a volume is bound to a claim that is still Pending. The next sync binds that too."""
        taken = {each["spec"].get("claimRef", {}).get("uid") for each in self._history.all(kinds.VOLUME)}
        claims = self._history.all(kinds.CLAIM)
        return any(objects.uid(each) in taken and objects.phase(each) == "Pending" for each in claims)

    def _is_foreseeable(self, step: Step) -> bool:
        """Return whether `StorageState` shows all that controllers and fakes have to do after the step."""
        of_class = self._inventory.present.get(table.CLASS, {})
        is_provisioned = step.traits.get("selected") or of_class.get("immediate")
        has_other_writers = is_provisioned or step.traits.get("ephemeral") or self._actions.attaches
        return step.verb == model.CREATE and step.name != table.CLASS and not has_other_writers

    def _has_pending_pods(self) -> bool:
        return not all(map(objects.bound_node, self._history.all(kinds.POD)))

    def _hurry_storage(self) -> None:
        def is_done() -> bool:
            return not self._storage_state().is_changing

        if not self._history.wait(is_done, _BIND_S):
            # After a conflict, the volume controller waits for its next sync or for a change of the claim.
            touch = {"metadata": {"annotations": {objects.TOUCHED: str(len(self.results))}}}
            for each in self._storage_state().unsettled():
                if kind_of(each.name) == table.CLAIM:
                    self._world.client.patch(kinds.CLAIM, each.name, touch)
            self._wait_for(is_done)

    def _wait_for_storage(self) -> list[Unsettled]:
        """Wait for the volume controllers to finish, and return what they have not done in time."""
        quiet_s = max(self._quiet_s, _ATTACH_S if self._actions.attaches else 0)
        self._wait_quiet(quiet_s)
        if any(self._storage_state().unsettled()):
            self._wait_for(lambda: not any(self._storage_state().unsettled()))
            self._wait_quiet(quiet_s)
        return list(self._storage_state().unsettled())

    def _wait_quiet(self, quiet_s: float) -> None:
        if self._has_pending_pods():
            self._world.wait_at_rest(quiet_s, self._timeout_s)
        elif self._last_quiet != (quiet_s, self._history.last_write):
            # To read the scheduler's queue costs more than most steps, and with no pod pending it is empty.
            if not self._history.wait_quiet(quiet_s, self._timeout_s, bool):
                self._world.wait_at_rest(quiet_s, self._timeout_s)
            self._last_quiet = quiet_s, self._history.last_write

    def _wait_for(self, is_done: Callable[[], bool]) -> None:
        """Wait for the condition, since on a busy machine a quiet time can end before the scheduler acts.

        Running out of time is no error: a pod can enter PreBind with nothing to show for it.
        """
        self._history.wait(is_done, self._timeout_s)

    @property
    def _timeout_s(self) -> float:
        return self._world.timeouts.fast_wait_s if self._fast else self._world.timeout_s

    def _states(self) -> PodStates:
        return PodStates.now(self._history)

    def _latest_states(self) -> PodStates:
        if not self._fast:
            for kind in (kinds.POD, kinds.CLAIM):
                self._history.catch_up(kind, self._world.timeout_s)
        return self._states()

    def _storage_state(self) -> StorageState:
        return StorageState.now(self._history, self._manifests.step_name)
