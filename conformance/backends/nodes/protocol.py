"""The base class of the node back ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NoReturn

from conformance.api.kinds import Kind, Object
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.providers.abilities import Ability

Listener = Callable[[str], None]


@dataclass(frozen=True)
class Driver:
    name: str
    topology_key: str
    attaches: bool = False
    limit: int | None = None
    """The driver's volume limit on each node."""
    is_real: bool = False
    """Whether a program serves the driver's volumes. If so, a real kubelet registers it by itself."""


class Nodes(ABC):
    """The nodes of one case. A case is skipped if it uses a kubelet action that the subclass lacks."""

    topology_key: str

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.names: list[str] = []
        self.aliases: dict[str, str] = {}
        """Maps a real node's name to the name that known-defects.yaml uses for it, such as node-1."""
        self._listeners: list[tuple[Listener, Listener]] = []

    @abstractmethod
    def start(self) -> None:
        """Get ready for pods. By now the namespace exists and is being recorded."""

    @abstractmethod
    def lease(self, count: int, labels: Mapping[str, str], resources: Mapping[str, str]) -> list[Object]:
        """Give the case more nodes. `resources` is empty on a cluster without Ability.SIZE_NODE."""

    @abstractmethod
    def room(self, node: str) -> Decimal:
        """Return the CPU cores that the case's pods can use on this node."""

    @abstractmethod
    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        """Return the node's labels for the driver's topology keys: {} if one is unset, None if no CSINode."""

    @abstractmethod
    def register_driver(self, driver: Driver) -> None:
        """Install a CSI driver on every node, present or future."""

    def topology(self, node: str) -> dict[str, str]:
        """Return the label that identifies this node."""
        return {self.topology_key: node}

    def on_change(self, added: Listener, removed: Listener = lambda node: None) -> None:
        """Call `added` for each node, present or future, and `removed` when a node is removed."""
        self._listeners.append((added, removed))
        for name in self.names:
            added(name)

    def mutate(self, kind: Kind, manifest: Object) -> Object:
        """Adapt a scenario's object to these nodes, as a mutating admission plugin would."""
        return manifest

    def mutate_patch(self, kind: Kind, name: str, changes: Object) -> Object:
        return changes

    def pin(self, node: str, has_requests: bool) -> Object:
        """Return the fields of a pod's spec that put the pod on this node."""
        return {"nodeName": node}

    def check_admitted(self, manifest: Object, admitted: Object) -> None:  # noqa: B027
        """Raise CannotRun if admission has changed a pod in a way that invalidates the scenario."""

    def register(self, name: str | None, fields: Object, csi_drivers: Sequence[Object] | None) -> Object:
        """Add a node with these fields, and then its CSINode."""
        self._refuse(Ability.SCRIPT_KUBELET)

    def adopt(self, name: str) -> None:
        """Act as the kubelet of a Node that someone else created. It is not ready until `set_ready`."""
        self._refuse(Ability.AUTOSCALE)

    def remove(self, node: str) -> None:
        self._refuse(Ability.DELETE_NODE)

    def set_ready(self, node: str, is_ready: bool) -> Object | None:
        """Set the Ready condition. A node that is not Ready starts, stops and unmounts nothing."""
        self._refuse(Ability.FAIL_NODE)

    def set_installed(self, driver: str, node: str, is_installed: bool) -> None:
        self._refuse(Ability.INSTALL_DRIVER)

    def hold_unmount(self, node: str, volume: str, is_held: bool) -> None:
        self._refuse(Ability.SCRIPT_ATTACHER)

    def hold_termination(self, pod: str, is_held: bool) -> None:
        self._refuse(Ability.HOLD_TERMINATION)

    def set_start_time(self, pod: str, timestamp: str) -> None:
        self._refuse(Ability.RUN_STEPS)

    def end_pod(self, pod: str) -> None:
        self._refuse(Ability.END_POD)

    def writers(self, pod: Object) -> list[str]:
        """Return the uids of the pods whose data this pod read from its volumes when it started."""
        raise CannotRun("Needs real kubelets on kind, because it reads data back from a volume.")

    def _refuse(self, ability: Ability) -> NoReturn:
        # If the cluster lacks the ability, `require` raises with a more precise reason than the one below.
        self._scope.require(ability)
        raise CannotRun(f"Needs {ability}, which these nodes do not offer.")

    def _announce(self, node: str) -> None:
        for added, _ in self._listeners:
            added(node)
