"""A Kubernetes under test, and whether and how a case can run on it."""

from collections.abc import Callable
from dataclasses import dataclass

from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.base.gates import SCHEDULER, Gates, gate_components, gate_name
from conformance.base.versions import Version
from conformance.binaries.programs import Programs, gate_refusal
from conformance.binaries.resolve import resolve
from conformance.plugin.case import Case
from conformance.plugin.settings import Settings
from conformance.providers.cluster import Ability, ClusterSpec
from conformance.providers.local.provider import LocalProvider


class CannotRun(Exception):
    """The reason for a skip."""


@dataclass(frozen=True)
class Target:
    programs: Programs
    user_gates: Gates

    @classmethod
    def resolve(cls, settings: Settings, wanted: Version | None, say: Callable[[str], None]) -> "Target":
        programs = resolve(wanted, settings.bin_dir, say)
        if refusal := gate_refusal(programs, settings.gates):
            raise UsageError(f"--feature-gates: {refusal}")
        return cls(programs, settings.gates)

    @property
    def version(self) -> Version:
        return self.programs[SCHEDULER].version

    def spec_for(self, case: Case) -> ClusterSpec:
        scenario = case.scenario
        if scenario.since and not self.version.at_least(scenario.since):
            raise CannotRun(f"Describes Kubernetes {scenario.since} and later; this is {self.version}.")
        if scenario.until and not self.version.at_most(scenario.until):
            raise CannotRun(f"Describes Kubernetes up to {scenario.until}; this is {self.version}.")
        if lacking := scenario.needs - LocalProvider.abilities:
            raise CannotRun(f"Needs what this provider lacks: {', '.join(sorted(lacking))}.")
        own = {gate: on for gate, on in case.gates.items() if self._has(gate, on)}
        if refusal := gate_refusal(self.programs, own):
            raise CannotRun(refusal)
        taken = set(map(gate_name, (*case.gates, *scenario.default_gates)))
        users = {gate: on for gate, on in self.user_gates.items() if gate_name(gate) not in taken}
        return ClusterSpec(
            gates=users | own,
            scheduler=scenario.scheduler,
            controller_manager=scenario.controller_manager,
            attaches=Ability.SCRIPT_ATTACHER in scenario.needs,
            exclusive=Ability.OWN_CLUSTER in scenario.needs,
        )

    def _has(self, gate: str, on: bool) -> bool:
        """False for a gate that came later than this release, where off is simply how things are."""
        since = cluster_data("versions")["gates_since"].get(gate_name(gate))
        program = self.programs[gate_components(gate)[0]]
        if since is None or program.version.at_least(Version.parse(since)):
            return True
        if on:
            raise CannotRun(f"Needs {gate_name(gate)}, which came in {since}; this is {program.version}.")
        return False


def intended_version(settings: Settings, wanted: Version | None) -> str:
    """What to call a Kubernetes whose programs could not be had."""
    return str(wanted or ("unknown" if settings.bin_dir else cluster_data("versions")["default"]))
