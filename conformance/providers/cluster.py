"""What a scenario asks of a cluster, and what every provider's cluster offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.gates import Gates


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
    CONFIGURE_SCHEDULER = "configure-scheduler"
    CONFIGURE_CONTROLLER_MANAGER = "configure-controller-manager"
    DETECT_STALL = "detect-stall"
    """Read the scheduler's queue, restart it, and count on nobody else writing meanwhile."""
    OWN_CLUSTER = "own-cluster"
    """A cluster that is made for this case and thrown away after it, since a component may crash."""
    TRACE_SCHEDULER = "trace-scheduler"
    """Read the scheduler's attempts and API writes."""


@dataclass(frozen=True)
class ClusterSpec:
    gates: Gates = field(default_factory=dict)
    scheduler: Object = field(default_factory=dict)
    """Fields laid over the provider's KubeSchedulerConfiguration."""
    controller_manager: Sequence[str] = ()
    """Further flags."""
    attaches: bool = False
    exclusive: bool = False


@dataclass(frozen=True)
class ComponentFacts:
    """What a running component reports of itself."""

    version: str
    gates: Gates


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

    def start(self, component: str) -> ComponentFacts: ...

    def stop(self, component: str) -> None: ...

    def is_running(self, component: str) -> bool: ...

    def logs(self) -> dict[str, str]:
        """What each component has logged during this lease, by file name."""

    def scheduler_attempts(self) -> list[str]:
        """The pods that the scheduler has taken from its queue since it last started, in order."""

    def scheduler_has_work(self) -> bool:
        """Whether a pod is queued for an attempt or is backing off."""

    def longest_backoff_s(self) -> float: ...

    def scheduler_writes(self) -> list[SchedulerWrite]: ...
