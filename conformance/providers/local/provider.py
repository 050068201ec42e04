"""Gives a worker's scenarios their clusters, keeping one alive for as long as it fits."""

import json
from collections.abc import Sequence

from conformance.base.errors import SetupError
from conformance.base.gates import API_SERVER, CONTROLLER_MANAGER, SCHEDULER, format_gates, gates_of
from conformance.binaries.programs import Programs
from conformance.providers.cluster import Ability, ClusterFacts, ClusterSpec
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.wipe import wipe

Key = tuple[str, ...]


class StartFailed(SetupError):
    def __init__(self, message: str, logs: dict[str, str]) -> None:
        super().__init__(message)
        self.logs = logs


class LocalProvider:
    abilities = frozenset(Ability)

    def __init__(self, owner: str, start_timeout_s: float) -> None:
        self._owner = owner
        self._start_timeout_s = start_timeout_s
        self._cluster: LocalCluster | None = None
        self._plane_key: Key = ()
        self._known: dict[Key, ClusterFacts] = {}
        self._failures: dict[Key, StartFailed] = {}
        self._count = 0

    @staticmethod
    def keys(programs: Programs, spec: ClusterSpec) -> tuple[Key, Key]:
        """What tells control planes apart, and what tells apart the set-ups that one can serve."""
        plane = [str(programs[API_SERVER].path)]
        plane += [_departures(programs, name, spec) for name in (API_SERVER, CONTROLLER_MANAGER)]
        plane += ["exclusive" if spec.exclusive else "", "all APIs" if spec.all_apis else ""]
        plane += [spec.starts_on, " ".join(spec.doubled)]
        set_up = (
            # These take longest, so they are better sorted first.
            "attaching" if spec.attaches else "plain",
            " ".join(spec.controller_manager),
            _departures(programs, SCHEDULER, spec),
            json.dumps(spec.scheduler, sort_keys=True),
            "extender" if spec.extender else "",
        )
        return tuple(plane), set_up

    def lease(self, programs: Programs, spec: ClusterSpec) -> LocalCluster:
        plane_key, set_up_key = self.keys(programs, spec)
        key = plane_key + set_up_key
        # Every scenario that needs this cluster would wait for the same failure again.
        if failure := self._failures.get(key):
            raise StartFailed(str(failure), failure.logs)
        if self._cluster and not (self._plane_key == plane_key and self._cluster.is_reusable):
            self.discard()
        if not self._cluster:
            self._cluster, self._plane_key = LocalCluster(programs, spec, self._start_timeout_s), plane_key
        cluster = self._cluster
        if key not in self._known:
            self._count += 1
        identifier = f"local-{programs[SCHEDULER].version}-{self._owner}-{self._count}"
        try:
            cluster.begin_lease(spec, identifier, self._known.get(key))
        except SetupError as error:
            self._failures[key] = StartFailed(str(error), cluster.logs())
            self.discard()
            raise self._failures[key] from None
        self._known[key] = cluster.facts
        return cluster

    def release(self, created: Sequence[str]) -> None:
        """Take the cluster back. One that cannot be emptied is not used again."""
        cluster, emptied = self._cluster, False
        try:
            if cluster:
                cluster.end_lease()
                emptied = cluster.is_reusable and wipe(cluster.client, created)
        finally:
            if not emptied:
                self.discard()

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
