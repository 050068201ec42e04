"""Played nodes: what a kubelet would tell the API server, with nothing running behind it."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from http import HTTPStatus
from typing import Protocol

from conformance.actors.loop import Loop
from conformance.actors.mounts import Mounts
from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Kind, Object
from conformance.history.recorder import Recorder

TOPOLOGY_KEY = "conformance.test/node"
_MANAGED = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
_ZONES = ("zone-a", "zone-b", "zone-c")

Listener = Callable[[str], None]


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Placement(Protocol):
    """What played storage has to know of nodes, played or real."""

    def topology(self, node: str) -> dict[str, str]:
        """The label that tells this node from all others."""

    def has_topology(self, driver: str, node: str) -> bool | None:
        """Whether a provisioner would find the driver's topology there. None means no CSINode at all."""

    def fit(self, kind: Kind, manifest: Object) -> Object:
        """The manifest as these nodes need it."""


def _readiness(is_up: bool) -> Object:
    status, reason = ("True", "KubeletReady") if is_up else ("Unknown", "NodeStatusUnknown")
    return {"type": "Ready", "status": status, "reason": reason, "lastHeartbeatTime": timestamp()}


class PlayedNodes:
    topology_key = TOPOLOGY_KEY
    capacity: Mapping[str, str] = {"cpu": "4", "memory": "16Gi", "pods": "110"}
    _stem = "node-"

    def __init__(self, client: Client, recorder: Recorder, namespace: str) -> None:
        self._client = client
        self._recorder = recorder
        self._namespace = namespace
        self._limits: dict[str, int | None] = {}
        """By driver."""
        self._uninstalled: set[tuple[str, str]] = set()
        self._topology_keys: dict[str, str] = {}
        self._added = 0
        self._down: set[str] = set()
        self._mounts = Mounts(client, recorder)
        self._held: set[str] = set()
        self._minds_budgets = False
        self._listeners: list[tuple[Listener, Listener]] = []
        self.names: list[str] = []
        self._loop = Loop("nodes", recorder)
        self._follow_pods()

    def stop(self) -> None:
        self._loop.stop()

    def lease(self, count: int, labels: Mapping[str, str]) -> list[Object]:
        return [
            self._add({objects.ZONE: _ZONES[len(self.names) % len(_ZONES)], **labels}) for _ in range(count)
        ]

    def topology(self, node: str) -> dict[str, str]:
        return {self.topology_key: node}

    def has_topology(self, driver: str, node: str) -> bool | None:
        csi_node = self._client.get(kinds.CSI_NODE.path(name=node))
        if csi_node is None:
            return None
        is_registered = any(each["name"] == driver for each in csi_node["spec"].get("drivers") or [])
        found = self._client.get(kinds.NODE.path(name=node))
        return bool(is_registered and found and self.topology_key in objects.labels(found))

    def fit(self, kind: Kind, manifest: Object) -> Object:
        return manifest

    def change(self, node: str, changes: Object) -> Object:
        """The patch to send for these changes."""
        return changes

    def room(self, node: str) -> Decimal:
        """The cores that the world's pods can have there."""
        found = self._recorder.latest(kinds.NODE, node)
        return objects.quantity(found["status"]["allocatable"]["cpu"] if found else 0)

    def end_pod(self, pod: str) -> None:
        self._client.patch(
            f"{kinds.POD.path(self._namespace, pod)}/status", {"status": {"phase": "Succeeded"}}
        )

    def adopt(self, name: str) -> None:
        """Be the kubelet of a Node that someone else has made. It is ready once `set_up` says so."""
        metadata = {"labels": self._own_labels(name), "annotations": _MANAGED}
        self._client.patch(kinds.NODE.path(name=name), {"metadata": metadata})
        self._client.create(kinds.CSI_NODE, {"metadata": {"name": name}, "spec": self._csi_spec(name)})
        self.names.append(name)
        for added, _ in self._listeners:
            added(name)

    def remove(self, name: str) -> None:
        self.names.remove(name)
        self._client.delete(kinds.NODE.path(name=name))
        self._client.delete(kinds.CSI_NODE.path(name=name))
        for _, removed in self._listeners:
            removed(name)

    def on_change(self, added: Listener, removed: Listener) -> None:
        """Call back for each node, present or future, and again when it is removed."""
        self._listeners.append((added, removed))
        for name in self.names:
            added(name)

    def set_up(self, name: str, is_up: bool) -> Object | None:
        """A node that is down is not Ready, and starts, stops and unmounts nothing."""
        (self._down.discard if is_up else self._down.add)(name)
        self._loop.queue(self._report_mounts, name)
        status = {"status": {"conditions": [_readiness(is_up)]}}
        return self._client.patch(f"{kinds.NODE.path(name=name)}/status", status)

    def register_driver(self, driver: str, attach: bool, limit: int | None, topology_key: str) -> None:
        self._limits[driver], self._topology_keys[driver] = limit, topology_key
        if attach:
            self._mounts.drivers.add(driver)
        for name in self.names:
            if topology_key not in (self.topology_key, objects.ZONE):
                self._client.patch(kinds.NODE.path(name=name), {"metadata": {"labels": {topology_key: name}}})
            self.set_installed(driver, name, True)

    def set_installed(self, driver: str, node: str, is_installed: bool) -> None:
        (self._uninstalled.discard if is_installed else self._uninstalled.add)((driver, node))
        self._client.patch(kinds.CSI_NODE.path(name=node), {"spec": self._csi_spec(node)})

    def hold_unmount(self, node: str, volume: str) -> None:
        self._mounts.held.add((node, volume))

    def finish_unmount(self, node: str, volume: str) -> None:
        self._mounts.held.discard((node, volume))
        self._loop.queue(self._report_mounts, node)

    def hold_termination(self, pod: str) -> None:
        self._held.add(pod)

    def finish_termination(self, pod: str) -> None:
        self._held.discard(pod)
        self._loop.queue(self._sync, pod)

    def mind_budgets(self) -> None:
        """From now on, an evicted pod terminates until its disruption budget has noticed.

        A budget remembers evicted pods by name. If a namesake came within milliseconds, which no real kubelet
        allows, the budget would count that as evicted for two minutes.
        """

        def queue_terminating(_: Object) -> None:
            for pod in filter(objects.is_terminating, self._recorder.all(kinds.POD)):
                self._queue(pod)

        self._minds_budgets = True
        self._recorder.include(kinds.BUDGET)
        self._recorder.subscribe(kinds.BUDGET, queue_terminating)

    def _follow_pods(self) -> None:
        self._recorder.subscribe(kinds.POD, self._queue)
        self._recorder.subscribe(kinds.CLAIM, self._queue_users)
        self._recorder.subscribe(kinds.NODE, lambda node: self._queue_residents(objects.name(node)))

    def _add(self, labels: Mapping[str, str]) -> Object:
        self._added += 1
        name = f"{self._stem}{self._added}"
        # The CSINode comes first, so that nobody sees the node without it.
        self._client.create(kinds.CSI_NODE, {"metadata": {"name": name}, "spec": self._csi_spec(name)})
        self.names.append(name)
        room = dict(self.capacity)
        node = self._client.create(
            kinds.NODE,
            {
                "metadata": {
                    "name": name,
                    "labels": {**self._own_labels(name), **labels},
                    "annotations": _MANAGED,
                },
                "status": {"capacity": room, "allocatable": room, "conditions": [_readiness(True)]},
            },
        )
        for added, _ in self._listeners:
            added(name)
        return node

    def _own_labels(self, name: str) -> dict[str, str]:
        keys = {objects.HOSTNAME, self.topology_key, *self._topology_keys.values()} - {objects.ZONE}
        return {**dict.fromkeys(keys, name), objects.OS: "linux"}

    def _csi_spec(self, node: str) -> Object:
        drivers = [
            {"name": driver, "nodeID": node, "topologyKeys": [self._topology_keys[driver]]}
            | ({} if limit is None else {"allocatable": {"count": limit}})
            for driver, limit in self._limits.items()
            if (driver, node) not in self._uninstalled
        ]
        return {"drivers": drivers}

    def _is_up(self, node: str | None) -> bool:
        return node in self.names and node not in self._down

    def _queue(self, pod: Object) -> None:
        if node := objects.bound_node(pod):
            self._loop.queue(self._sync, objects.name(pod))
            if self._mounts.drivers:
                self._loop.queue(self._report_mounts, node)

    def _queue_residents(self, node: str) -> None:
        for pod in self._recorder.all(kinds.POD):
            if objects.bound_node(pod) == node:
                self._queue(pod)

    def _report_mounts(self, node: str) -> None:
        if self._is_up(node):
            self._mounts.report(node)

    def _queue_users(self, claim: Object) -> None:
        if objects.bound_volume(claim):
            for pod in self._recorder.all(kinds.POD):
                if objects.name(claim) in objects.claim_names(pod):
                    self._queue(pod)

    def _sync(self, name: str) -> None:
        pod = self._recorder.latest(kinds.POD, name)
        if not pod or not self._is_up(objects.bound_node(pod)):
            return
        try:
            if objects.is_terminating(pod):
                self._terminate(pod)
            elif objects.phase(pod) == "Pending" and self._can_mount(pod):
                self._start(pod)
        except ApiError as error:
            # The pod has changed or been replaced, and its watch queues it again.
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _can_mount(self, pod: Object) -> bool:
        claims = (self._recorder.latest(kinds.CLAIM, name) for name in objects.claim_names(pod))
        return all(claim and objects.bound_volume(claim) for claim in claims) and self._mounts.are_ready(pod)

    def _start(self, pod: Object) -> None:
        now = timestamp()
        met = ("Initialized", "ContainersReady", "Ready")
        conditions = [each for each in pod["status"].get("conditions", []) if each["type"] not in met]
        conditions += [{"type": each, "status": "True", "lastTransitionTime": now} for each in met]
        running = {
            "ready": True,
            "started": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": now}},
        }
        status = {
            "phase": "Running",
            "startTime": now,
            # A kubelet's report replaces the whole status, and has no nomination.
            "nominatedNodeName": None,
            "conditions": conditions,
            "containerStatuses": [
                {"name": each["name"], "image": each["image"], "imageID": each["image"], **running}
                for each in pod["spec"]["containers"]
            ],
        }
        unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        self._client.patch(f"{self._path(pod)}/status", {"metadata": unchanged, "status": status})

    def _terminate(self, pod: Object) -> None:
        name = objects.name(pod)
        budgets = self._client.items(kinds.BUDGET, self._namespace) if self._minds_budgets else []
        is_held = name in self._held or any(
            name in each["status"].get("disruptedPods", {}) for each in budgets
        )
        if not is_held and pod["metadata"].get("deletionGracePeriodSeconds"):
            self._recorder.action("nodes", f"finish terminating pod {name}")
            self._client.delete(
                self._path(pod), gracePeriodSeconds=0, preconditions={"uid": objects.uid(pod)}
            )

    def _path(self, pod: Object) -> str:
        return kinds.POD.path(self._namespace, objects.name(pod))
