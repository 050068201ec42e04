"""Builds the manifest of an object from the fields (traits) that a step gives it."""

from collections.abc import Callable

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.steps import pod_manifests as parts
from conformance.steps import traits as table
from conformance.steps.decoys import with_decoys
from conformance.steps.traits import Traits, kind_of
from conformance.world import Devices, World

KINDS = {
    table.NODE: kinds.NODE,
    table.POD: kinds.POD,
    table.CLAIM: kinds.CLAIM,
    table.VOLUME: kinds.VOLUME,
    table.CLASS: kinds.STORAGE_CLASS,
    table.DRIVER: kinds.CSI_DRIVER,
    table.CAPACITY: kinds.CAPACITY,
    table.ATTACHMENT: kinds.ATTACHMENT,
    table.NAMESPACE: kinds.NAMESPACE,
    table.BUDGET: kinds.BUDGET,
    table.SLICE: kinds.DEVICE_SLICE,
    table.DEVICE_CLAIM: kinds.DEVICE_CLAIM,
}
DEVICE_CLASS = "device"

_DEVICE_TAINT = {**parts.TAINT, "effect": "NoSchedule"}
_IMAGE = {"names": [manifests.PAUSE_IMAGE], "sizeBytes": 900 * 2**20}


class Manifests:
    def __init__(self, world: World) -> None:
        self._world, self._namespace = world, world.namespace
        self.driver = self.real_name(table.DRIVER)
        self._class = self.real_name(table.CLASS)
        self.second_namespace = "not-yet-made"

    def real_name(self, name: str) -> str:
        """Return the object's name in the API. Kinds that controllers remember get a suffix for each case."""
        if name == table.NAMESPACE:
            return self.second_namespace
        is_remembered = kind_of(name) in (table.VOLUME, table.CLASS, table.DRIVER)
        return f"{name}-{self._namespace}" if is_remembered else name

    def step_name(self, real_name: str) -> str:
        return real_name.removesuffix(f"-{self._namespace}")

    def key(self, name: str, traits: Traits) -> str:
        """Return the key under which the history has the object."""
        return f"{self.second_namespace}/{name}" if traits.get("elsewhere") else self.real_name(name)

    def of(self, name: str, traits: Traits) -> Object:
        build: Callable[[str, Traits], Object] = getattr(self, f"_{kind_of(name)}_object")
        name = self.real_name(name)
        made = manifests.merged(build(name, traits), {"metadata": {"name": name}})
        return with_decoys(made) if traits.get("padded") else made

    def csi_drivers(self, node: str, traits: Traits) -> list[Object]:
        names = (parts.MIGRATED, self.driver) if traits["padded"] else (self.driver, parts.MIGRATED)
        key, limit = self._world.topology_key, traits["volume_limit"]
        return (
            []
            if traits["lacks_driver"]
            else [manifests.csi_node_driver(each, node, key, limit) for each in names]
        )

    def _node_object(self, name: str, traits: Traits) -> Object:
        return node_manifest(traits)

    def _pod_object(self, name: str, traits: Traits) -> Object:
        priority, preempts = traits["priority"], not traits["never_preempts"]
        priority_class = self._world.priority_class(priority, preempts=preempts) if priority else None
        pod = parts.pod_manifest(traits, self.second_namespace, self._class)
        runtime_class = self._world.runtime_class(str(traits["overhead"])) if traits["overhead"] else None
        pod["spec"] |= {"priorityClassName": priority_class, "runtimeClassName": runtime_class}
        if traits["gang"]:
            pod["spec"]["schedulingGroup"] = {"podGroupName": traits["gang"]}
        return pod

    def _claim_object(self, name: str, traits: Traits) -> Object:
        selected = {objects.SELECTED_NODE: traits["selected"]} if traits["selected"] else {}
        own = {
            "metadata": {"annotations": selected},
            "spec": {
                "volumeName": traits["volume"] and self.real_name(traits["volume"]),
                "volumeMode": "Block" if traits["block"] else None,
                "storageClassName": None if traits["classless"] else self._class,
                "selector": parts.by_label(traits["selector"], "special"),
            },
        }
        return manifests.merged(manifests.claim(name, self._class, _gib(traits["size"]), _mode(traits)), own)

    def _volume_object(self, name: str, traits: Traits) -> Object:
        claim, nodes = traits["reserved"], parts.node_selector(traits["zone"], traits["node_terms"])
        own: Object = {
            "metadata": {
                "labels": parts.zone_label(traits["zone_label"]) | parts.flag_label(traits, "special")
            },
            "spec": {
                "accessModes": [_mode(traits)],
                "volumeMode": "Block" if traits["block"] else None,
                "claimRef": claim and {"namespace": self._namespace, "name": claim},
                "nodeAffinity": nodes and {"required": nodes},
                "persistentVolumeReclaimPolicy": traits["reclaim"],
            },
        }
        if traits["in_tree"]:
            own["spec"] |= {"csi": None, **parts.in_tree_source(self.step_name(name))}
        # Every volume has a different size, so that the choice of the smallest is never a tie.
        size = f"{1024 * traits['size'] + max(table.number_of(self.step_name(name)) - 1, 0)}Mi"
        return manifests.merged(manifests.csi_volume(name, self._class, size, self.driver, {}), own)

    def _class_object(self, name: str, traits: Traits) -> Object:
        in_zone = [{"key": objects.ZONE, "values": [traits["zone"]]}]
        has_provisioner = traits["provisioner"] != table.ABSENT
        return {
            "metadata": {"annotations": {objects.DEFAULT_CLASS: "true" if traits["default"] else "false"}},
            "provisioner": self.driver if has_provisioner else "kubernetes.io/no-provisioner",
            "volumeBindingMode": "Immediate" if traits["immediate"] else "WaitForFirstConsumer",
            "allowedTopologies": [{"matchLabelExpressions": in_zone}] if traits["zone"] else [],
            "reclaimPolicy": traits["reclaim"],
        }

    def _driver_object(self, name: str, traits: Traits) -> Object:
        return {"spec": {"storageCapacity": traits["tracking"]}}

    def _capacity_object(self, name: str, traits: Traits) -> Object:
        zone = traits["zone"]
        return {
            "storageClassName": self._class,
            "nodeTopology": parts.by_label(traits["operator"], objects.ZONE, zone) if zone else {},
            "capacity": None if traits["size"] is None else _gib(traits["size"]),
            "maximumVolumeSize": None if traits["maximum"] is None else _gib(traits["maximum"]),
        }

    def _namespace_object(self, name: str, traits: Traits) -> Object:
        return {"metadata": {"labels": parts.flag_label(traits, "red")}}

    def _budget_object(self, name: str, traits: Traits) -> Object:
        selector = parts.by_label(traits["operator"], traits["label"])
        return {"spec": {"selector": selector, "minAvailable": traits["min_available"]}}

    def _slice_object(self, name: str, traits: Traits) -> Object:
        last = Devices.having(model=traits["model"] or "plain")
        if traits["tainted"]:
            last["taints"] = [_DEVICE_TAINT]
        devices = [*[Devices.having(model="plain")] * traits["devices"], last][1:]
        own = {"pool": {"name": name}, "devices": manifests.numbered("device", devices)}
        return manifests.device_slice(name, DEVICE_CLASS, traits["node"], own)

    def _deviceclaim_object(self, name: str, traits: Traits) -> Object:
        request: Object = {"allocationMode": "All"} if traits["all"] else {"count": traits["devices"]}
        if traits["model"]:
            request |= Devices.selecting(model=traits["model"])
        if traits["tolerant"]:
            request["tolerations"] = [_DEVICE_TAINT]
        constraints = [{"matchAttribute": "acme.test/model"}] if traits["matching"] else []
        return {"spec": manifests.device_claim_spec(DEVICE_CLASS, [request], constraints)}

    def _attachment_object(self, name: str, traits: Traits) -> Object:
        source = {"persistentVolumeName": self.real_name(traits["volume"])}
        return {
            # Like an attacher's finalizer, this keeps a deleted attachment until the detach has ended.
            "metadata": {"finalizers": parts.KEEP},
            "spec": {"attacher": self.driver, "nodeName": traits["node"], "source": source},
            "status": {"attached": traits["attached"]},
        }


def node_manifest(traits: Traits) -> Object:
    room = {"cpu": str(traits["cpu"]), "memory": _gib(traits["memory"]), "pods": str(traits["pods"])}
    room[parts.WIDGET] = str(traits["widgets"])
    images = [_IMAGE] if traits["has_image"] else []
    labels = parts.zone_label(traits["zone"]) | parts.flag_label(traits, "special")
    return {
        "metadata": {"labels": labels | ({"rank": str(traits["rank"])} if traits["rank"] else {})},
        "spec": {
            "taints": [{**parts.TAINT, "effect": traits["effect"]}] if traits["tainted"] else [],
            "unschedulable": traits["cordoned"],
        },
        "status": {"capacity": room, "allocatable": room, "images": images},
    }


def start_time(pod: str) -> str:
    """Return a start time in the order of the pods' numbers, by which preemption chooses among equals."""
    minute, second = divmod(table.number_of(pod), 60)
    return f"2020-01-01T00:{minute:02}:{second:02}Z"


def _gib(size: int) -> str:
    return f"{size}Gi"


def _mode(traits: Traits) -> str:
    return "ReadWriteOncePod" if traits["single_pod"] else "ReadWriteOnce"
