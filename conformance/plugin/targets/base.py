"""What every provider's target checks of a case: the version, the abilities, and the gates of its release."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from conformance.base.data import cluster_data
from conformance.base.errors import CannotRun
from conformance.base.gates import Gates, gate_components, gate_name
from conformance.base.versions import Version
from conformance.binaries.programs import Programs
from conformance.plugin.case import Case
from conformance.providers.abilities import Lacks, require
from conformance.providers.cluster import ClusterSpec, Provider
from conformance.world.guests import Guests


class Target(ABC):
    programs: Programs
    version: Version
    upgrade_from = ""
    """What pins that option, once a case has needed the previous release."""
    guests = Guests()
    _lacks: Lacks

    @abstractmethod
    def provider(self, owner: str) -> Provider:
        """One serves all the targets of a run."""

    @abstractmethod
    def _spec(self, case: Case, own: Gates) -> ClusterSpec:
        """`own` are the case's gates, without those that this release has no need of."""

    def order(self, spec: ClusterSpec) -> tuple[str, ...]:
        """Sorted by this, cases that can share a cluster follow each other."""
        return ()

    def prepare_upgrades(self, cases: Iterable[Case]) -> Version | None:
        """Get the previous release if one of these cases needs it, and return its version."""
        return None

    def spec_for(self, case: Case) -> ClusterSpec:
        scenario = case.scenario
        if scenario.since and not self.version.at_least(scenario.since):
            raise CannotRun(f"Describes Kubernetes {scenario.since} and later; this is {self.version}.")
        if scenario.until and not self.version.at_most(scenario.until):
            raise CannotRun(f"Describes Kubernetes up to {scenario.until}; this is {self.version}.")
        own = {gate: on for gate, on in case.gates.items() if self._has(gate, on)}
        require(scenario.needs, self._lacks)
        return self._spec(case, own)

    def _version_of(self, component: str) -> Version:
        return self.version

    def _has(self, gate: str, on: bool) -> bool:
        """False for a gate from after this release or before it, where that value is how things are."""
        versions = cluster_data("versions")
        since, until = (versions[bound].get(gate_name(gate)) for bound in ("gates_since", "gates_until"))
        version = self._version_of(gate_components(gate)[0])
        if since and not version.at_least(Version.parse(since)):
            if on:
                raise CannotRun(f"Needs {gate_name(gate)}, which came in {since}; this is {version}.")
            return False
        return not (on and until and not version.at_most(Version.parse(until)))
