"""Claims and volumes, as a scenario sees them."""

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.relay.sidecars import PROVISIONER
from conformance.world.handle import Handle
from conformance.world.node import Node, NodeOrName, name_of


class _Phased(Handle):
    def wait_phase(self, phase: str) -> None:
        """Wait for a phase, such as Bound or Lost for a claim, or Available or Released for a volume."""
        self._wait(f"to be {phase}", lambda each: objects.phase(each) == phase)

    def expect_never_in_phase(self, phase: str) -> None:
        self._expect_never(f"to be {phase}", lambda each: objects.phase(each) == phase)


class Claim(_Phased):
    kind = kinds.CLAIM

    def wait_selected_node(self, node: NodeOrName | None = None) -> Node:
        """Wait until the scheduler has selected a node for the claim, this node if one is given."""
        snapshot = self._wait(
            f"to be selected for {node}" if node else "to have a node selected",
            lambda claim: (
                objects.selected_node(claim) and name_of(node) in (None, objects.selected_node(claim))
            ),
        )
        return Node(self._context, objects.annotations(snapshot.object)[objects.SELECTED_NODE])

    def wait_unselected(self) -> None:
        self._wait("to lose its selected node", lambda claim: not objects.selected_node(claim))

    def wait_bound(self, volume: "Volume | None" = None) -> "Volume":
        """Wait until the claim is fully bound, to this volume if one is given."""
        snapshot = self._wait(
            f"to be bound to {volume}" if volume else "to be bound",
            lambda claim: (
                objects.bound_volume(claim) and (volume is None or objects.bound_volume(claim) == volume.name)
            ),
            hopeless=lambda: objects.bound_volume(self.latest) is not None,
        )
        return Volume(self._context, snapshot.object["spec"]["volumeName"])

    def expect_selections(self, *nodes: NodeOrName | None) -> None:
        """Expect the selected node to have been exactly these in turn, where None means cleared."""
        own = self._selected_by_provisioner()

        def selected(claim: Object) -> str | None:
            return None if objects.selected_node(claim) == own else objects.selected_node(claim)

        self._expect_values("selected node", map(selected, self.past()), list(map(name_of, nodes)))

    def select(self, node: NodeOrName | None) -> None:
        """Write the selected-node annotation as an outsider would, or with None remove it."""
        annotations = {objects.SELECTED_NODE: name_of(node)}
        self._patch(
            f"select {node or 'no node'} for {self._title}", {"metadata": {"annotations": annotations}}
        )

    def name_volume(self, volume_name: str) -> None:
        """Set `spec.volumeName`, which asks for that volume but binds nothing."""
        self._patch(f"make {self._title} name volume {volume_name}", {"spec": {"volumeName": volume_name}})

    def _selected_by_provisioner(self) -> str | None:
        """Return the node if a per-node provisioner selected it, to take an Immediate claim."""
        claim = self._context.client.get(self.kind, self.key)
        for entry in claim["metadata"].get("managedFields", []) if claim else ():
            written = entry["fieldsV1"].get("f:metadata", {}).get("f:annotations", {})
            if claim and entry["manager"] == PROVISIONER and f"f:{objects.SELECTED_NODE}" in written:
                return objects.selected_node(claim)
        return None


class Volume(_Phased):
    kind = kinds.VOLUME

    def wait_reserved(self, claim: Claim) -> None:
        self._wait(f"to be reserved for {claim}", lambda volume: objects.reserved_for(volume) == claim.name)

    def reserve(self, claim: Claim | None) -> None:
        """Overwrite the volume's claimRef, or with None remove it."""
        reference = manifests.claim_reference(claim.latest) | {"resourceVersion": None} if claim else None
        self._patch(f"reserve {self._title} for {claim or 'nobody'}", {"spec": {"claimRef": reference}})
