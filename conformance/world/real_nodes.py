"""Real nodes: leasing some of them to a world, and changing them in a way that can be taken back."""

import json
from collections import defaultdict
from collections.abc import Mapping
from decimal import Decimal
from itertools import islice, zip_longest
from pathlib import Path
from typing import NoReturn

from conformance.actors.nodes import Listener
from conformance.api import kinds, manifests, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.api.resources import pod_requests
from conformance.base.errors import CannotRun
from conformance.history.recorder import Recorder
from conformance.providers.abilities import Ability, lacking, require
from conformance.providers.cluster import Workers
from conformance.world.fitting import END, HOLD, LEASE, Fitting, Site

_ZONES = 3
# A tenth of it must still be a request that tells nodes apart.
_LEAST_ROOM = Decimal("0.2")


class RealNodes:
    topology_key = objects.HOSTNAME

    def __init__(
        self, client: Client, recorder: Recorder, namespace: str, site: Site, workers: Workers
    ) -> None:
        self._client = client
        self._recorder = recorder
        self._namespace = namespace
        self._site = site
        self._workers = workers
        self._room: dict[str, Decimal] = {}
        self._listeners: list[Listener] = []
        self.names: list[str] = []
        self._fitting = Fitting(client, recorder, namespace, site, workers, self.names)
        self.fit = self._fitting.fit

    def stop(self) -> None:
        """Nothing runs here on their behalf."""

    def lease(self, count: int, labels: Mapping[str, str]) -> list[Object]:
        if self._fitting.has_confined:
            require([Ability.ADD_NODE], self._site.lacks)
        # Where the nodes are the run's own, a label confines pods, so that more nodes can join later.
        labels = labels if self._site.is_shared else {**labels, LEASE: self._namespace}
        leased = []
        for node in self._choose(count):
            name = objects.name(node)
            if labels:
                changes = self.change(name, {"metadata": {"labels": dict(labels)}})
                node = self._client.request("PATCH", kinds.NODE.path(name=name), changes)
            leased.append(node)
            self.names.append(name)
            for added in self._listeners:
                added(name)
        return leased

    def on_change(self, added: Listener, removed: Listener) -> None:
        self._listeners.append(added)
        for name in self.names:
            added(name)

    def room(self, node: str) -> Decimal:
        """The cores that others left free when it was leased."""
        return self._room.get(node, Decimal())

    def topology(self, node: str) -> dict[str, str]:
        found = self._recorder.latest(kinds.NODE, node)
        return {objects.HOSTNAME: objects.labels(found).get(objects.HOSTNAME, node) if found else node}

    def has_topology(self, driver: str, node: str) -> bool | None:
        """Only a kubelet writes its CSINode, so a played driver counts as installed on every leased node."""
        return True if node in self.names else None

    def change(self, node: str, changes: Object) -> Object:
        """The patch to send for these changes, which also notes on the node how to take them back."""
        require([Ability.CHANGE_NODE], self._site.lacks)
        current = self._client.request("GET", kinds.NODE.path(name=node))
        earlier = json.loads(objects.annotations(current).get(objects.UNDO, "{}"))
        undo = manifests.merged(manifests.undoing(current, changes), earlier)
        marks = {
            "labels": {objects.CHANGED_BY: self._client.labels[objects.RUN]},
            "annotations": {objects.UNDO: json.dumps(undo)},
        }
        return manifests.merged(changes, {"metadata": marks})

    def register_driver(self, driver: str, attach: bool, limit: int | None, topology_key: str) -> None:
        if limit is not None:
            self._lack(Ability.SCRIPT_ATTACHER)
        if attach:
            self._fitting.attaching.add(driver)

    def hold_termination(self, pod: str) -> None:
        self._signal(Ability.HOLD_TERMINATION, pod, HOLD).touch()

    def finish_termination(self, pod: str) -> None:
        self._signal(Ability.HOLD_TERMINATION, pod, HOLD).unlink(missing_ok=True)

    def end_pod(self, pod: str) -> None:
        self._signal(Ability.END_POD, pod, END).touch()

    def remove(self, name: str) -> None:
        self._lack(Ability.DELETE_NODE)

    def set_up(self, name: str, is_up: bool) -> Object | None:
        self._lack(Ability.FAIL_NODE)

    def set_installed(self, driver: str, node: str, is_installed: bool) -> None:
        self._lack(Ability.INSTALL_DRIVER)

    def hold_unmount(self, node: str, volume: str) -> None:
        self._lack(Ability.SCRIPT_ATTACHER)

    finish_unmount = hold_unmount

    def _lack(self, ability: Ability) -> NoReturn:
        raise lacking([ability], self._site.lacks)

    def _signal(self, ability: Ability, pod: str, suffix: str) -> Path:
        if not self._workers.signals:
            self._lack(ability)
        return self._workers.signals / f"{self._namespace}.{pod}{suffix}"

    def _choose(self, count: int) -> list[Object]:
        """Like played nodes they take turns over three zones, and come in the order of their names."""
        by_zone: dict[str, list[Object]] = defaultdict(list)
        for node in sorted(self._recorder.all(kinds.NODE), key=objects.name):
            if (objects.name(node) in self._workers.names and objects.is_open(node)) or objects.name(
                node
            ) in self.names:
                by_zone[objects.labels(node).get(objects.ZONE, "")].append(node)
        zones = list(by_zone.values())
        in_turn = [
            node
            for group in (zones[:_ZONES], zones[_ZONES:])
            for row in zip_longest(*group)
            for node in row
            if node
        ]
        free = (
            node
            for node in in_turn
            if objects.name(node) not in self.names and self._measure(node) >= _LEAST_ROOM
        )
        chosen = list(islice(free, count))
        if len(chosen) < count:
            raise CannotRun(
                f"Needs {len(self.names) + count} nodes that have {_LEAST_ROOM} CPUs free, "
                f"and there are {len(self.names) + len(chosen)}."
            )
        return sorted(chosen, key=objects.name)

    def _measure(self, node: Object) -> Decimal:
        name = objects.name(node)
        residents = self._client.items(kinds.POD, fields=f"spec.nodeName={name}")
        taken = sum(
            pod_requests(pod).get("cpu", Decimal()) for pod in residents if not objects.has_ended(pod)
        )
        self._room[name] = objects.quantity(node["status"]["allocatable"]["cpu"]) - taken
        return self._room[name]
