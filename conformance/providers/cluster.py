"""Defines the interface that every provider's cluster offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.metrics import Samples
from conformance.base.errors import SetupError
from conformance.base.gates import Gates
from conformance.base.versions import Version
from conformance.history.invariants import Violation
from conformance.providers.inspection import Inspection
from conformance.providers.spec import ClusterSpec, Release
from conformance.relay.driver_file import CsiDriver

if TYPE_CHECKING:
    # gRPC takes a time to load that only runs with the real driver should pay.
    from conformance.relay.csi import Relay

UNKNOWN = "unknown"
"""Stands for a version or a gate that cannot be read."""


@dataclass(frozen=True)
class Launch:
    """Says how one instance of a component differs from the cluster's spec."""

    release: Release | Path | None = None
    """The release to run, or the path of a program."""
    gates: Gates = field(default_factory=dict)
    """Feature gates, named without a component prefix."""
    emulated_version: Version | None = None
    scheduler: Object = field(default_factory=dict)
    controllers: Sequence[str] = ()
    """Further controllers for the controller manager to run."""
    has_port: bool = True
    flush_after_s: int | None = None
    """How long the scheduler leaves a pod unschedulable before it retries the pod without an event."""

    @property
    def flags(self) -> list[str]:
        if self.flush_after_s is None:
            return []
        return [f"--pod-max-in-unschedulable-pods-duration={self.flush_after_s}s"]


@dataclass(frozen=True)
class ComponentFacts:
    """The version and gates that a running component reports."""

    version: str
    gates: Mapping[str, bool | str]
    """Maps each gate to True, False or UNKNOWN."""
    emulated_version: str | None = None
    """The older minor that the component emulates, if any."""

    @classmethod
    def from_metrics(cls, component: str, metrics: str) -> "ComponentFacts":
        def first(name: str, label: str) -> str:
            return next(iter(Samples.read(metrics, name).by_label(label)), "")

        version = first("kubernetes_build_info", "git_version").removeprefix("v")
        if not (version := version or first("etcd_server_version", "server_version")):
            raise SetupError(f"{component} does not give its version at /metrics, so it cannot be checked.")
        emulated = ".".join(first("version_info", "emulation").split(".")[:2])
        is_emulating = emulated and not version.startswith(f"{emulated}.")
        gates = Samples.read(metrics, "kubernetes_feature_enabled").by_label("name")
        return cls(version, {gate: on > 0 for gate, on in gates.items()}, emulated if is_emulating else None)


@dataclass(frozen=True)
class ClusterFacts:
    id: str
    provider: str
    storage: str
    components: Mapping[str, ComponentFacts]
    simulated: Sequence[str]
    startup_s: float
    others: Mapping[str, str] = field(default_factory=dict)
    """The versions of the real programs around the control plane."""
    configuration: Mapping[str, object] | None = None
    """Describes the user's settings. It is None if the suite did not set up the control plane."""


@dataclass(frozen=True)
class Workers:
    """The real worker nodes of a cluster."""

    names: Sequence[str]
    image: str
    """The image that pods run. It has a shell if `signals` is set."""
    signals: Path | None = None
    """A local folder that the nodes mount at SIGNALS. It is None if other people use these nodes too."""

    @property
    def are_shared(self) -> bool:
        return self.signals is None


SIGNALS = "/conformance-signals"


class RealDriver(Protocol):
    description: CsiDriver

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> "Relay":
        """Return the relay to the driver on a node. `publishes` says whether it publishes capacity."""


@dataclass(frozen=True)
class Infrastructure:
    """The real nodes and storage of a cluster. The suite fakes whatever is missing here."""

    workers: Workers | None = None
    driver: RealDriver | None = None
    storage_class: Object | None = None
    """The cluster's own StorageClass, for a scenario that needs no control over the provisioner."""


class Cluster(ABC):
    """A cluster that is leased to one world. Unless others use it too, the world starts its scheduler.

    The defaults are for a control plane that the suite does not run, whose logs cover other people's objects.
    """

    client: Client
    spec: ClusterSpec
    facts: ClusterFacts
    infrastructure: Infrastructure

    @abstractmethod
    def inspect(self) -> Inspection:
        """Return access to logs and metrics. Raise CannotRun if the suite does not run the control plane."""

    @abstractmethod
    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Call back with a component's name and how it ended, whenever one ends without being stopped."""

    @abstractmethod
    def start(self, component: str, launch: Launch) -> ComponentFacts:
        """Return when the component serves and reports the version and gates that were asked for."""

    @abstractmethod
    def stop(self, component: str) -> None: ...

    @abstractmethod
    def is_running(self, component: str) -> bool: ...

    def idle_controllers(self, kind: Kind) -> Sequence[str]:
        """Return the controllers that act on this kind of object, and run only if a `Launch` names them."""
        return ()

    def logs(self) -> dict[str, str]:
        """Return what each component has logged during this lease, by file name."""
        return {}

    def detected(self) -> list[Violation]:
        """Return the panics and data races that the components have logged during this lease."""
        return []

    def check_scheduler(self, created: Sequence[str], timeout_s: float) -> list[Violation]:
        """Check the scheduler's cache, then delete the world's objects and check that it forgets each pod."""
        return []

    def export_logs(self) -> dict[str, str]:
        """Return further logs that may explain a failure, by relative path. This can take seconds."""
        return {}


class Pool(Protocol):
    """Gives one worker's cases their clusters."""

    def lease(self, spec: ClusterSpec) -> Cluster: ...

    def release(self, created: Sequence[str]) -> None:
        """Take the cluster back, and delete the objects at these paths and all that were made from them."""

    def discard(self) -> None:
        """Delete everything that the pool has made."""
