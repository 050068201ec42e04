"""Creates clusters for one pytest worker's cases, and reuses a cluster while the next case's spec allows."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from conformance.base import children
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.gates import format_gates, gates_of
from conformance.providers.plane import ControlPlane, StartFailed
from conformance.providers.spec import ClusterSpec

Key = tuple[str, ...]


class ClusterKeys(NamedTuple):
    """Three keys that say how much of a cluster must be replaced between two specs. Cases sort by them."""

    cluster: Key
    """Specs that differ here need different clusters."""
    plane: Key
    """Specs that differ here need different API servers and controller managers."""
    set_up: Key
    """Specs that differ only here need, at most, a restart of the controller manager."""


def keys(spec: ClusterSpec) -> ClusterKeys:
    gates = {name: _changed_gates(name, spec) for name in KUBE_COMPONENTS}
    paths = [spec.programs[name].path for name in KUBE_COMPONENTS]
    cluster = (*paths, spec.is_exclusive, spec.starts_on, " ".join(spec.replicated))
    plane = (gates[API_SERVER], gates[CONTROLLER_MANAGER], spec.serves_all_apis, spec.takes_questions)
    manager = " ".join([*spec.controller_manager, *spec.controllers])
    scheduler = (gates[SCHEDULER], json.dumps(spec.scheduler, sort_keys=True), spec.has_extender)
    # Cases that attach volumes take longest, so they are sorted first.
    set_up = (
        not spec.attaches,
        spec.has_real_nodes,
        spec.has_real_attacher,
        spec.is_relayed,
        spec.relays_questions,
        manager,
        *scheduler,
    )
    return ClusterKeys(*(tuple(map(str, each)) for each in (cluster, plane, set_up)))


class ClusterPool:
    def __init__(
        self, create: Callable[[ClusterSpec], ControlPlane], owner: str, restarts_for_gates: bool = False
    ) -> None:
        """With `restarts_for_gates`, a change of gates restarts the components and keeps the cluster."""
        self._create, self._owner, self._restarts_for_gates = create, owner, restarts_for_gates
        self._cluster: ControlPlane | None = None
        self._kept_for: Key = ()
        self._failures: dict[Key, StartFailed] = {}
        self._count = 0
        self._opened_before: set[children.Watched] = set()

    def lease(self, spec: ClusterSpec) -> ControlPlane:
        cluster_key, plane_key, set_up_key = keys(spec)
        key = cluster_key + plane_key + set_up_key
        fixed = cluster_key if self._restarts_for_gates else cluster_key + plane_key
        # If such a cluster has already failed to start, fail at once and do not wait for that again.
        if failure := self._failures.get(key) or self._failures.get(fixed):
            raise StartFailed(str(failure), failure.logs)
        if self._cluster and not (self._kept_for == fixed and self._cluster.can_serve(spec)):
            self.discard()
        if not self._cluster:
            self._opened_before, self._kept_for = children.opened(), fixed
            try:
                self._cluster = self._create(spec)
            except StartFailed as error:
                self._failures[fixed] = error
                raise
        cluster = self._cluster
        if key not in cluster.known:
            self._count += 1
        identifier = f"{spec.options.provider}-{spec.programs[SCHEDULER].version}-{self._owner}-{self._count}"
        try:
            cluster.begin_lease(spec, identifier, cluster.known.get(key))
        except SetupError as error:
            failure = StartFailed(str(error), cluster.logs() | cluster.export_logs())
            self.discard()
            # A port clash is not remembered, since the next cluster gets other ports.
            if "address already in use" not in str(error):
                self._failures[key] = failure
            raise failure from None
        cluster.known[key] = cluster.facts
        return cluster

    def release(self, created: Sequence[str]) -> None:
        """Take the cluster back, and discard it if it cannot be emptied."""
        emptied = False
        try:
            emptied = self._cluster is not None and self._cluster.end_lease(created)
        finally:
            if not emptied:
                self.discard()

    def keep(self) -> Path:
        """Let the current cluster outlive this process, and return its administrator's kubeconfig."""
        cluster, self._cluster = self._cluster, None
        assert cluster
        kubeconfig = cluster.admin_kubeconfig()
        children.hand_over(children.opened() - self._opened_before, cluster.descriptors)
        return kubeconfig

    def discard(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()


def _changed_gates(component: str, spec: ClusterSpec) -> str:
    """Return the gates that differ from the program's defaults. Only these need a separate cluster."""
    gates = gates_of(component, spec.gates)
    if "AllAlpha" in gates or "AllBeta" in gates or spec.options.configuration.emulated_version:
        return format_gates(gates)
    program = spec.programs[component]
    defaults = {**dict.fromkeys(filter(program.is_stable_and_on, gates), True), **program.gate_defaults}
    return format_gates({gate: on for gate, on in gates.items() if defaults.get(gate) != on})
