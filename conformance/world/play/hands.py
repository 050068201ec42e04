"""Carries out one step on the cluster."""

from conformance.actors.pools import Pools
from conformance.actors.provisioner import RESOURCE_EXHAUSTED, Provisioner, Refusal
from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.history import format as entries
from conformance.world.admission import Admission
from conformance.world.play import steps, things
from conformance.world.play.manifests import KINDS, Manifests, difference
from conformance.world.play.steps import Step
from conformance.world.play.things import Traits, kind_of
from conformance.world.stage import Stage

_POOL_BYTES = 2**40
_OF_CSI_NODE = ("volume_limit", "lacks_driver")


class Hands:
    """A step that Kubernetes has overtaken, as by removing a victim or binding a claim, does nothing."""

    def __init__(self, stage: Stage, admission: Admission) -> None:
        self._stage = stage
        self._client = stage.client
        self._manifests = Manifests(stage.namespace, lambda value: admission.priority_class(value, True))
        self._around = (stage.client, stage.recorder, stage.nodes, stage.namespace)
        storage_class = self._manifests.real_name(things.CLASS)
        self._pools = Pools(*self._around, self._manifests.driver, storage_class, tracking=False)
        self._provisioner: Provisioner | None = None

    def carry_out(self, step: Step, before: Traits) -> None:
        match step.verb:
            case steps.CREATE:
                self._create(step.name, things.completed(step.name, step.traits))
            case steps.UPDATE:
                self._update(step.name, before, step.traits)
            case steps.DELETE | steps.FORCE_DELETE:
                self._delete(step.name, step.verb == steps.FORCE_DELETE)
            case _:
                self._answer(step.name, step.verb == steps.REJECT)

    def _path(self, name: str) -> str:
        return KINDS[kind_of(name)].path(self._stage.namespace, self._manifests.real_name(name))

    def _create(self, name: str, traits: Traits) -> None:
        kind = kind_of(name)
        if kind == things.NODE:
            self._stage.nodes.names.append(name)
            self._pools.resize(name, _POOL_BYTES)
        elif kind == things.POD:
            self._stage.nodes.hold_termination(name)
        created = self._stage.create(KINDS[kind], self._manifests.of(name, traits))
        if kind == things.NODE:
            # In a kubelet's order. It is this object, not the node, that wakes a pod at a volume limit.
            self._client.create(kinds.CSI_NODE, self._manifests.csi_node(name, traits))
        if kind == things.CLASS and traits["provisioner"] != things.ABSENT:
            self._start_provisioner(created, traits["provisioner"] == things.HOLDS)

    def _start_provisioner(self, storage_class: Object, holds: bool) -> None:
        self._provisioner = Provisioner(*self._around, storage_class, self._pools, holds)
        self._stage.actors.callback(self._provisioner.stop)
        for claim in self._stage.recorder.all(kinds.CLAIM):
            self._provisioner.look_at(objects.name(claim))

    def _update(self, name: str, before: Traits, change: Traits) -> None:
        (key,) = change
        after = {**before, **change}
        if key == "on":
            self._bind(name, after["on"])
        elif key in _OF_CSI_NODE:
            # A driver's entry cannot change, so it registers anew, as after a restart.
            for traits in ({**after, "lacks_driver": True}, after):
                self._client.patch(kinds.CSI_NODE.path(name=name), self._manifests.csi_node(name, traits))
        else:
            patch = difference(self._manifests.of(name, before), self._manifests.of(name, after))
            self._patch(name, patch, key)

    def _patch(self, name: str, patch: Object, key: str) -> None:
        live = self._stage.recorder.latest(KINDS[kind_of(name)], name)
        if live and key == "volume" and live["spec"].get("volumeName"):
            return
        if live and key == "tolerant":
            # Admission has added some, and none may be removed.
            patch["spec"]["tolerations"] += live["spec"].get("tolerations", [])
        if key in ("nominee", "ended") and not (live and bool(objects.bound_node(live)) == (key == "ended")):
            return
        if written := self._client.patch(self._path(name) + "/status" * ("status" in patch), patch):
            self._stage.wait_recorded(KINDS[kind_of(name)], written)

    def _bind(self, pod: str, node: str) -> None:
        live = self._stage.recorder.latest(kinds.POD, pod)
        if not live or objects.bound_node(live) or objects.is_terminating(live):
            return
        if not live["spec"].get("schedulingGates"):
            self._stage.recorder.record(entries.HAND_BINDING, uid=objects.uid(live))
            binding = {"metadata": {"name": pod}, "target": {"kind": "Node", "name": node}}
            self._client.request("POST", f"{self._path(pod)}/binding", binding)

    def _delete(self, name: str, force: bool) -> None:
        if name == things.CLASS and self._provisioner:
            self._provisioner.stop()
            self._provisioner = None
        self._client.delete(self._path(name), **({"gracePeriodSeconds": 0} if force else {}))
        if force:
            self._client.patch(self._path(name), {"metadata": {"finalizers": None}})
        if kind_of(name) == things.NODE:
            self._stage.nodes.remove(name)
            self._pools.remove(name)

    def _answer(self, claim: str, rejects: bool) -> None:
        if self._provisioner:
            script = self._provisioner.script(claim)
            if rejects:
                script.refusal = Refusal(RESOURCE_EXHAUSTED)
            else:
                script.held = False
            self._provisioner.look_at(claim)
