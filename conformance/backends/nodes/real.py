"""The base of the real node back ends, which reserve ("lease") nodes for a case and adapt its objects.

Pods are confined to the leased nodes, and volumes of fake drivers become hostPath volumes.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from itertools import islice, zip_longest

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import PAUSE_IMAGE, merged, with_pods
from conformance.backends.nodes.protocol import Driver, Nodes
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.providers.abilities import Ability
from conformance.providers.cluster import Workers

_ZONES = 3
# A node needs this many free cores, so that a request for a tenth of them still affects scoring.
_LEAST_ROOM = Decimal("0.2")
_LEAST_POD_SLOTS = 10


class RealNodes(Nodes):
    topology_key = objects.HOSTNAME

    def __init__(self, scope: Scope, workers: Workers) -> None:
        super().__init__(scope)
        self._workers = workers
        self._attaching: dict[str, Driver] = {}
        self._has_confined = False
        self._room: dict[str, Decimal] = {}
        scope.extra_s += scope.timeouts.real_nodes_s

    def lease(self, count: int, labels: Mapping[str, str], resources: Mapping[str, str]) -> list[Object]:
        if self._has_confined:
            self._scope.require(Ability.ADD_NODE)
        leased = []
        for node in self._choose(count):
            name = objects.name(node)
            node = self._resize(node, resources)
            self._has_room(node)
            if labels:
                changes = self.mutate_patch(kinds.NODE, name, {"metadata": {"labels": dict(labels)}})
                node = self._scope.client.request("PATCH", kinds.NODE.path(name=name), changes)
            leased.append(node)
            self.names.append(name)
            self.aliases[name] = f"node-{len(self.names)}"
            self._announce(name)
        return leased

    def room(self, node: str) -> Decimal:
        """Return the CPU cores that other pods had left free when the node was reserved for the case."""
        return self._room.get(node, Decimal())

    def topology(self, node: str) -> dict[str, str]:
        """Return the hostname label, whose value need not be the node's name."""
        found = self._scope.recorder.latest(kinds.NODE, node)
        return {objects.HOSTNAME: objects.labels(found).get(objects.HOSTNAME, node) if found else node}

    def _note_attaching(self, driver: Driver) -> None:
        """A volume that is attached stays a CSI volume. If its driver is fake, no container mounts it."""
        if driver.attaches:
            self._attaching[driver.name] = driver

    def _resize(self, node: Object, resources: Mapping[str, str]) -> Object:
        """Give the node these resources, and return it as it then is."""
        return node

    @abstractmethod
    def _confinement(self) -> tuple[str, list[str]]:
        """Return a node label key, and the values that only the case's nodes have for it."""

    @abstractmethod
    def _volume_source(self, name: str) -> Object:
        """Return the hostPath that replaces a fake driver's volume."""

    @abstractmethod
    def _runnable(self, spec: Object) -> Object:
        """Return the spec of a pod of the suite's own, with containers that these nodes can run."""

    def mutate(self, kind: Kind, manifest: Object) -> Object:
        if kind == kinds.NODE:
            self._refuse(Ability.SCRIPT_KUBELET)
        if kind == kinds.VOLUME:
            return self._volume(manifest)
        labels = {"metadata": {"labels": self._scope.client.labels}}
        return with_pods(manifest, lambda pod: merged(pod, labels) | {"spec": self._pod(pod["spec"])})

    def _pod(self, spec: Object) -> Object:
        if any("hostPort" in port for each in spec["containers"] for port in each.get("ports", [])):
            self._scope.require(Ability.CHANGE_NODE)
        spec = {"automountServiceAccountToken": False, **self._confined(spec)}
        return self._runnable(spec) if spec["containers"][0]["image"] == PAUSE_IMAGE else spec

    def _confined(self, spec: Object) -> Object:
        """Keep a pod on the case's nodes by affinity. With taints, topology spread counts other zones."""
        if any(each["topologyKey"] == objects.ZONE for each in spec.get("topologySpreadConstraints", [])):
            nodes = (self._scope.recorder.latest(kinds.NODE, name) for name in self.names)
            zones = {objects.labels(node).get(objects.ZONE) for node in nodes if node} - {None}
            if len(zones) < (needed := min(len(self.names), _ZONES)):
                raise CannotRun(f"Needs nodes in {needed} zones, and these are in {len(zones)}.")
        if spec.get("nodeName"):
            return spec
        self._has_confined = True
        key, values = self._confinement()
        confinement = {"key": key, "operator": "In", "values": values}
        required = spec.get("affinity", {}).get("nodeAffinity", {}).get(objects.REQUIRED, {})
        # An empty term matches no node, and must stay so.
        terms = [
            {**term, "matchExpressions": [*term.get("matchExpressions", []), confinement]}
            if any(term.values())
            else term
            for term in required.get("nodeSelectorTerms", [])
        ] or [{"matchExpressions": [confinement]}]
        return merged(spec, {"affinity": {"nodeAffinity": {objects.REQUIRED: {"nodeSelectorTerms": terms}}}})

    def _volume(self, manifest: Object) -> Object:
        driver = (manifest["spec"].get("csi") or {}).get("driver", "")
        if not driver.endswith(".conformance.test") or driver in self._attaching:
            return manifest
        if manifest["spec"].get("volumeAttributesClassName"):
            why = (
                "Needs a CSI volume for a VolumeAttributesClass, but fake volumes on real nodes are hostPath."
            )
            # This may run in the fake provisioner's thread, where raising would not skip the case.
            self._scope.skip(why)
            raise CannotRun(why)
        source = self._volume_source(objects.name(manifest))
        return merged(manifest, {"spec": {"csi": None, "hostPath": source}})

    def _choose(self, count: int) -> list[Object]:
        """Choose nodes round-robin over three zones, like fake nodes, and return them sorted by name."""
        by_zone: dict[str, list[Object]] = defaultdict(list)
        for node in sorted(self._scope.recorder.all(kinds.NODE), key=objects.name):
            name = objects.name(node)
            if (name in self._workers.names and objects.is_open(node)) or name in self.names:
                by_zone[objects.labels(node).get(objects.ZONE, "")].append(node)
        zones = list(by_zone.values())
        rows = (row for group in (zones[:_ZONES], zones[_ZONES:]) for row in zip_longest(*group))
        unleased = (node for row in rows for node in row if node and objects.name(node) not in self.names)
        chosen = list(islice((node for node in unleased if self._has_room(node)), count))
        if len(chosen) < count:
            raise CannotRun(
                f"Needs {len(self.names) + count} nodes that have {_LEAST_ROOM} CPUs and "
                f"{_LEAST_POD_SLOTS} pod slots free, and there are {len(self.names) + len(chosen)}."
            )
        return sorted(chosen, key=objects.name)

    def _has_room(self, node: Object) -> bool:
        name, allocatable = objects.name(node), node["status"]["allocatable"]
        pods = self._scope.client.items(kinds.POD, fields=f"spec.nodeName={name}")
        residents = [pod for pod in pods if not objects.has_ended(pod)]
        taken = sum(objects.pod_requests(pod).get("cpu", Decimal()) for pod in residents)
        self._room[name] = objects.quantity(allocatable["cpu"]) - taken
        slots = objects.quantity(allocatable["pods"]) - len(residents)
        return self._room[name] >= _LEAST_ROOM and slots >= _LEAST_POD_SLOTS
