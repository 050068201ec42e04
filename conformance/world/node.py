"""A node, as a scenario sees it."""

from conformance.api import kinds, objects
from conformance.world.handle import Handle


class Node(Handle):
    kind = kinds.NODE

    @property
    def zone(self) -> str:
        return objects.labels(self.latest)[objects.ZONE]

    def delete(self, force: bool = False) -> None:
        """Take the node away for good, with its CSINode and its pools."""
        with self._stage.action(f"delete {self.name}"):
            self._stage.nodes.remove(self.name)

    def cordon(self) -> None:
        self._patch(f"cordon {self.name}", {"spec": {"unschedulable": True}})

    def uncordon(self) -> None:
        self._patch(f"uncordon {self.name}", {"spec": {"unschedulable": None}})


NodeOrName = Node | str


def name_of(node: NodeOrName | None) -> str | None:
    return None if node is None else str(node)
