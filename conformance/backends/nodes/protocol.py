"""What a node back end offers. It implements `Nodes`, and overrides what it must of the other two."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NoReturn, Protocol

from conformance.api.kinds import Kind, Object
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.providers.abilities import Ability

Listener = Callable[[str], None]


class Mutator:
    """Like a mutating admission plugin, it changes a scenario's objects into what these nodes need."""

    def mutate(self, kind: Kind, manifest: Object) -> Object:
        return manifest

    def mutate_patch(self, kind: Kind, name: str, changes: Object) -> Object:
        return changes

    def pin(self, node: str, has_requests: bool) -> Object:
        """The fields of a pod's spec that put it on this node."""
        return {"nodeName": node}

    def check_admitted(self, manifest: Object, admitted: Object) -> None:
        """Raise CannotRun if the cluster has changed a pod so that the scenario would mean nothing."""


class Kubelets:
    """Orders to the nodes' kubelets. One that a back end does not take skips the case."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def register(self, name: str | None, fields: Object, csi_drivers: Sequence[Object] | None) -> Object:
        """Add a node with these fields, and then its CSINode."""
        self._refuse(Ability.DELETE_NODE)

    def adopt(self, name: str) -> None:
        """Be the kubelet of a Node that someone else has made. It is ready once `set_ready` says so."""
        self._refuse(Ability.AUTOSCALE)

    def remove(self, node: str) -> None:
        self._refuse(Ability.DELETE_NODE)

    def set_ready(self, node: str, is_ready: bool) -> Object | None:
        """A node that is not Ready starts, stops and unmounts nothing."""
        self._refuse(Ability.FAIL_NODE)

    def set_installed(self, driver: str, node: str, is_installed: bool) -> None:
        self._refuse(Ability.INSTALL_DRIVER)

    def hold_unmount(self, node: str, volume: str, is_held: bool) -> None:
        self._refuse(Ability.SCRIPT_ATTACHER)

    def hold_termination(self, pod: str, is_held: bool) -> None:
        self._refuse(Ability.HOLD_TERMINATION)

    def end_pod(self, pod: str) -> None:
        self._refuse(Ability.END_POD)

    def _refuse(self, ability: Ability) -> NoReturn:
        # The provider has the better reason.
        self._scope.require(ability)
        raise CannotRun(f"Needs {ability}, which these nodes do not offer.")


class Topology(Protocol):
    """What a fake provisioner has to know of where volumes can be."""

    def topology(self, node: str) -> dict[str, str]:
        """The label that tells this node from all others."""

    def reported_topology(self, driver: str, node: str) -> dict[str, str] | None:
        """The node's labels for the driver's keys. Empty if any is missing, and None with no CSINode."""


class Nodes(Topology, Protocol):
    names: list[str]
    aliases: dict[str, str]
    """For those that are not named like fake nodes, as known defects name them: node-1 is the first."""
    topology_key: str
    listeners: list[tuple[Listener, Listener]]
    mutator: Mutator
    kubelets: Kubelets

    def start(self) -> None:
        """Get ready for pods. By now the namespace exists and is being recorded."""

    def lease(self, count: int, labels: Mapping[str, str], resources: Mapping[str, str]) -> list[Object]:
        """Only where Ability.SIZE_NODE is not lacking are there `resources`."""

    def room(self, node: str) -> Decimal:
        """The cores that the world's pods can have there."""

    def register_driver(self, driver: str, attach: bool, limit: int | None, topology_key: str) -> None: ...

    def on_change(self, added: Listener, removed: Listener = lambda node: None) -> None:
        """Call back for each node, present or future, and again when it is removed."""
        self.listeners.append((added, removed))
        for name in self.names:
            added(name)
