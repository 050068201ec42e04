"""Does to a copy's nodes what an operator and a cloud would: cordon, replace and lose them."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError
from conformance.rehearse.live import LiveCopy

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_UNREACHABLE = [
    {"key": "node.kubernetes.io/unreachable", "effect": each} for each in ("NoSchedule", "NoExecute")
]
# These taints describe a node's state, and not its pool, so a new node does not have them.
_OF_STATE = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "karpenter.sh/disrupt",
    "ToBeDeleted",
)
# The pool labels of GKE, EKS, AKS, Karpenter, kOps and Gardener all end like this.
_POOL_LABEL = re.compile(r"(pool|nodegroup|nodegroup-name|instancegroup)$")
_PLACE_LABEL = re.compile("zone|region|rack")
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_NEW, _LONGEST_LABEL = "-new", 63


def pool_of(node: Object) -> str:
    """Return the node's pool. Without a label that names one, nodes of one role and type are a pool."""
    labels = objects.labels(node)
    named = [labels[key] for key in sorted(labels) if _POOL_LABEL.search(key)]
    roles = [key.partition("/")[2] for key in sorted(labels) if key.startswith("node-role.kubernetes.io/")]
    return "/".join(named[:1] or filter(None, [*roles, labels.get(_INSTANCE_TYPE)])) or "nodes"


class Machines:
    def __init__(self, live: LiveCopy) -> None:
        self._live, self._client = live, live.client
        self._nodes = {objects.name(each): each for each in live.blueprint.items[kinds.NODE]}
        self._parts: dict[str, list[tuple[Kind, Object]]] = defaultdict(list)
        """The objects that exist once for each node: its CSINode, its devices and its storage capacity."""
        self._labels = _machine_labels(list(self._nodes.values()), live.blueprint.items[kinds.VOLUME])
        known = self.by_any_name = {one: name for name in self._nodes for one in self._names_of(name)}
        for kind, items in live.blueprint.items.items():
            if kind.name in (kinds.CSI_NODE.name, kinds.DEVICE_SLICE.name, kinds.CAPACITY.name):
                for each in items:
                    topology = each.get("nodeTopology", {}).get("matchLabels", {}).values()
                    named = (objects.name(each), each.get("spec", {}).get("nodeName"), *topology)
                    for name in {known[one] for one in named if one in known}:
                        self._parts[name].append((kind, each))
        self._static_pods: dict[str | None, list[Object]] = defaultdict(list)
        for pod in live.blueprint.pods:
            if live.blueprint.is_part_of_node(pod):
                self._static_pods[objects.bound_node(pod)].append(pod)
        self.original: dict[str, str] = {}
        """The snapshot's name for each new node."""

    def cordon(self, name: str, is_cordoned: bool = True) -> None:
        """Cordon the node, with the taint that the node lifecycle controller would add."""
        taints = [each for each in self._taints(name) if each["key"] != CORDON["key"]]
        self._set_spec(name, unschedulable=is_cordoned, taints=[*taints, CORDON] if is_cordoned else taints)

    def make_unreachable(self, name: str) -> None:
        keys = {each["key"] for each in _UNREACHABLE}
        self._set_spec(
            name, taints=[*(one for one in self._taints(name) if one["key"] not in keys), *_UNREACHABLE]
        )

    def add_like(self, old: str, is_cordoned: bool) -> str:
        """Add a new machine of the same pool and zone, with its static pods. Return its name."""
        model, loader = self._nodes[old], self._live.copy.loader
        names, refused = {each: _new_name(each) for each in self._names_of(old)}, len(loader.refused)
        self.original[name := names[old]] = old
        node = _renamed(model, names)
        taints = [each for each in model["spec"].get("taints", ()) if not each["key"].startswith(_OF_STATE)]
        node["spec"] = {"taints": taints or None, "unschedulable": is_cordoned}
        kubelet = {"kubeletVersion": f"v{self._live.copy.new.version}"}
        ready = [{"type": "Ready", "status": "True"}]
        node["status"] |= {
            "volumesInUse": [],
            "volumesAttached": [],
            "conditions": ready,
            "nodeInfo": kubelet,
        }
        for kind, each in self._parts[old]:
            part = _renamed(each, names)
            part["metadata"]["name"] = _new_name(objects.name(each))
            loader.create(kind, [part])
        loader.create(kinds.NODE, [node])
        static = [_renamed(each, names) for each in self._static_pods[old]]
        for pod in static:
            pod["metadata"]["name"] = _new_name(objects.name(pod))
        loader.create(kinds.POD, static)
        for subject, words in list(loader.refused.items())[refused:]:
            raise SetupError(f"No node could replace {old}, since {subject} was refused: {words}")
        return name

    def remove(self, names: list[str]) -> None:
        """Shut the machines down. Their volumes are unmounted, or each detach would wait for six minutes."""
        loader = self._live.copy.loader
        for name in names:
            if objects.volumes_in_use(self._live.recorder.latest(kinds.NODE, name) or {}):
                self._client.patch(f"{kinds.NODE.path(name=name)}/status", {"status": {"volumesInUse": None}})
            for kind, each in self._parts[name]:
                loader.remove(kind, [each])
        loader.remove(kinds.NODE, [self._nodes[name] for name in names])
        # Otherwise the fake kubelet could start a pod on one of these nodes, or a lost pod count as placed.
        self._wait_gone(kinds.NODE, [self._nodes[name] for name in names])
        loader.remove(kinds.POD, pods := [pod for name in names for pod in self._live.pods_on(name)])
        self._wait_gone(kinds.POD, pods)

    def _names_of(self, name: str) -> set[str]:
        labels = objects.labels(self._nodes[name])
        return {name, *(labels[key] for key in self._labels if labels.get(key))}

    def _wait_gone(self, kind: Kind, items: list[Object]) -> None:
        recorder, left = self._live.recorder, list(items)

        def is_gone(item: Object) -> bool:
            latest = recorder.latest(kind, recorder.key(item))
            return not latest or (kind == kinds.POD and objects.uid(latest) != objects.uid(item))

        def are_gone() -> bool:
            while left and is_gone(left[-1]):
                left.pop()
            return not left

        self._live.settle(are_gone)

    def _taints(self, name: str) -> list[Object]:
        node = self._client.request("GET", kinds.NODE.path(name=name))
        return list(node["spec"].get("taints", ()))

    def _set_spec(self, name: str, **spec: object) -> None:
        if written := self._client.patch(kinds.NODE.path(name=name), {"spec": spec}):
            self._live.recorder.wait_recorded(kinds.NODE, written, self._live.timeouts.wait_s)


