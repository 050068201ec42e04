"""What a scenario asks of a cluster, and what every provider's cluster offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.gates import Gates
from conformance.base.usage import Usage
from conformance.base.versions import Version
from conformance.binaries.programs import Programs
from conformance.providers.abilities import Lacks

if TYPE_CHECKING:
    # gRPC takes a time to load that only runs with the real driver should pay.
    from conformance.relay.csi import Relay

UNKNOWN = "unknown"
"""A version or a gate that cannot be read."""


class Release(StrEnum):
    PREVIOUS = "previous"
    """The one that --upgrade-from names."""
    CURRENT = "current"
    """The one under test."""


@dataclass(frozen=True)
class ClusterSpec:
    gates: Gates = field(default_factory=dict)
    scheduler: Object = field(default_factory=dict)
    """Fields laid over the provider's KubeSchedulerConfiguration."""
    controller_manager: Sequence[str] = ()
    """Further flags."""
    attaches: bool = False
    exclusive: bool = False
    previous: Programs | None = None
    starts_on: Release = Release.CURRENT
    doubled: Sequence[str] = ()
    """The components that have a second instance."""
    all_apis: bool = False
    extender: bool = False
    node_image: str = ""
    controls_provisioner: bool = False
    bears_load: bool = False
    keeps_budgets: bool = False


@dataclass(frozen=True)
class Launch:
    """How one instance of a component is to depart from the cluster's spec."""

    release: Release | Path | None = None
    """A path is that of the program itself."""
    gates: Gates = field(default_factory=dict)
    """By bare name."""
    emulated_version: Version | None = None
    scheduler: Object = field(default_factory=dict)


@dataclass(frozen=True)
class ComponentFacts:
    """What a running component reports of itself."""

    version: str
    gates: Mapping[str, bool | str]
    """Each is on, off or unknown."""
    emulated_version: str | None = None
    """The older minor that it behaves as."""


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


@dataclass(frozen=True)
class Workers:
    """Real nodes."""

    names: Sequence[str]
    image: str
    """What pods run."""
    signals: Path | None = None
    """Where the nodes are the run's own: a folder that they see at SIGNALS, and `image` has a shell."""


SIGNALS = "/conformance-signals"


class HostPath(Protocol):
    def relay(self, driver: str, node: str, on_trouble: Callable[[str], None]) -> "Relay":
        """The way to the real driver of this name on a node."""


class Gauges(Protocol):
    def metrics(self, component: str) -> str:
        """Its /metrics page."""

    def usage(self) -> dict[str, Usage]:
        """Of each running program, since it started."""


@dataclass(frozen=True)
class Site:
    """What a world finds on a cluster besides its control plane."""

    lacks: Lacks = field(default_factory=dict)
    workers: Workers | None = None
    """None where nodes are played."""
    hostpath: HostPath | None = None
    is_shared: bool = False
    """Others use the cluster too, and its scheduler is always running."""
    storage_class: Object | None = None
    """The cluster's own, for a scenario that needs no control over the provisioner."""
    gauges: Gauges | None = None
    """Only a cluster that is to bear load has them."""
    kubeconfig: Path | None = None
    """An administrator's, for a program under test. Only a cluster that serves one world has it."""


@dataclass(frozen=True)
class SchedulerWrite:
    """One request, whether or not it changed anything."""

    resource: str
    """Such as `pods/status`, `pods/binding` or `persistentvolumeclaims`."""
    name: str
    body: Object


class Cluster(Protocol):
    """A cluster that is leased to one world. Unless it is shared, the world starts its scheduler."""

    @property
    def client(self) -> Client: ...

    @property
    def facts(self) -> ClusterFacts: ...

    @property
    def site(self) -> Site: ...

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Call back with a component's name and how it ended, whenever one ends unasked."""

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        """Return once it serves, and reports the version and gates that were asked for."""

    def stop(self, component: str) -> None: ...

    def is_running(self, component: str) -> bool: ...

    def logs(self) -> dict[str, str]:
        """What each component has logged during this lease, by file name."""

    def export_logs(self) -> dict[str, str]:
        """Whatever more may explain a failure, by relative path. It can take seconds."""

    def scheduler_attempts(self, instance: str) -> list[str]:
        """The pods that the scheduler has taken from its queue since it last started, in order."""

    def scheduler_bound_pods(self, instance: str) -> list[str]:
        """The bound pods that the scheduler has heard of since it last started, in order."""

    def scheduler_queue_length(self) -> int:
        """How many pods are queued for an attempt or are backing off."""

    def longest_backoff_s(self) -> float: ...

    def scheduler_writes(self) -> list[SchedulerWrite]: ...


class Provider(Protocol):
    """Gives one worker's scenarios their clusters."""

    def lease(self, programs: Programs, spec: ClusterSpec) -> Cluster: ...

    def release(self, created: Sequence[str]) -> None:
        """Take the cluster back, and remove what the world has made: the objects at these paths, and more."""

    def discard(self) -> None:
        """Leave nothing behind."""
