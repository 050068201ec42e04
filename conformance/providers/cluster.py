"""Defines the interface that every provider's cluster offers.

A lease is one case's use of a cluster, not a Lease object. A world is all that one case creates.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.metrics import Samples
from conformance.base.errors import CannotRun, SetupError
from conformance.base.gates import Gates
from conformance.base.versions import Version
from conformance.history.invariants import Violation
from conformance.providers.abilities import Ability
from conformance.providers.inspection import Inspection
from conformance.providers.spec import ClusterSpec, Release
from conformance.relay.driver_file import CsiDriver

if TYPE_CHECKING:
    # gRPC is slow to import, so only runs with a real CSI driver import it.
    from conformance.relay.csi import Relay
    from conformance.relay.disks import DiskRelay

UNKNOWN = "unknown"
"""Stands for a version or a gate that cannot be read."""


@dataclass(frozen=True)
class Launch:
    """The settings for one start of a component, where they differ from the `ClusterSpec`."""

    release: Release | Path | None = None
    """The release to run, or the path of a program."""
    gates: Gates = field(default_factory=dict)
    """Feature gates, named without a component prefix."""
    emulated_version: Version | None = None
    scheduler: Object = field(default_factory=dict)
    controllers: Sequence[str] = ()
    """Further controllers for the controller manager to run."""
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
    """The versions of the other real programs, such as the kubelet and the CSI driver, by name."""
    configuration: Mapping[str, object] | None = None
    """Describes the user's settings. It is None if the suite did not set up the control plane."""


class RealKubelets(Protocol):
    def restart(self, gates: Gates) -> ComponentFacts:
        """Restart every kubelet with these gates added, and check that each reports them."""

    def resize(self, node: str, resources: Mapping[str, str]) -> Object:
        """Give the node exactly this much room for the case's pods, and return the Node."""


@dataclass(frozen=True)
class Workers:
    """The real worker nodes of a cluster."""

    names: Sequence[str]
    image: str
    """The image that the scenarios' pods run. It has a shell if `signals` is set."""
    signals: Path | None = None
    """A host folder, mounted at SIGNALS, whose files tell pods to exit. None on an existing cluster."""
    kubelets: RealKubelets | None = None

    @property
    def are_shared(self) -> bool:
        return self.signals is None


SIGNALS = "/conformance-signals"


class RealDriver(Protocol):
    description: CsiDriver

    def relay(self, node: str, publishes: bool, on_trouble: Callable[[str], None]) -> "Relay":
        """Return the proxy to a node's CSI driver. `publishes` picks the driver with CSIStorageCapacity."""

    def disks(
        self, name: str, node: str, limit: int | None, on_trouble: Callable[[str], None]
    ) -> "DiskRelay":
        """Start a host-path driver of this name that attaches volumes, and return the proxy to it."""

    def start_attacher(self, relay: "DiskRelay", on_trouble: Callable[[str], None]) -> None:
        """Start external-attacher on that proxy's socket."""


@dataclass(frozen=True)
class Infrastructure:
    """The real nodes and storage of a cluster. The suite fakes whatever is missing here."""

    workers: Workers | None = None
    driver: RealDriver | None = None
    storage_class: Object | None = None
    """The cluster's own StorageClass, for a scenario that needs no control over the provisioner."""


class Cluster(ABC):
    """A cluster that one case is using. Except on an existing cluster, the case starts the scheduler.

    The default methods suit an existing cluster. They return no logs, since those show others' objects.
    """

    client: Client
    spec: ClusterSpec
    facts: ClusterFacts
    infrastructure: Infrastructure
    lasting: dict[object, str]
    """With `relays_questions`: the names of the classes that cases share, by what each class stands for."""

    @abstractmethod
    def inspect(self) -> Inspection:
        """Return access to logs and metrics. Raise CannotRun if the suite does not run the control plane."""

    @abstractmethod
    def on_crash(self, callback: Callable[[str, str], None]) -> None:
        """Have `callback` called with a component's name and how it ended, whenever one crashes."""

    @abstractmethod
    def start(self, component: str, launch: Launch) -> ComponentFacts:
        """Start the component, and wait until it is ready with the version and gates that were asked for."""

    @abstractmethod
    def stop(self, component: str, gracefully: bool = False) -> None: ...

    @abstractmethod
    def is_running(self, component: str) -> bool: ...

    def upgrade_control_plane(self, release: Release) -> dict[str, ComponentFacts]:
        """Have kubeadm change the release, and return what each changed component then reports."""
        raise CannotRun(f"Needs {Ability.RUN_KUBEADM}, which this cluster does not offer.")

    def replace_kubelet(self, node: str, release: Release) -> ComponentFacts:
        raise CannotRun(f"Needs {Ability.RUN_KUBEADM}, which this cluster does not offer.")

    def idle_controllers(self, kind: Kind) -> Sequence[str]:
        """Return the controllers for this kind of object that are off until a `Launch` names them."""
        return ()

    def logs(self) -> dict[str, str]:
        """Return what each component has logged during the current case, by file name."""
        return {}

    def detected(self) -> list[Violation]:
        """Return the panics and data races that the components have logged during the current case."""
        return []

    def check_scheduler(self, created: Sequence[str], timeout_s: float) -> list[Violation]:
        """Check the scheduler's cache. Then delete the case's objects, and check that it counts no pod."""
        return []

    def export_logs(self) -> dict[str, str]:
        """Return further logs that may explain a failure, by relative path. This can take seconds."""
        return {}


class Pool(Protocol):
    """Supplies a cluster to each case that one pytest worker runs."""

    def lease(self, spec: ClusterSpec) -> Cluster: ...

    def release(self, created: Sequence[str]) -> None:
        """End a case's use of the cluster. Delete the objects at these API paths, and their dependents."""

    def discard(self) -> None:
        """Delete everything that the pool has made."""
