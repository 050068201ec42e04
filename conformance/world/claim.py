"""Claims, volumes and their attachments to nodes, as a scenario sees them."""

from collections.abc import Callable
from itertools import groupby

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.backends.storage.attacher import Answer, ScriptedAttacher
from conformance.base.errors import failure
from conformance.base.text import count_of
from conformance.history.format import ATTACH, DETACH, UNMOUNT
from conformance.relay.sidecars import PROVISIONER
from conformance.world.context import Context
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
        expected = f"to be selected for {node}" if node else "to have a node selected"
        return Node(self._context, self._wait_set(expected, objects.selected_node, node))

    def wait_unselected(self) -> None:
        self._wait("to lose its selected node", lambda claim: not objects.selected_node(claim))

    def wait_bound(self, volume: "Volume | None" = None) -> "Volume":
        """Wait until the claim is fully bound, to this volume if one is given."""
        expected = f"to be bound to {volume}" if volume else "to be bound"
        name = self._wait_set(
            expected, objects.bound_volume, volume, lambda: objects.bound_volume(self.latest)
        )
        # Claims and volumes have a watch each, so the volume may not have been recorded yet.
        if not self._context.recorder.latest(kinds.VOLUME, name):
            self._context.catch_up(kinds.VOLUME)
        return Volume(self._context, name)

    def expect_selections(self, *nodes: NodeOrName | None) -> None:
        """Expect the selected node to have been exactly these in turn, where None means cleared."""
        own = self._selected_by_provisioner()
        selected = (None if node == own else node for node in map(objects.selected_node, self.past()))
        self._expect_values("selected node", selected, list(map(name_of, nodes)))

    def select(self, node: NodeOrName | None) -> None:
        """Set the selected-node annotation in the scheduler's place, or with None remove it."""
        changes = {"metadata": {"annotations": {objects.SELECTED_NODE: name_of(node)}}}
        self._patch(f"select {node or 'no node'} for {self._title}", changes)

    def name_volume(self, volume_name: str) -> None:
        """Set `spec.volumeName`, which asks for that volume but binds nothing."""
        self._patch(f"make {self._title} name volume {volume_name}", {"spec": {"volumeName": volume_name}})

    def _selected_by_provisioner(self) -> str | None:
        """Return the selected node if a per-node provisioner set it, as it does for an Immediate claim."""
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

    def _wait_past_pending(self) -> None:
        self._wait("to leave Pending", lambda volume: objects.phase(volume) != "Pending")


class Attachment(Handle):
    """A VolumeAttachment, which need not exist yet. "Listed" means in the node's volumesAttached."""

    kind = kinds.ATTACHMENT

    def __init__(
        self, context: Context, attacher: ScriptedAttacher, claim: Claim, volume: Object, node: Node
    ) -> None:
        source = volume["spec"]["csi"]
        super().__init__(
            context, objects.attachment_name(source["volumeHandle"], source["driver"], node.name)
        )
        self._attacher = attacher
        self._claim = claim
        self._node = Node(context, node.name)
        self._node._skip_to_present()
        self._name_on_node = objects.name_on_node(volume)

    def hold_attach(self) -> None:
        self._script("hold", Answer.HOLD, ATTACH)

    def hold_detach(self) -> None:
        self._script("hold", Answer.HOLD, DETACH)

    def fail_attach(self) -> None:
        self._script("fail", Answer.FAIL, ATTACH)

    def fail_detach(self) -> None:
        self._script("fail", Answer.FAIL, DETACH)

    def allow_attach(self) -> None:
        self._script("allow", Answer.SUCCEED, ATTACH)

    def allow_detach(self) -> None:
        self._script("allow", Answer.SUCCEED, DETACH)

    def hold_unmount(self) -> None:
        """Make the node go on reporting the volume in use after its pod has gone."""
        self._script("hold", Answer.HOLD, UNMOUNT)
        self._context.nodes.hold_unmount(self._node.name, self._name_on_node, True)

    def finish_unmount(self) -> None:
        self._script("allow", Answer.SUCCEED, UNMOUNT)
        self._context.nodes.hold_unmount(self._node.name, self._name_on_node, False)

    def wait_requested(self) -> None:
        """Wait until the VolumeAttachment exists, and the attacher has added its finalizer."""
        self._wait_wanted("to be requested", lambda each: each["metadata"].get("finalizers"))

    def wait_attached(self) -> None:
        self._wait_wanted("to be attached", objects.is_attached)

    def wait_detaching(self) -> Object:
        """Wait until the VolumeAttachment is being deleted, and return the object as it was then."""
        return self._wait("to be detaching", objects.is_terminating).object

    def wait_detach_failed(self) -> None:
        self._wait("to have a detach error", lambda each: "detachError" in each["status"])

    def wait_listed(self) -> None:
        self._node._wait(f"to list {self._claim} as attached", self._is_listed)

    def wait_unlisted(self) -> Object:
        """Wait until the volume leaves volumesAttached, and return the Node as it was then."""
        expected = f"to stop listing {self._claim} as attached"
        return self._node._wait(expected, lambda node: not self._is_listed(node)).object

    def expect_never_requested(self, for_s: float = 0) -> None:
        self._expect_never("to be requested", bool, for_s)

    def expect_detach_requested(self) -> None:
        """Expect that a detach has been requested by now. Call `world.wait_for_attach_sentinel` first."""
        expected = f"{self._title} to be detaching"
        self._expect(any(map(objects.is_terminating, self.past())), expected, self._seen())

    def expect_never_detaching(self, for_s: float = 0) -> None:
        self._expect_never("to be detaching", objects.is_terminating, for_s)

    def expect_times_listed(self, times: int, for_s: float = 0) -> None:
        """Expect the volume to have entered volumesAttached this often, after watching for `for_s`."""

        def count() -> int:
            states = (self._is_listed(each.object) for each in list(self._node._trail))
            return sum(listed for listed, _ in groupby(states))

        expected = f"{self._node} to have listed {self._claim} as attached {count_of(times, 'time')}"
        with self._context.unless_disturbed(), self._context.expectation(expected):
            self._context.observe(kinds.NODE, for_s, lambda: count() > times)
            if count() != times:
                raise failure(expected, f"the count was {count()}", self._node._details())

    @property
    def _title(self) -> str:
        return f"the attachment of {self._claim} to {self._node}"

    def _wait_wanted(self, expected: str, holds: Callable[[Object], object]) -> None:
        self._wait(expected, lambda each: holds(each) and not objects.is_terminating(each))

    def _is_listed(self, node: Object) -> bool:
        return self._name_on_node in objects.volumes_attached(node)

    def _script(self, verb: str, answer: Answer, operation: str) -> None:
        with self._context.action(f"{verb} the {operation} of {self._claim} on {self._node}"):
            self._attacher.script(self.name, operation, answer)
