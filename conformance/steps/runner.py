"""Carries steps out in a world, one at a time."""

from typing import Any

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.errors import failure
from conformance.steps import model, oracle
from conformance.steps import traits as table
from conformance.steps.effects import StepResult
from conformance.steps.manifests import KINDS, Manifests, difference
from conformance.steps.model import Inventory, Step
from conformance.steps.oracle import PodStates, Stranded
from conformance.steps.traits import Traits, kind_of
from conformance.steps.waits import Waits
from conformance.world import Ability, Node, Pod, Provisioner, World

_OF_CSI_NODE = ("volume_limit", "lacks_driver")


class StepRunner:
    """Make it first, in a scenario that declares its `NEEDS`. docs/exploring.md lists names and traits.

    A step that Kubernetes has overtaken, as by removing a victim or binding a claim, does nothing. With
    `fast` it waits so briefly that it may take a slow pod for a stranded one. `hasty` is that argument's
    released name.
    """

    NEEDS = (Ability.DETECT_STALL, Ability.RUN_STEPS)

    def __init__(self, world: World, *, fast: bool = False, hasty: bool = False) -> None:
        world.require(Ability.RUN_STEPS)
        self._world, self._waits, self._manifests = world, Waits(world, fast or hasty), Manifests(world)
        self._inventory = Inventory()
        self._provisioner: Provisioner | None = None
        self.results: list[StepResult] = []
        # Its released name.
        self.played = self.results

    def create(self, name: str, /, **traits: Any) -> None:
        self.step(Step.of(model.CREATE, name, **traits))

    def blocked(self, name: str, /, **traits: Any) -> Pod:
        """A starting state: a new pod that is refused, and that only a later change can wake."""
        self.create(name, **traits)
        pod = self._world.handle(Pod, name)
        with self._world.given():
            pod.wait_parked()
        return pod

    def update(self, name: str, /, **trait: Any) -> None:
        self.step(Step.of(model.UPDATE, name, **trait))

    def delete(self, name: str) -> None:
        """Gracefully. No kubelet finishes a pod's termination, and no attacher a detach."""
        self.step(Step(model.DELETE, name))

    def force_delete(self, name: str) -> None:
        """With no grace period, and whatever finalizers it has."""
        self.step(Step(model.FORCE_DELETE, name))

    def release(self, claim: str) -> None:
        self.step(Step(model.RELEASE, claim))

    def reject(self, claim: str) -> None:
        """The provisioner answers the claim's present or next request with "no room on that node"."""
        self.step(Step(model.REJECT, claim))

    def step(self, step: Step) -> None:
        world, before = self._world, dict(self._inventory.present.get(step.name, {}))
        self._inventory.apply(step)
        kind, is_creation = kind_of(step.name), step.verb == model.CREATE
        if is_creation and kind == table.POD and not (step.traits.get("on") or world.scheduler.is_running):
            self._waits.settle()
            world.scheduler.start()
        states = PodStates.now(world.history)
        with world.step(model.sentence(step, before)):
            self._carry_out(step, before)
            if is_creation and kind == table.POD:
                self._waits.for_verdict(step.name)
            # Until the scheduler runs, only the volume controller cares about the order of the steps.
            if world.scheduler.is_running or kind == table.CLASS or not is_creation:
                self._waits.settle()
        self.results.append(StepResult.between(step, states, PodStates.now(world.history)))

    def stranded(self) -> list[Stranded]:
        """It restarts the scheduler, if any pod is refused."""
        done = [each.step for each in self.results]
        return [each for each in self._waits.moved_by_restart() if not oracle.is_miscount(each, done)]

    def expect_nobody_stranded(self) -> None:
        with self._world.expectation("no pod to be stranded"):
            for each in self.stranded():
                seen = f"it stalled: only after a scheduler restart was it {each.progress}"
                raise failure(f"{each.pod} to be woken", seen, f"The scheduler had said: {each.refusal}")

    def _carry_out(self, step: Step, before: Traits) -> None:
        match step.verb:
            case model.CREATE:
                self._create(step.name, table.completed(step.name, step.traits))
            case model.UPDATE:
                self._update(step.name, before, step.traits)
            case model.DELETE | model.FORCE_DELETE:
                self._delete(step.name, step.verb == model.FORCE_DELETE)
            case model.RELEASE if self._provisioner:
                self._provisioner.release(step.name)
            case model.REJECT if self._provisioner:
                self._provisioner.reject(step.name)

    def _create(self, name: str, traits: Traits) -> None:
        world, kind, manifest = self._world, kind_of(name), self._manifests.of(name, traits)
        if kind == table.NODE:
            # It is the CSINode that follows, not the node, that wakes a pod at a volume limit.
            world.node(name, fields=manifest, csi_drivers=self._manifests.csi_drivers(name, traits))
            return
        if kind == table.POD:
            world.handle(Pod, name).hold_termination()
        created = world.client.create(KINDS[kind], manifest)
        if kind == table.CLASS and traits["provisioner"] != table.ABSENT:
            self._provisioner = world.provisioner(created, hold=traits["provisioner"] == table.HOLDS)

    def _update(self, name: str, before: Traits, change: Traits) -> None:
        (key,), after = change, {**before, **change}
        live = self._world.history.latest(KINDS[kind_of(name)], name)
        if key == "on":
            if live and _can_be_bound(live):
                self._world.handle(Pod, name).bind(after["on"])
        elif key in _OF_CSI_NODE:
            # A driver's entry cannot change, so it registers anew, as after a restart.
            for drivers in ([], self._manifests.csi_drivers(name, after)):
                self._world.client.patch(kinds.CSI_NODE, name, {"spec": {"drivers": drivers}})
        elif not _is_overtaken(key, live):
            patch = difference(self._manifests.of(name, before), self._manifests.of(name, after))
            if live and key == "tolerant":
                # Admission has added some, and none may be removed.
                patch["spec"]["tolerations"] += live["spec"].get("tolerations", [])
            subresource = "status" if "status" in patch else ""
            self._world.client.patch(
                KINDS[kind_of(name)], self._manifests.real_name(name), patch, subresource
            )

    def _delete(self, name: str, force: bool) -> None:
        if kind_of(name) == table.NODE:
            self._world.handle(Node, name).delete()
            return
        if name == table.CLASS and self._provisioner:
            self._provisioner.stop()
            self._provisioner = None
        kind, name = KINDS[kind_of(name)], self._manifests.real_name(name)
        self._world.client.delete(kind, name, force=force)
        if force:
            self._world.client.patch(kind, name, {"metadata": {"finalizers": None}})


def _can_be_bound(pod: Object) -> bool:
    return not (objects.bound_node(pod) or objects.is_terminating(pod) or pod["spec"].get("schedulingGates"))


def _is_overtaken(key: str, live: Object | None) -> bool:
    if key in ("nominee", "ended"):
        return not live or bool(objects.bound_node(live)) != (key == "ended")
    return bool(key == "volume" and live and live["spec"].get("volumeName"))
