"""Sends the API requests that a step stands for."""

from json_merge_patch import create_patch

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.api.objects import pod_requests
from conformance.steps import model
from conformance.steps import traits as table
from conformance.steps.manifests import DEVICE_CLASS, KINDS, Manifests, start_time
from conformance.steps.model import Step
from conformance.steps.traits import Traits, kind_of
from conformance.world import Node, Pod, Provisioner, World


class Actions:
    def __init__(self, world: World, manifests: Manifests) -> None:
        self._world, self._manifests = world, manifests
        self._provisioner: Provisioner | None = None
        self._has_device_class = False
        self.attaches = False

    def carry_out(self, step: Step, before: Traits) -> None:
        match step.verb:
            case model.CREATE:
                self._create(step.name, table.completed(step.name, step.traits))
            case model.UPDATE:
                self._update(step.name, before, step.traits)
            case model.DELETE | model.FORCE_DELETE:
                self._delete(step.name, before, step.verb == model.FORCE_DELETE)
            case model.RELEASE if self._provisioner:
                self._provisioner.release(step.name)
            case model.REJECT if self._provisioner:
                self._provisioner.reject(step.name)

    def _create(self, name: str, traits: Traits) -> None:
        world, kind = self._world, kind_of(name)
        if kind == table.GANG:
            world.gang(traits["size"], name=name)
            return
        manifest = self._manifests.of(name, traits)
        if kind == table.NODE:
            # This creates the CSINode after the node. Only that event wakes a pod at a volume limit.
            world.node(name, fields=manifest, csi_drivers=self._manifests.csi_drivers(name, traits))
            return
        # Watch this kind, so that a step ends only when the API server's cache has the new object.
        world.history.include(KINDS[kind])
        if kind == table.NAMESPACE:
            (made,) = world.namespaces(1, labels=objects.labels(manifest))
            self._manifests.second_namespace = made.name
            return
        if kind == table.POD:
            pod = world.handle(Pod, self._manifests.key(name, traits))
            pod.hold_termination()
            pod.start_at(start_time(name))
        if kind in (table.SLICE, table.DEVICE_CLAIM) and not self._has_device_class:
            self._has_device_class = True
            world.client.create(kinds.DEVICE_CLASS, manifests.device_class(DEVICE_CLASS))
        if traits.get("attaches") and not self.attaches:
            self.attaches = True
            world.attacher(self._manifests.driver)
        created = world.client.create(KINDS[kind], manifest)
        if kind == table.CLASS and traits["provisioner"] != table.ABSENT:
            hold = traits["provisioner"] == table.HOLDS
            self._provisioner = world.provisioner(created, hold=hold, topology_keys=[objects.ZONE])

    def _update(self, name: str, before: Traits, change: Traits) -> None:
        (key,), after = change, {**before, **change}
        address = self._manifests.key(name, before)
        live = self._world.history.latest(KINDS[kind_of(name)], address)
        if key == "on":
            if live and _can_be_bound(live):
                self._world.handle(Pod, address).bind(after["on"])
        elif key == "resized":
            if live and before["cpu"] and not (before["pod_cpu"] or objects.has_ended(live)):
                self._resize(address, live, after["resized"])
        elif key in ("volume_limit", "lacks_driver"):
            # A driver's entry in a CSINode is immutable, so remove it and add it again, as a restart does.
            for drivers in ([], self._manifests.csi_drivers(name, after)):
                self._world.client.patch(kinds.CSI_NODE, name, {"spec": {"drivers": drivers}})
        elif not _is_outdated(key, live):
            patch = create_patch(self._manifests.of(name, before), self._manifests.of(name, after))
            if live and key == "tolerant":
                # Admission has added tolerations, and none may be removed.
                patch["spec"]["tolerations"] += live["spec"].get("tolerations", [])
            if live and kind_of(name) == table.SLICE:
                patch.setdefault("spec", {})["pool"] = {"generation": live["spec"]["pool"]["generation"] + 1}
            subresource = "status" if "status" in patch else ""
            self._world.client.patch(KINDS[kind_of(name)], address, patch, subresource)

    def _resize(self, key: str, pod: Object, cpus: int) -> None:
        """Resize the pod's spec, and leave the old size in its status, as during a resize in progress."""
        *decoys, main = pod["spec"]["containers"]
        container = manifests.merged(main, {"resources": {"requests": {"cpu": str(cpus)}}})
        resized = {"spec": {"containers": [*decoys, container]}}
        if node_name := objects.bound_node(pod):
            node = self._world.history.latest(kinds.NODE, node_name) or {}
            room = node.get("status", {}).get("allocatable", {})
            asked = pod_requests(manifests.merged(pod, resized))
            # Newer API servers refuse a resize beyond the node's allocatable resources.
            if any(amount > objects.quantity(room.get(name, 0)) for name, amount in asked.items()):
                return
        if statuses := pod["status"].get("containerStatuses"):
            sizes = (each["resources"] for each in pod["spec"]["containers"])
            in_force = ({"resources": each, "allocatedResources": each.get("requests")} for each in sizes)
            status = {"containerStatuses": [old | new for old, new in zip(statuses, in_force, strict=True)]}
            self._world.client.patch(kinds.POD, key, {"status": status}, "status")
        self._world.client.patch(kinds.POD, key, resized, "resize")

    def _delete(self, name: str, traits: Traits, force: bool) -> None:
        if kind_of(name) == table.NODE:
            self._world.handle(Node, name).delete()
            return
        if name == table.CLASS and self._provisioner:
            self._provisioner.stop()
            self._provisioner = None
        kind, name = KINDS[kind_of(name)], self._manifests.key(name, traits)
        self._world.client.delete(kind, name, force=force)
        if force:
            self._world.client.patch(kind, name, {"metadata": {"finalizers": None}})


def _can_be_bound(pod: Object) -> bool:
    return not (objects.bound_node(pod) or objects.is_terminating(pod) or pod["spec"].get("schedulingGates"))


def _is_outdated(key: str, live: Object | None) -> bool:
    """Return whether Kubernetes has changed the object so that this update no longer applies."""
    if key in ("nominee", "ended"):
        return not live or bool(objects.bound_node(live)) != (key == "ended")
    return bool(key == "volume" and live and live["spec"].get("volumeName"))
