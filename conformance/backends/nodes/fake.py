"""Fake nodes: they tell the API server what a kubelet would, but run nothing."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import count

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.nodes.kubelet import FakePods, Heartbeats
from conformance.backends.nodes.protocol import Driver, Nodes
from conformance.backends.nodes.registrations import Registrations
from conformance.backends.scope import Scope
from conformance.base.components import CONTROLLER_MANAGER

TOPOLOGY_KEY = "conformance.test/node"
CAPACITY = {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "100Gi", "pods": "110"}
NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
# Each CSINode lists these in-tree volume plugins as migrated to CSI.
_MIGRATED = ("aws-ebs", "azure-disk", "azure-file", "cinder", "gce-pd", "portworx-volume", "vsphere-volume")
_MANAGED = {objects.MANAGED_ATTACH: "true"}
_ZONES = ("zone-a", "zone-b", "zone-c")


def _readiness(is_ready: bool) -> Object:
    status, reason = ("True", "KubeletReady") if is_ready else ("Unknown", "NodeStatusUnknown")
    return {"type": "Ready", "status": status, "reason": reason, "lastHeartbeatTime": manifests.timestamp()}


def _not_ready_taints(node: Object) -> list[Object]:
    return [each for each in node["spec"].get("taints", []) if NOT_READY.items() <= each.items()]


def lift_not_ready(node: Object) -> None:
    for taint in _not_ready_taints(node):
        node["spec"]["taints"].remove(taint)


class FakeNodes(Nodes):
    topology_key = TOPOLOGY_KEY
    _stem = "node-"
    _capacity = CAPACITY

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self._client, self._is_stock = scope.fakes_client, scope.cluster.spec.has_stock_controllers
        self._registrations = Registrations(scope, self.topology_key)
        self._new_names = (f"{self._stem}{number}" for number in count(1))
        self._is_down: dict[str, bool] = {}
        self._pods = FakePods(scope, self._is_up)
        # Only a cluster that runs every controller reads Leases.
        self._heartbeats = Heartbeats(scope, lambda node: self._is_stock and self._is_up(node))

    def start(self) -> None:
        if not self._scope.cluster.spec.is_under_load:
            self._pods.start()
        # Admission refuses pods until a controller has created the namespace's service account.
        runs_all = self._is_stock and not self._scope.cluster.spec.overruled_by
        if runs_all and self._scope.configuration.runs("serviceaccount"):
            path = kinds.SERVICE_ACCOUNT.path(self._scope.namespace, "default")
            self._scope.poll_for(lambda: self._scope.client.get(path), "The namespace got no service account")

    def lease(self, count: int, labels: Mapping[str, str], resources: Mapping[str, str]) -> list[Object]:
        leased, status = [], dict.fromkeys(("capacity", "allocatable"), resources)
        for _ in range(count):
            name, zone = next(self._new_names), _ZONES[len(self.names) % len(_ZONES)]
            # The CSINode comes first, so that nobody sees the node without it.
            self._create_csi_node(name)
            metadata = {"labels": {objects.ZONE: zone, **labels}}
            leased.append(self._create(name, {"metadata": metadata, "status": status}))
        return list(map(self._untainted, leased))

    def room(self, node: str) -> Decimal:
        found = self._scope.recorder.latest(kinds.NODE, node)
        return objects.quantity(found["status"]["allocatable"]["cpu"] if found else 0)

    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        return self._registrations.reported_topology(driver, node)

    def register_driver(self, driver: Driver) -> None:
        self._registrations.drivers[driver.name] = driver
        if driver.attaches:
            self._pods.attaching_drivers.add(driver.name)
        for name in self.names:
            if (key := driver.topology_key) not in (self.topology_key, objects.ZONE):
                self._client.patch(kinds.NODE.path(name=name), {"metadata": {"labels": {key: name}}})
            self.set_installed(driver.name, name, True)

    def register(self, name: str | None, fields: Object, csi_drivers: Sequence[Object] | None) -> Object:
        node = self._create(name or next(self._new_names), fields)
        self._create_csi_node(objects.name(node), csi_drivers)
        return self._untainted(node)

    def adopt(self, name: str) -> None:
        self._client.patch(kinds.NODE.path(name=name), {"metadata": self._metadata(name)})
        self._create_csi_node(name)
        self.names.append(name)
        self._heartbeats.renew(name)
        self._announce(name)

    def remove(self, node: str) -> None:
        self.names.remove(node)
        self._client.delete(kinds.NODE.path(name=node))
        self._client.delete(kinds.CSI_NODE.path(name=node))
        for _, removed in self._listeners:
            removed(node)

    def set_ready(self, node: str, is_ready: bool) -> Object | None:
        self._is_down[node] = not is_ready
        self._heartbeats.renew(node)
        self._pods.queue(self._pods.report_mounts, node)
        status = {"status": {"conditions": [_readiness(is_ready)]}}
        return self._client.patch(f"{kinds.NODE.path(name=node)}/status", status)

    def set_installed(self, driver: str, node: str, is_installed: bool) -> None:
        self._registrations.set_installed(driver, node, is_installed)

    def hold_unmount(self, node: str, volume: str, is_held: bool) -> None:
        self._pods.is_unmount_held[node, volume] = is_held
        self._pods.queue(self._pods.report_mounts, node)

    def hold_termination(self, pod: str, is_held: bool) -> None:
        self._pods.is_termination_held[pod] = is_held
        self._pods.queue(self._pods.sync, pod)

    def set_start_time(self, pod: str, timestamp: str) -> None:
        self._pods.start_times[pod] = timestamp

    def end_pod(self, pod: str) -> None:
        path = kinds.POD.path(self._scope.namespace, pod)
        self._client.patch(f"{path}/status", {"status": {"phase": "Succeeded"}})

    def _is_up(self, node: str | None) -> bool:
        return node is not None and node in self.names and not self._is_down.get(node)

    def _untainted(self, created: Object) -> Object:
        """Wait until the node lifecycle controller has lifted the taint that admission puts on a new node."""
        scope, name = self._scope, objects.name(created)
        if not (self._is_stock and objects.holds(created, "Ready") and _not_ready_taints(created)):
            return created
        if not (scope.configuration.runs("nodelifecycle") and scope.cluster.is_running(CONTROLLER_MANAGER)):
            return self._client.update(kinds.NODE.path(name=name), lift_not_ready) or created

        def untainted() -> Object | None:
            node = scope.recorder.latest(kinds.NODE, name)
            is_same = node and objects.uid(node) == objects.uid(created)
            return node if node and is_same and not _not_ready_taints(node) else None

        return scope.wait_for(untainted, f"The controller manager did not lift the not-ready taint of {name}")

    def _create(self, name: str, fields: Object) -> Object:
        self.names.append(name)
        self._heartbeats.renew(name)
        status = {"capacity": self._capacity, "allocatable": self._capacity, "conditions": [_readiness(True)]}
        manifest = manifests.merged({"metadata": self._metadata(name), "status": status}, fields)
        node = self._client.create(kinds.NODE, manifest)
        self._announce(name)
        return node

    def _metadata(self, name: str) -> Object:
        of_drivers = (each.topology_key for each in self._registrations.drivers.values())
        keys = {objects.HOSTNAME, self.topology_key, *of_drivers}
        labels = {**dict.fromkeys(keys - {objects.ZONE}, name), objects.OS: "linux"}
        return {"name": name, "labels": labels, "annotations": _MANAGED}

    def _create_csi_node(self, name: str, drivers: Sequence[Object] | None = None) -> None:
        if drivers is None:
            drivers = self._registrations.entries(name)
        migrated = {objects.MIGRATED_PLUGINS: ",".join(f"kubernetes.io/{each}" for each in _MIGRATED)}
        metadata = {"name": name, "annotations": migrated}
        self._client.create(kinds.CSI_NODE, {"metadata": metadata, "spec": {"drivers": list(drivers)}})


class BulkNodes(FakeNodes):
    """Fake nodes for thousands of pods. The pods that are bound to them never become Running."""

    # The key and names are short, as the scheduler runs a regex on them for each pod and capacity object.
    topology_key = "n"
    _stem = "n"

    def register(self, name: str | None, fields: Object, csi_drivers: Sequence[Object] | None) -> Object:
        # Nodes that `lease` adds later get the same capacity.
        self._capacity = fields.get("status", {}).get("capacity", self._capacity)
        return super().register(name, fields, csi_drivers)