def _machine_labels(nodes: Sequence[Object], volumes: Sequence[Object]) -> set[str]:
    """Return the labels that name one machine: the hostname, and such labels as a local CSI driver's node id.

    Those are the labels that a volume selects and that no two nodes share, other than zones and racks.
    """
    terms = (
        term for each in volumes for term in (objects.node_affinity(each) or {}).get("nodeSelectorTerms", ())
    )
    keys = {each["key"] for term in terms for each in term.get("matchExpressions", ())}
    found = {objects.HOSTNAME}
    for key in keys:
        values = [labels[key] for labels in map(objects.labels, nodes) if key in labels]
        if len(set(values)) == len(values) > 1 and not _PLACE_LABEL.search(key):
            found.add(key)
    return found


def _new_name(old: str) -> str:
    """Return a name that is also a valid label value, and so has at most 63 characters."""
    if len(old + _NEW) <= _LONGEST_LABEL:
        return old + _NEW
    return f"{old[:40].rstrip('-.')}-{zlib.crc32(old.encode()):08x}{_NEW}"


def _renamed(value: Any, names: dict[str, str]) -> Any:
    """Return a deep copy in which each string that is an old name, such as a topology label, is the new."""
    if isinstance(value, dict):
        return {key: _renamed(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, names) for each in value]
    return names.get(value, value)
