"""Storage whose volumes have to be attached, and one volume's attachment to one node."""

import hashlib
from itertools import groupby

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.storage.attacher import Answer, ApiAttacher, Attacher, StorageApi
from conformance.backends.storage.protocol import StorageClass
from conformance.base.errors import SetupError, failure
from conformance.base.text import count_of
from conformance.history.format import ATTACH, DETACH
from conformance.world.claim import Claim
from conformance.world.context import Context
from conformance.world.handle import Handle
from conformance.world.node import Node
from conformance.world.scripted_storage import ScriptedStorage
from conformance.world.storage import Storage


class Attachment(Handle):
    """A VolumeAttachment, which can be scripted before it exists. "Listed" means in volumesAttached."""

    kind = kinds.ATTACHMENT

    def __init__(
        self, context: Context, attacher: Attacher, claim: Claim, volume: Object, node: Node
    ) -> None:
        source = volume["spec"]["csi"]
        digest = hashlib.sha256(f"{source['volumeHandle']}{source['driver']}{node}".encode())
        super().__init__(context, f"csi-{digest.hexdigest()}")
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
        with self._context.action(f"hold the unmount of {self._claim} on {self._node}"):
            self._context.nodes.hold_unmount(self._node.name, self._name_on_node, True)

    def finish_unmount(self) -> None:
        with self._context.action(f"let {self._node} unmount {self._claim}"):
            self._context.nodes.hold_unmount(self._node.name, self._name_on_node, False)

    def wait_requested(self) -> None:
        """Wait until the VolumeAttachment exists, and the attacher has taken it up."""
        self._wait("to be requested", lambda each: each["metadata"].get("finalizers") and _is_wanted(each))

    def wait_attached(self) -> None:
        self._wait("to be attached", lambda each: objects.is_attached(each) and _is_wanted(each))

    def wait_detaching(self) -> Object:
        """Wait until the VolumeAttachment is being deleted, and return that state of it."""
        return self._wait("to be detaching", objects.is_terminating).object

    def wait_detach_failed(self) -> None:
        self._wait("to have a detach error", lambda each: "detachError" in each["status"])

    def wait_listed(self) -> None:
        self._node._wait(f"to list {self._claim} as attached", self._is_listed)

    def wait_unlisted(self) -> Object:
        """Wait until the volume leaves volumesAttached, and return that state of the node."""
        expected = f"to stop listing {self._claim} as attached"
        return self._node._wait(expected, lambda node: not self._is_listed(node)).object

    def expect_never_requested(self, for_s: float = 0) -> None:
        self._expect_never("to be requested", bool, for_s)

    def expect_detach_requested(self) -> None:
        """Expect that a detach has been requested by now. Pass a barrier first."""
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

    def _is_listed(self, node: Object) -> bool:
        return self._name_on_node in objects.volumes_attached(node)

    def _script(self, verb: str, answer: Answer, operation: str) -> None:
        with self._context.action(f"{verb} the {operation} of {self._claim} on {self._node}"):
            self._attacher.script(self.name, operation, answer)


class AttachableStorage(Storage):
    """Network storage, with the fake attacher behind it. Get volumes from `bound_claim`."""

    def __init__(self, context: Context, storage_class: StorageClass, attacher: Attacher) -> None:
        if not context.scope.cluster.spec.attaches:
            raise SetupError("Attachable storage has to be declared: needs=[Ability.SCRIPT_ATTACHER].")
        super().__init__(context, storage_class)
        self._attacher = attacher

    def attachment(self, claim: Claim, node: Node) -> Attachment:
        volume = self._context.recorder.latest(kinds.VOLUME, objects.bound_volume(claim.latest) or "")
        if not volume:
            raise SetupError(f"Claim {claim} has no volume to attach. Wait until it is bound.")
        return Attachment(self._context, self._attacher, claim, volume, node)


class ScriptedAttachableStorage(ScriptedStorage, AttachableStorage):
    """Storage whose volumes are provisioned and then attached, as a cloud's disks are."""


class CloudStorage(AttachableStorage):
    """Storage whose attacher calls a fake storage API, which answers at once until `use` is called."""

    _attacher: ApiAttacher

    def use(self, api: StorageApi) -> None:
        self._attacher.use(api)

    @property
    def busy_until(self) -> float:
        """When the last of the calls that are running will end, by `time.monotonic`."""
        return self._attacher.busy_until

    @property
    def flaps(self) -> int:
        """How often a volume has come back into a node's volumesAttached."""
        return self._attacher.flaps


def _is_wanted(attachment: Object) -> bool:
    return not objects.is_terminating(attachment)
