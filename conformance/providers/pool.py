"""Gives a worker's scenarios clusters of the run's own, keeping one alive for as long as it fits."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from conformance.base import children
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.gates import format_gates, gates_of
from conformance.providers.cluster import ClusterFacts
from conformance.providers.plane import ControlPlane, StartFailed
from conformance.providers.spec import ClusterSpec

Key = tuple[str, ...]
_PORT_TAKEN = "address already in use"


def keys(spec: ClusterSpec) -> tuple[Key, Key, Key]:
    """What tells clusters apart, what their API servers and controllers, and what the set-ups of those."""
    api_server = str(spec.programs[API_SERVER].path)
    cluster = (api_server, "exclusive" * spec.is_exclusive, spec.starts_on, " ".join(spec.replicated))
    plane = (
        _departures(API_SERVER, spec),
        _departures(CONTROLLER_MANAGER, spec),
        "all APIs" * spec.serves_all_apis,
        "questions" * spec.takes_questions,
    )
    set_up = (
        # These take longest, so they are better sorted first.
        "attaching" if spec.attaches else "plain",
        "relayed" * spec.is_relayed,
        " ".join([*spec.controller_manager, *spec.controllers]),
        _departures(SCHEDULER, spec),
        json.dumps(spec.scheduler, sort_keys=True),
        "extender" * spec.has_extender,
    )
    return cluster, plane, set_up


class ClusterPool:
    def __init__(
        self, create: Callable[[ClusterSpec], ControlPlane], owner: str, restarts_for_gates: bool = False
    ) -> None:
        """With `restarts_for_gates`, other gates restart the components and do not replace the cluster."""
        self._create, self._owner, self._restarts_for_gates = create, owner, restarts_for_gates
        self._cluster: ControlPlane | None = None
        self._kept_for: Key = ()
        self._known: dict[Key, ClusterFacts] = {}
        self._failures: dict[Key, StartFailed] = {}
        self._count = 0
        self._not_the_clusters: set[children.Watched] = set()

    def lease(self, spec: ClusterSpec) -> ControlPlane:
        cluster_key, plane_key, set_up_key = keys(spec)
        key = cluster_key + plane_key + set_up_key
        fixed = cluster_key if self._restarts_for_gates else cluster_key + plane_key
        # Every scenario that needs this cluster would wait for the same failure again.
        if failure := self._failures.get(key) or self._failures.get(fixed):
            raise StartFailed(str(failure), failure.logs)
        if self._cluster and not (self._kept_for == fixed and self._cluster.is_reusable):
            self.discard()
        if not self._cluster:
            self._not_the_clusters = children.opened()
        try:
            cluster = self._cluster = self._cluster or self._create(spec)
        except StartFailed as error:
            self._failures[fixed] = error
            raise
        self._kept_for = fixed
        if key not in self._known:
            self._count += 1
        identifier = f"{spec.options.provider}-{spec.programs[SCHEDULER].version}-{self._owner}-{self._count}"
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
        children.hand_over(children.opened() - self._not_the_clusters, cluster.descriptors)
        return kubeconfig

    def discard(self) -> None:
        cluster, self._cluster = self._cluster, None
        self._known.clear()
        if cluster:
            cluster.close()


def _departures(component: str, spec: ClusterSpec) -> str:
    """The gates that differ from the program's defaults: asking for a default needs no other cluster."""
    gates = gates_of(component, spec.gates)
    if "AllAlpha" in gates or "AllBeta" in gates or spec.options.configuration.emulated_version:
        return format_gates(gates)
    program = spec.programs[component]
    defaults = {**dict.fromkeys(filter(program.is_stable_and_on, gates), True), **program.gate_defaults}
    return format_gates({gate: on for gate, on in gates.items() if defaults.get(gate) != on})
