"""Defines `ClusterSpec`, which describes the cluster that a case needs, for every provider."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from conformance.api.kinds import Object
from conformance.base.components import API_SERVER, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.gates import Gates
from conformance.binaries.folder import AutoscalerProgram, CsiPrograms
from conformance.binaries.programs import Programs
from conformance.configuration.restrictions import Restriction
from conformance.providers.abilities import Ability, Lacks
from conformance.providers.options import KIND, ClusterOptions
from conformance.relay.driver_file import CsiDriver
from conformance.relay.sidecars import ATTACHER

_REPLICATED = {Ability.SECOND_API_SERVER: API_SERVER, Ability.SECOND_SCHEDULER: SCHEDULER}
_EXCLUSIVE = {
    Ability.OWN_CLUSTER,
    Ability.BEAR_LOAD,
    Ability.DRAIN,
    Ability.AUTOSCALE,
    Ability.CHANGE_RELEASE,
    Ability.RUN_KUBEADM,
}


class Release(StrEnum):
    PREVIOUS = "previous"
    """The release that --upgrade-from names."""
    CURRENT = "current"
    """The release under test."""


@dataclass(frozen=True)
class Tools:
    """Programs under test that are not part of the control plane."""

    drain_command: Sequence[str] = ()
    scheduler_command: Sequence[str] = ()
    autoscaler: AutoscalerProgram | None = None
    kubectl: Callable[[], tuple[Path, str]] | None = None
    """Returns the path and version of kubectl, which is fetched on first use."""


@dataclass(frozen=True)
class ClusterSpec:
    options: ClusterOptions = field(default_factory=ClusterOptions)

    # From the case's declaration.
    needs: Set[Ability] = frozenset()
    case_gates: Gates = field(default_factory=dict)
    run_gates: Gates = field(default_factory=dict)
    """The gates from the user's options and settings that the scenario does not set itself."""
    default_gates: Sequence[str] = ()
    scheduler: Object = field(default_factory=dict)
    """Fields to merge into the provider's KubeSchedulerConfiguration."""
    controller_manager: Sequence[str] = ()
    """Further flags for the controller manager."""
    controllers: Sequence[str] = ()
    """Further controllers to run, where the controller manager does not run them all."""
    starts_on: Release = Release.CURRENT
    declares_all_needs: bool = False
    """True for the suite's scenarios. A user's scenario may use an ability without declaring it."""
    is_for_scenario: bool = False
    """True for a scenario, which is skipped if it uses a gate that the user has turned off."""
    is_compared: bool = False
    """True in differential testing, which goes on even if it uses a feature that the user turned off."""
    relays_questions: bool = False
    """True if test pods reach the scheduler through its relay, and are not stored. That scheduler then goes
    on running after the case, for the next case of this kind."""
    overruled_by: str = ""
    """The file in clusters/ whose settings overrule the user's: `copy` or `cost`. Only the controllers in
    `controllers` and those for volumes run then."""

    # Added by `Provider.admit`.
    lacks: Lacks = field(default_factory=dict)
    restrictions: Sequence[Restriction] = ()
    programs: Programs = field(default_factory=dict)
    previous: Programs | None = None
    driver: CsiDriver | None = None
    csi: CsiPrograms | None = None
    has_real_nodes: bool = False
    node_images: Mapping[Release, str] = field(default_factory=dict)
    carried_releases: Set[Release] = frozenset()
    """The releases whose programs are those inside their node images."""
    csi_images: Sequence[str] = ()
    """The CSI programs that the nodes have as images, where they do not come from --csi-bin-dir."""
    pulled_images: tuple[str, ...] = ()
    """The images to import into the nodes from this machine's container engine."""
    tools: Tools = field(default_factory=Tools)

    @property
    def gates(self) -> Gates:
        return {**self.run_gates, **self.case_gates}

    @property
    def node_image(self) -> str:
        """An upgrade starts on the older image, since no kubelet may be newer than the API server."""
        return self.node_images[self.starts_on]

    @property
    def has_stock_controllers(self) -> bool:
        """Whether every controller and admission plugin runs that Kubernetes has on by default."""
        return self.options.configuration.is_stock or self.options.provider == KIND

    @property
    def has_real_attacher(self) -> bool:
        programs = self.csi.paths if self.csi else self.csi_images
        # Steps create and delete attachments as if they were the attacher.
        return ATTACHER in programs and Ability.RUN_STEPS not in self.needs

    @property
    def overruling(self) -> Object:
        if self.relays_questions and not self.overruled_by:
            return dict(cluster_data("control-plane")["relayed_questions"])
        return cluster_data(self.overruled_by) if self.overruled_by else {}

    @property
    def attaches(self) -> bool:
        return bool(self.needs & {Ability.SCRIPT_ATTACHER, Ability.HOLD_DETACH})

    @property
    def has_extender(self) -> bool:
        return bool(self.needs & {Ability.HOLD_FILTER, Ability.ASK_SCHEDULER})

    @property
    def is_relayed(self) -> bool:
        return Ability.INJECT_FAULT in self.needs

    def has_relay(self, component: str) -> bool:
        return self.is_relayed or (self.relays_questions and component == SCHEDULER)

    @property
    def takes_questions(self) -> bool:
        return Ability.ASK_SCHEDULER in self.needs

    @property
    def replicated(self) -> list[str]:
        """The components that have a second instance."""
        return [component for ability, component in _REPLICATED.items() if ability in self.needs]

    @property
    def is_exclusive(self) -> bool:
        """Whether the cluster serves one case and is then deleted."""
        return bool(self.needs & _EXCLUSIVE or self.replicated)

    @property
    def is_under_load(self) -> bool:
        return Ability.BEAR_LOAD in self.needs

    @property
    def serves_all_apis(self) -> bool:
        # The gate of --flip-gate may need an alpha or beta API, without which the scheduler never gets ready.
        return Ability.SERVE_ALL_APIS in self.needs or bool(self.options.flip_gate)
