"""Gives a worker's scenarios clusters of the run's own, keeping one alive for as long as it fits."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from conformance.base import children
from conformance.base.errors import SetupError
from conformance.base.gates import API_SERVER, CONTROLLER_MANAGER, SCHEDULER, format_gates, gates_of
from conformance.binaries.programs import Programs
from conformance.providers.cluster import ClusterFacts, ClusterSpec
from conformance.providers.plane import ControlPlane, StartFailed

Key = tuple[str, ...]

_PORT_TAKEN = "address already in use"


def keys(programs: Programs, spec: ClusterSpec) -> tuple[Key, Key, Key]:
    """What tells clusters apart, what their API servers and controllers, and what the set-ups of those."""
    cluster = (
        str(programs[API_SERVER].path),
        "exclusive" * spec.exclusive,
        spec.starts_on,
        " ".join(spec.doubled),
    )
    plane = (
        *(_departures(programs, name, spec) for name in (API_SERVER, CONTROLLER_MANAGER)),
        "all APIs" * spec.all_apis,
    )
    set_up = (
        # These take longest, so they are better sorted first.
        "attaching" if spec.attaches else "plain",
        " ".join(spec.controller_manager),
        _departures(programs, SCHEDULER, spec),
        json.dumps(spec.scheduler, sort_keys=True),
        "extender" if spec.extender else "",
    )
    return cluster, plane, set_up


class OwnClusters(ABC):
    name: ClassVar[str]

    def __init__(self, owner: str, start_timeout_s: float) -> None:
        self._owner = owner
        self._start_timeout_s = start_timeout_s
        self._cluster: ControlPlane | None = None
        self._kept_for: Key = ()
        self._known: dict[Key, ClusterFacts] = {}
        self._failures: dict[Key, StartFailed] = {}
        self._count = 0
        self._not_the_clusters: set[children.Resource] = set()

    @abstractmethod
    def _create(self, programs: Programs, spec: ClusterSpec) -> ControlPlane: ...

    @abstractmethod
    def _fixed(self, cluster_key: Key, plane_key: Key) -> Key:
        """What cannot change in the life of a cluster."""

    def lease(self, programs: Programs, spec: ClusterSpec) -> ControlPlane:
        cluster_key, plane_key, set_up_key = keys(programs, spec)
        key, fixed = cluster_key + plane_key + set_up_key, self._fixed(cluster_key, plane_key)
        # Every scenario that needs this cluster would wait for the same failure again.
        if failure := self._failures.get(key) or self._failures.get(fixed):
            raise StartFailed(str(failure), failure.logs)
        if self._cluster and not (self._kept_for == fixed and self._cluster.is_reusable):
            self.discard()
        if not self._cluster:
            self._not_the_clusters = children.opened()
        try:
            cluster = self._cluster = self._cluster or self._create(programs, spec)
        except StartFailed as error:
            self._failures[fixed] = error
            raise
        self._kept_for = fixed
        if key not in self._known:
            self._count += 1
        identifier = f"{self.name}-{programs[SCHEDULER].version}-{self._owner}-{self._count}"
        try:
            cluster.begin_lease(spec, identifier, self._known.get(key))
        except SetupError as error:
            failure = StartFailed(str(error), cluster.logs() | cluster.export_logs())
            self.discard()
            # The next cluster has other ports.
            if _PORT_TAKEN not in str(error):
                self._failures[key] = failure
            raise failure from None
        self._known[key] = cluster.facts
        return cluster

    def release(self, created: Sequence[str]) -> None:
        """Take the cluster back. One that cannot be emptied is not used again."""
        cluster, emptied = self._cluster, False
        try:
            if cluster:
                emptied = cluster.end_lease(created)
        finally:
            if not emptied:
                self.discard()

    def keep(self) -> Path:
        """Give up the leased cluster, which goes on running, and return its administrator's kubeconfig."""
        cluster, self._cluster = self._cluster, None
        assert cluster
        self._known.clear()
        kubeconfig = cluster.admin_kubeconfig()
        children.hand_over(children.opened() - self._not_the_clusters, cluster.lifelines)
        return kubeconfig

    def discard(self) -> None:
        cluster, self._cluster = self._cluster, None
        self._known.clear()
        if cluster:
            cluster.close()


def _departures(programs: Programs, component: str, spec: ClusterSpec) -> str:
    """The gates that differ from the program's defaults: asking for a default needs no other cluster."""
    gates = gates_of(component, spec.gates)
    if "AllAlpha" in gates or "AllBeta" in gates:
        return format_gates(gates)
    defaults = programs[component].gate_defaults
    return format_gates({gate: on for gate, on in gates.items() if defaults.get(gate) != on})
