"""What every provider's cluster offers."""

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
"""A version or a gate that cannot be read."""


@dataclass(frozen=True)
class Launch:
    """How one instance of a component is to depart from the cluster's spec."""

    release: Release | Path | None = None
    """A path is that of the program itself."""
    gates: Gates = field(default_factory=dict)
    """By bare name."""
    emulated_version: Version | None = None
    scheduler: Object = field(default_factory=dict)
    controllers: Sequence[str] = ()
    """Further ones for the controller manager to run."""
    has_port: bool = True
    flush_after_s: int | None = None
    """How long the scheduler leaves a pod unschedulable before it tries that pod again with no event."""

    @property
    def flags(self) -> list[str]:
        if self.flush_after_s is None:
            return []
        return [f"--pod-max-in-unschedulable-pods-duration={self.flush_after_s}s"]


@dataclass(frozen=True)
class ComponentFacts:
    """What a running component reports of itself."""

    version: str
    gates: Mapping[str, bool | str]
    """Each is on, off or unknown."""
    emulated_version: str | None = None
    """The older minor that it behaves as."""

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
    """None where the suite has not set the control plane up."""


@dataclass(frozen=True)
class Workers:
    """Real nodes."""

    names: Sequence[str]
    image: str
    """What pods run."""
    signals: Path | None = None
    """A folder that they see at SIGNALS, and then `image` has a shell. None where others use them too."""

    @property
    def are_shared(self) -> bool:
        return self.signals is None


SIGNALS = "/conformance-signals"


class RealDriver(Protocol):
    description: CsiDriver

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> "Relay":
        """The way to its instance on a node, whose provisioner does or does not publish capacity."""


@dataclass(frozen=True)
class Infrastructure:
    """The real nodes and storage of a cluster, by which its back ends are chosen. What it lacks is faked."""

    workers: Workers | None = None
    driver: RealDriver | None = None
    storage_class: Object | None = None
    """The cluster's own, for a scenario that needs no control over the provisioner."""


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
        """Take the cluster back, and remove what the world has made: the objects at these paths, and more."""

    def discard(self) -> None:
        """Leave nothing behind."""
