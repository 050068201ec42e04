"""A node, as a scenario sees it."""

from conformance.api import kinds
from conformance.providers.abilities import Ability
from conformance.world.handle import Handle


class Node(Handle):
    kind = kinds.NODE

    def delete(self, force: bool = False) -> None:
        """Take the node away for good, with its CSINode and its pools."""
        self._context.scope.require(Ability.DELETE_NODE)
        with self._context.action(f"delete {self.name}"):
            self._context.nodes.kubelets.remove(self.name)

    def fail(self) -> None:
        """Its kubelet dies: the node is not Ready, and starts, stops and unmounts nothing."""
        self._set_ready(f"fail {self.name}", False)

    def recover(self) -> None:
        self._set_ready(f"let {self.name} recover", True)

    def taint(self, key: str, effect: str) -> None:
        taints = [*self.latest["spec"].get("taints", []), {"key": key, "effect": effect}]
        self._patch(f"taint {self.name} with {key}:{effect}", {"spec": {"taints": taints}})

    def cordon(self) -> None:
        self._patch(f"cordon {self.name}", {"spec": {"unschedulable": True}})

    def uncordon(self) -> None:
        self._patch(f"uncordon {self.name}", {"spec": {"unschedulable": None}})

    def _set_ready(self, action: str, is_ready: bool) -> None:
        with self._context.action(action):
            if written := self._context.nodes.kubelets.set_ready(self.name, is_ready):
                self._skip_to(written)


NodeOrName = Node | str


def name_of(node: NodeOrName | None) -> str | None:
    return None if node is None else str(node)
