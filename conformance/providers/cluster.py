"""What every provider's cluster offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.base.gates import Gates
from conformance.base.usage import Usage
from conformance.base.versions import Version
from conformance.history.invariants import Violation
from conformance.providers.spec import ClusterSpec, Release
from conformance.relay.api import ApiRelay

if TYPE_CHECKING:
    # gRPC takes a time to load that only runs with the real driver should pay.
    from conformance.relay.csi import Relay
    from conformance.relay.driver_file import CsiDriver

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
    description: "CsiDriver"

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> "Relay":
        """The way to its instance on a node, whose provisioner does or does not publish capacity."""


@dataclass(frozen=True)
class Infrastructure:
    """The real nodes and storage of a cluster, by which its back ends are chosen. What it lacks is faked."""

    workers: Workers | None = None
    driver: RealDriver | None = None
    storage_class: Object | None = None
    """The cluster's own, for a scenario that needs no control over the provisioner."""


@dataclass(frozen=True)
class SchedulerWrite:
    """One request, whether or not it changed anything."""

    resource: str
    """Such as `pods/status`, `pods/binding` or `persistentvolumeclaims`."""
    name: str
    body: Object


class Inspection(Protocol):
    """What only whoever runs a control plane can have of it."""

    def metrics(self, component: str) -> str:
        """Its /metrics page."""

    def usage(self) -> dict[str, Usage]:
        """Of each running program, since it started."""

    def scheduler_attempts(self, instance: str) -> list[str]:
        """The pods that the scheduler has taken from its queue since it last started, in order."""

    def scheduler_bound_pods(self, instance: str) -> list[str]:
        """The bound pods that the scheduler has heard of since it last started, in order."""

    def scheduler_pending_pods(self, instance: str) -> list[str]:
        """The same of pods with no node."""

    def scheduler_scores(self, instance: str) -> dict[str, dict[str, int]]:
        """Each node's total, by pod. They are logged only for a case that asks questions."""

    def scheduler_queue_length(self) -> int:
        """How many pods are queued for an attempt or are backing off. Only kube-scheduler tells."""

    def longest_backoff_s(self) -> float: ...

    def scheduler_writes(self) -> list[SchedulerWrite]: ...

    def relay(self, component: str) -> ApiRelay:
        """Between it and the API server, for a spec that needs `Ability.INJECT_FAULT`."""

    def admin_kubeconfig(self) -> Path:
        """One that works after this process has ended."""


class Cluster(Protocol):
    """A cluster that is leased to one world. Unless it is shared, the world starts its scheduler."""

    client: Client
    spec: ClusterSpec
    facts: ClusterFacts
    infrastructure: Infrastructure

    def inspect(self) -> Inspection:
        """Raises CannotRun where the suite does not run the control plane."""

    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Call back with a component's name and how it ended, whenever one ends unasked."""

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        """Return once it serves, and reports the version and gates that were asked for."""

    def stop(self, component: str) -> None: ...

    def is_running(self, component: str) -> bool: ...

    def idle_controllers(self, kind: Kind) -> Sequence[str]:
        """Those that act on objects of this kind, and that run only if a launch names them."""

    def logs(self) -> dict[str, str]:
        """What each component has logged during this lease, by file name."""

    def detected(self) -> list[Violation]:
        """The panics and data races that its programs have logged during this lease."""

    def check_scheduler(self, created: Sequence[str], timeout_s: float) -> list[Violation]:
        """Where it can: compare the scheduler's cache, then remove the world and see that no pod is kept."""

    def export_logs(self) -> dict[str, str]:
        """Whatever more may explain a failure, by relative path. It can take seconds."""


class Pool(Protocol):
    """Gives one worker's cases their clusters."""

    def lease(self, spec: ClusterSpec) -> Cluster: ...

    def release(self, created: Sequence[str]) -> None:
        """Take the cluster back, and remove what the world has made: the objects at these paths, and more."""

    def discard(self) -> None:
        """Leave nothing behind."""
