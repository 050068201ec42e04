"""Defines a provider, which supplies clusters of one Kubernetes release and decides which cases can run."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conformance.base.data import cluster_data
from conformance.base.errors import CannotRun, SkipKind
from conformance.base.gates import Gates, gate_components, gate_name
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.programs import Program
from conformance.configuration.restrictions import Restriction
from conformance.providers.abilities import Lacks, require
from conformance.providers.cluster import Pool
from conformance.providers.options import EXISTING, PROVIDERS, ClusterOptions
from conformance.providers.spec import ClusterSpec, Tools


class Provider(ABC):
    """Supplies clusters. The constructor checks the options and gets the programs, but starts no cluster."""

    version: Version
    lacks: Lacks
    restrictions: Sequence[Restriction] = ()
    tools = Tools()
    upgrade_from: Version | Path | None = None
    """The exact release or folder that upgrades start from. It is None until a case has needed it."""

    @abstractmethod
    def __init__(self, options: ClusterOptions, wanted: Version | None, say: Say) -> None: ...

    @abstractmethod
    def pool(self, owner: str) -> Pool:
        """Return a new pool. A worker has one, which serves every version of the run."""

    @abstractmethod
    def has_gate(self, name: str) -> bool:
        """Return whether any component has a gate of this name."""

    @abstractmethod
    def changed_gates(self, spec: ClusterSpec) -> list[str]:
        """Return the gates that the user, and not the scenario, may have changed from their defaults."""

    @property
    def release_name(self) -> str:
        """The version under test, or each program's if they differ."""
        return str(self.version)

    @property
    def pinned_version(self) -> Version | None:
        """The --kube-version that gives exactly these programs again. None if --bin-dir holds them all."""
        return self.version

    @property
    def partly_own(self) -> list[Program]:
        """The kube-* programs of each control plane that comes partly from a folder."""
        return []

    @property
    def sources(self) -> dict[str, str]:
        """The source that supplied each release, including the one that upgrades start from."""
        return {}

    def is_off(self, gate: str) -> bool:
        """Return whether the gate is known to be off in the cases that do not set it themselves."""
        return False

    def is_disabled(self, controller: str) -> bool:
        """Return whether the controller is known to be off in the cases that do not ask for it."""
        return False

    def takes(self, gates: Gates) -> bool:
        """Return whether the components are known to accept these gates."""
        return False

    def departures(self, spec: ClusterSpec) -> list[str]:
        """Return the user's gates and options that may keep a known defect from showing."""
        options = spec.options
        given = {
            "--stock": options.is_stock,
            "--cluster-config": options.cluster_config,
            "--scheduler-config": options.scheduler_config,
            "--component-flag": options.component_flags,
            "--scheduler-command": options.scheduler_command,
            "--scheduler-name": options.scheduler_name and options.provider == EXISTING,
        }
        return [*self.changed_gates(spec), *(flag for flag, value in given.items() if value)]

    @abstractmethod
    def _complete(self, spec: ClusterSpec) -> ClusterSpec:
        """Return the spec with the programs and images that its cluster needs, or raise CannotRun."""

    def admit(self, spec: ClusterSpec) -> ClusterSpec:
        """Return the spec, completed for `Pool.lease`. Raise CannotRun if the case must be skipped."""
        gates = {gate: on for gate, on in spec.case_gates.items() if self._must_set(gate, on)}
        require(spec.needs, self.lacks)
        return self._complete(replace(spec, case_gates=gates, lacks=self.lacks, tools=self.tools))

    def order(self, spec: ClusterSpec) -> tuple[str, ...]:
        """Return a sort key that puts specs next to each other if one cluster can serve them."""
        return ()

    def _version_of(self, component: str) -> Version:
        return self.version

    def _must_set(self, gate: str, on: bool) -> bool:
        """Return whether this release has the gate. If not, raise CannotRun unless it acts as `on` asks."""
        name, version = gate_name(gate), self._version_of(gate_components(gate)[0])
        since, until = (cluster_data("versions")[bound].get(name) for bound in ("gates_since", "gates_until"))
        is_too_old = since and not version.at_least(Version.parse(since))
        is_too_new = until and not version.at_most(Version.parse(until))
        if is_too_old and on:
            raise CannotRun(f"Needs {name}, which came in {since}; this is {version}.", SkipKind.GATE)
        if is_too_new and not on:
            raise CannotRun(
                f"Needs {name} off, but that gate was removed after {until}; this is {version}.",
                SkipKind.GATE,
            )
        return not (is_too_old or is_too_new)


def provider_for(options: ClusterOptions, wanted: Version | None, say: Say) -> Provider:
    provider: type[Provider] = pkgutil.resolve_name(PROVIDERS[options.provider].import_name)
    return provider(options, wanted, say)
