"""The one description of a cluster, from which every provider starts."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from conformance.api.kinds import Object
from conformance.base.components import API_SERVER, SCHEDULER
from conformance.base.gates import Gates
from conformance.binaries.autoscaler import AutoscalerProgram
from conformance.binaries.folder import CsiPrograms
from conformance.binaries.programs import Programs
from conformance.configuration.restrictions import Restriction
from conformance.providers.abilities import Ability, Lacks
from conformance.providers.options import ClusterOptions
from conformance.relay.driver_file import CsiDriver

_REPLICATED = {Ability.SECOND_API_SERVER: API_SERVER, Ability.SECOND_SCHEDULER: SCHEDULER}
_EXCLUSIVE = {
    Ability.OWN_CLUSTER,
    Ability.BEAR_LOAD,
    Ability.DRAIN,
    Ability.AUTOSCALE,
    Ability.CHANGE_RELEASE,
}


class Release(StrEnum):
    PREVIOUS = "previous"
    """The one that --upgrade-from names."""
    CURRENT = "current"
    """The one under test."""


@dataclass(frozen=True)
class Tools:
    """Programs under test that are not part of the control plane."""

    drain_command: Sequence[str] = ()
    scheduler_command: Sequence[str] = ()
    autoscaler: AutoscalerProgram | None = None
    kubectl: Callable[[], tuple[Path, str]] | None = None
    """Its path and version. It is fetched on first use."""


@dataclass(frozen=True)
class ClusterSpec:
    options: ClusterOptions = field(default_factory=ClusterOptions)

    # From the case's declaration.
    needs: Set[Ability] = frozenset()
    case_gates: Gates = field(default_factory=dict)
    run_gates: Gates = field(default_factory=dict)
    """Those of the user's options and settings that the scenario leaves to the user."""
    default_gates: Sequence[str] = ()
    scheduler: Object = field(default_factory=dict)
    """Fields laid over the provider's KubeSchedulerConfiguration."""
    controller_manager: Sequence[str] = ()
    """Further flags."""
    controllers: Sequence[str] = ()
    """Further ones, for a controller manager that does not run all."""
    starts_on: Release = Release.CURRENT
    declares_all_needs: bool = False
    """A user's scenario may use an ability without declaring it."""
    is_for_scenario: bool = False
    """A scenario is skipped if the user has turned off a gate that it uses. A search compares such states."""

    # Added by `Provider.admit`.
    lacks: Lacks = field(default_factory=dict)
    restrictions: Sequence[Restriction] = ()
    programs: Programs = field(default_factory=dict)
    previous: Programs | None = None
    driver: CsiDriver | None = None
    csi: CsiPrograms | None = None
    node_image: str = ""
    pulled_images: tuple[str, ...] = ()
    """Those that the nodes are to get from this machine's engine."""
    tools: Tools = field(default_factory=Tools)

    @property
    def gates(self) -> Gates:
        return {**self.run_gates, **self.case_gates}

    @property
    def attaches(self) -> bool:
        return bool(self.needs & {Ability.SCRIPT_ATTACHER, Ability.HOLD_DETACH})

    @property
    def has_extender(self) -> bool:
        return bool(self.needs & {Ability.HOLD_FILTER, Ability.ASK_SCHEDULER})

    @property
    def is_relayed(self) -> bool:
        return Ability.INJECT_FAULT in self.needs

    @property
    def takes_questions(self) -> bool:
        return Ability.ASK_SCHEDULER in self.needs

    @property
    def detects_mutations(self) -> bool:
        """That detector compares every recent object each second, which is too dear for these."""
        return not self.needs & {Ability.BEAR_LOAD, Ability.ASK_SCHEDULER}

    @property
    def replicated(self) -> list[str]:
        """The components that have a second instance."""
        return [component for ability, component in _REPLICATED.items() if ability in self.needs]

    @property
    def is_exclusive(self) -> bool:
        """It serves one case, and is then thrown away."""
        return bool(self.needs & _EXCLUSIVE or self.replicated)

    @property
    def may_read_scheduler_metrics(self) -> bool:
        return not self.declares_all_needs or self.is_exclusive or Ability.TRACE_SCHEDULER in self.needs

    @property
    def is_under_load(self) -> bool:
        return Ability.BEAR_LOAD in self.needs

    @property
    def serves_all_apis(self) -> bool:
        # A flipped gate may bring an API of its own, without which the scheduler never gets ready.
        return Ability.SERVE_ALL_APIS in self.needs or bool(self.options.flip_gate)
