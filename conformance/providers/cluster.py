"""What a scenario asks of a cluster, and what every provider's cluster offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.gates import Gates
from conformance.base.versions import Version
from conformance.binaries.programs import Programs


class Ability(StrEnum):
    """Something that a scenario needs and that not every provider can give."""

    HOLD_ONE_CLAIM = "hold-one-claim"
    """Answer one claim while another of the same storage stays held."""
    SCRIPT_PROVISIONER = "script-provisioner"
    """Make the provisioner reject, fail or misplace a claim at will."""
    PUBLISH_CAPACITY = "publish-capacity"
    """Write or withhold a driver's capacity objects, and install or remove the driver."""
    SCRIPT_ATTACHER = "script-attacher"
    """Attach volumes, and hold or fail an attach, an unmount or a detach."""
    DELETE_NODE = "delete-node"
    FAIL_NODE = "fail-node"
    RELABEL_NODE = "relabel-node"
    HOLD_TERMINATION = "hold-termination"
    RESTART_COMPONENT = "restart-component"
    CHANGE_RELEASE = "change-release"
    """Run a component from the release that --upgrade-from names."""
    CHANGE_MINOR = "change-minor"
    """The same, where another build of one minor would prove nothing."""
    SECOND_SCHEDULER = "second-scheduler"
    """Two schedulers that elect a leader."""
    SECOND_API_SERVER = "second-api-server"
    """Two API servers on one etcd, behind one address."""
    SERVE_ALL_APIS = "serve-all-apis"
    """Alpha and beta APIs are served too."""
    HOLD_FILTER = "hold-filter"
    """Hold the scheduler in the middle of an attempt, through an extender."""
    CONFIGURE_SCHEDULER = "configure-scheduler"
    CONFIGURE_CONTROLLER_MANAGER = "configure-controller-manager"
    DETECT_STALL = "detect-stall"
    """Read the scheduler's queue, restart it, and count on nobody else writing meanwhile."""
    OWN_CLUSTER = "own-cluster"
    """A cluster that is made for this case and thrown away after it, since a component may crash."""
    TRACE_SCHEDULER = "trace-scheduler"
    """Read the scheduler's attempts and API writes."""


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
    gates: Gates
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


@dataclass(frozen=True)
class SchedulerWrite:
    """One request, whether or not it changed anything."""

    resource: str
    """Such as `pods/status`, `pods/binding` or `persistentvolumeclaims`."""
    name: str
    body: Object


class Cluster(Protocol):
    """A cluster that is leased to one world. Its scheduler is stopped until the world starts it."""

    @property
    def client(self) -> Client: ...

    @property
    def facts(self) -> ClusterFacts: ...

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Call back with a component's name and how it ended, whenever one ends unasked."""

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        """Return once it serves, and reports the version and gates that were asked for."""

    def stop(self, component: str) -> None: ...

    def is_running(self, component: str) -> bool: ...

    def logs(self) -> dict[str, str]:
        """What each component has logged during this lease, by file name."""

    def scheduler_attempts(self, instance: str) -> list[str]:
        """The pods that the scheduler has taken from its queue since it last started, in order."""

    def scheduler_queue_length(self) -> int:
        """How many pods are queued for an attempt or are backing off."""

    def longest_backoff_s(self) -> float: ...

    def scheduler_writes(self) -> list[SchedulerWrite]: ...
