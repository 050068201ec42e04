"""The API objects that steps make."""

from collections.abc import Callable, Iterable

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.steps import traits as table
from conformance.steps.traits import Traits, kind_of
from conformance.world import World

KINDS = {
    table.NODE: kinds.NODE,
    table.POD: kinds.POD,
    table.CLAIM: kinds.CLAIM,
    table.VOLUME: kinds.VOLUME,
    table.CLASS: kinds.STORAGE_CLASS,
    table.DRIVER: kinds.CSI_DRIVER,
    table.CAPACITY: kinds.CAPACITY,
    table.ATTACHMENT: kinds.ATTACHMENT,
}

_OURS = "conformance.test/"
_DOMAINS = {"node": objects.HOSTNAME, "zone": objects.ZONE}
_KEEP = [f"{_OURS}keep"]


class Manifests:
    def __init__(self, world: World) -> None:
        self._world, self._namespace = world, world.namespace
        self.driver = self.real_name(table.DRIVER)
        self._class = self.real_name(table.CLASS)

    def real_name(self, name: str) -> str:
        """The volume controller may remember these kinds from an earlier world."""
        is_remembered = kind_of(name) in (table.VOLUME, table.CLASS, table.DRIVER)
        return f"{name}-{self._namespace}" if is_remembered else name

    def of(self, name: str, traits: Traits) -> Object:
        build: Callable[[str, Traits], Object] = getattr(self, f"_{kind_of(name)}_object")
        return manifests.merged(
            build(self.real_name(name), traits), {"metadata": {"name": self.real_name(name)}}
        )

    def csi_drivers(self, node: str, traits: Traits) -> list[Object]:
        driver = manifests.csi_node_driver(
            self.driver, node, self._world.topology_key, traits["volume_limit"]
        )
        return [] if traits["lacks_driver"] else [driver]

    def _node_object(self, name: str, traits: Traits) -> Object:
        room = {"cpu": str(traits["cpu"]), "memory": "16Gi", "pods": "110"}
        return {
            "metadata": {"labels": _zone_label(traits["zone"]) | _labels(["special"] * traits["special"])},
            "spec": {
                "taints": [{"key": f"{_OURS}taint", "effect": "NoSchedule"}] * traits["tainted"],
                "unschedulable": traits["cordoned"],
            },
            "status": {"capacity": room, "allocatable": room},
        }

    def _pod_object(self, name: str, traits: Traits) -> Object:
        spread = [
            {
                **_term(each),
                "maxSkew": 1,
                "whenUnsatisfiable": "DoNotSchedule",
                "minDomains": traits["min_domains"],
                "nodeTaintsPolicy": "Honor" if traits["honors_taints"] else "Ignore",
            }
            for each in traits["spread"]
        ]
        rules = {
            "podAffinity": list(map(_term, traits["affinity"])),
            "podAntiAffinity": list(map(_term, traits["anti_affinity"])),
            "nodeAffinity": _in_zone(traits["zone"]),
        }
        spec = {
            **manifests.pod_spec(traits["claims"], 1000 * traits["cpu"], 8080 if traits["port"] else None),
            "nodeName": traits["on"],
            "nodeSelector": _labels(["special"] * traits["special"]),
            "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}] * traits["tolerant"],
            "affinity": {field: {objects.REQUIRED: rule} for field, rule in rules.items() if rule},
            "topologySpreadConstraints": spread,
            "priorityClassName": self._world.priority_class(traits["priority"])
            if traits["priority"]
            else None,
            "schedulingGates": [{"name": f"{_OURS}gate"}] * traits["gated"],
        }
        return {
            "metadata": {"labels": _labels(traits["labels"]), "finalizers": _KEEP * traits["finalizer"]},
            "spec": spec,
            "status": {
                "nominatedNodeName": traits["nominee"],
                "phase": "Succeeded" if traits["ended"] else None,
            },
        }

    def _claim_object(self, name: str, traits: Traits) -> Object:
        own = {
            "metadata": {
                "annotations": {objects.SELECTED_NODE: traits["selected"]} if traits["selected"] else {}
            },
            "spec": {"volumeName": traits["volume"] and self.real_name(traits["volume"])},
        }
        return manifests.merged(manifests.claim(name, self._class, _gib(traits["size"]), _mode(traits)), own)

    def _volume_object(self, name: str, traits: Traits) -> Object:
        zone, claim = _zone_label(traits["zone"]), traits["reserved"]
        own = {
            "metadata": {"labels": _zone_label(traits["zone_label"])},
            "spec": {
                "accessModes": [_mode(traits)],
                "claimRef": claim and {"namespace": self._namespace, "name": claim},
            },
        }
        volume = manifests.csi_volume(name, self._class, _gib(traits["size"]), self.driver, zone)
        return manifests.merged(volume, own)

    def _class_object(self, name: str, traits: Traits) -> Object:
        allowed = [
            {"matchLabelExpressions": [{"key": key, "values": [zone]}]}
            for key, zone in _zone_label(traits["zone"]).items()
        ]
        return {
            "provisioner": "kubernetes.io/no-provisioner"
            if traits["provisioner"] == table.ABSENT
            else self.driver,
            "volumeBindingMode": "Immediate" if traits["immediate"] else "WaitForFirstConsumer",
            "allowedTopologies": allowed,
        }

    def _driver_object(self, name: str, traits: Traits) -> Object:
        return {"spec": {"storageCapacity": traits["tracking"]}}

    def _capacity_object(self, name: str, traits: Traits) -> Object:
        return {
            "storageClassName": self._class,
            "nodeTopology": {"matchLabels": _zone_label(traits["zone"])},
            "capacity": None if traits["size"] is None else _gib(traits["size"]),
            "maximumVolumeSize": None if traits["maximum"] is None else _gib(traits["maximum"]),
        }

    def _attachment_object(self, name: str, traits: Traits) -> Object:
        source = {"persistentVolumeName": self.real_name(traits["volume"])}
        return {
            # As an attacher's would, it keeps a deleted attachment until the detach has ended.
            "metadata": {"finalizers": _KEEP},
            "spec": {"attacher": self.driver, "nodeName": traits["node"], "source": source},
            "status": {"attached": traits["attached"]},
        }


def difference(old: Object, new: Object) -> Object:
    """The merge patch that turns one into the other."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            are_maps = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = difference(old[key], value) if are_maps else value
    return patch


def _gib(size: int) -> str:
    return f"{size}Gi"


def _mode(traits: Traits) -> str:
    return "ReadWriteOncePod" if traits["single_pod"] else "ReadWriteOnce"


def _labels(names: Iterable[str]) -> dict[str, str]:
    return dict.fromkeys(names, "true")


def _zone_label(zone: str | None) -> dict[str, str]:
    return {objects.ZONE: zone} if zone else {}


def _in_zone(zone: str | None) -> Object | None:
    expression = {"key": objects.ZONE, "operator": "In", "values": [zone]}
    return {"nodeSelectorTerms": [{"matchExpressions": [expression]}]} if zone else None


def _term(text: str) -> Object:
    label, _, domain = text.partition(" by ")
    return {"labelSelector": {"matchLabels": _labels([label])}, "topologyKey": _DOMAINS[domain]}
