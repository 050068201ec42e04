"""Leasing some of a cluster's real nodes to a world."""

from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from itertools import islice, zip_longest

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.resources import pod_requests
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.nodes.real_mutator import RealNodeMutator
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.providers.abilities import Ability
from conformance.providers.cluster import Workers

_ZONES = 3
# A tenth of it must still be a request that tells nodes apart.
_LEAST_ROOM = Decimal("0.2")
_LEAST_POD_SLOTS = 10


class RealNodes(Nodes):
    topology_key = objects.HOSTNAME
    mutator: RealNodeMutator

    def __init__(self, scope: Scope, workers: Workers, mutator: type[RealNodeMutator]) -> None:
        super().__init__(scope)
        self._workers, self.mutator = workers, mutator(scope, workers.image, self.names)
        self._room: dict[str, Decimal] = {}
        scope.extra_s += scope.timeouts.real_nodes_s

    def lease(self, count: int, labels: Mapping[str, str], resources: Mapping[str, str]) -> list[Object]:
        if self.mutator.has_confined:
            self._scope.require(Ability.ADD_NODE)
        leased = []
        for node in self._choose(count):
            name = objects.name(node)
            if labels:
                changes = self.mutator.mutate_patch(kinds.NODE, name, {"metadata": {"labels": dict(labels)}})
                node = self._scope.client.request("PATCH", kinds.NODE.path(name=name), changes)
            leased.append(node)
            self.names.append(name)
            self.aliases[name] = f"node-{len(self.names)}"
            self._announce(name)
        return leased

    def room(self, node: str) -> Decimal:
        """The cores that others left free when it was leased."""
        return self._room.get(node, Decimal())

    def topology(self, node: str) -> dict[str, str]:
        return self.mutator.hostname(node)

    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        """Only a kubelet writes its CSINode, so a fake driver counts as installed on every leased node."""
        return self.topology(node) if node in self.names else None

    def register_driver(self, driver: str, attach: bool, limit: int | None, topology_key: str) -> None:
        if topology_key == objects.ZONE:
            raise CannotRun("Needs zonal storage, which only fake nodes and the fake provisioner have.")
        if limit is not None:
            self._scope.require(Ability.SCRIPT_ATTACHER)
        if attach:
            self.mutator.attaching.add(driver)

    def _choose(self, count: int) -> list[Object]:
        """Like fake nodes they go round-robin over three zones, and come in the order of their names."""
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
        taken = sum(pod_requests(pod).get("cpu", Decimal()) for pod in residents)
        self._room[name] = objects.quantity(allocatable["cpu"]) - taken
        slots = objects.quantity(allocatable["pods"]) - len(residents)
        return self._room[name] >= _LEAST_ROOM and slots >= _LEAST_POD_SLOTS
