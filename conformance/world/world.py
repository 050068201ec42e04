"""The one object that a scenario is given, with the barriers that show that a controller has seen a change.

A controller's watch delivers the changes of one kind in order. So once the controller has acted on a
sentinel object of that kind, it has also seen every change that came before the sentinel.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import failure
from conformance.base.polling import poll
from conformance.world.applying import Applied, Applier
from conformance.world.attachment import AttachableStorage
from conformance.world.builder import WorldBuilder
from conformance.world.claim import Claim
from conformance.world.context import Context
from conformance.world.handle import Handle, Namespace
from conformance.world.node import Node
from conformance.world.storage import ScriptedStorage, Storage

_SENTINEL = "conformance.test/sentinel"
# The change under test may have been a taint.
_ANYWHERE: Object = {"tolerations": [{"operator": "Exists"}]}


class World(WorldBuilder):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._applier = Applier(self, context)

    def apply(self, source: Path | str, *, storage: Mapping[str, Storage] | None = None) -> Applied:
        """Create the objects of a file, a folder or a text of ordinary manifests.

        `storage` says what serves the classes that they name. Any other class gets storage of its own.
        """
        return self._applier.apply(source, storage or {})

    def wait_for_attach_sentinel(self, storage: AttachableStorage, node: Node) -> None:
        """Attach and detach a new volume, which outlasts one poll of every other volume."""
        pod, _, attachment = self.pod_with_attachment(storage, node, self.name("sentinel"))
        pod.delete()
        with self.given():
            attachment.wait_gone()

    def wait_for_sentinel(self, storage: ScriptedStorage | None = None) -> None:
        """Wait until a new pod is bound, which shows that the scheduler has seen every earlier pod change.

        Before 1.35, a change to a bound pod goes through another handler, so this only gives that change
        time. With `storage`, the sentinel waits for a volume, which outlasts one poll of every pod in
        PreBind.
        """
        claims = [storage.claim("1Mi", name=self.name("sentinel-claim"))] if storage else []
        with self.given():
            if storage:
                storage.release(claims[0])
            self.pod(self.name("sentinel"), claims=claims).wait_bound()

    def wait_seen_by_scheduler(self, changed: Handle | Storage, *others: Handle | Storage) -> None:
        """Wait until the scheduler knows these objects as they are now. This may wake any waiting pod.

        Sentinels are used for pods, nodes, namespaces, claims, volumes and storage classes. For any other
        kind the scheduler is restarted. Storage stands for its class alone, not for its capacity or driver.
        Before 1.35, a change to a bound pod is only given the time that one binding takes.
        """
        every = (changed, *others)
        of = [each.kind if isinstance(each, Handle) else kinds.STORAGE_CLASS for each in every]
        barriers: dict[Kind, Callable[[], None]] = {
            kinds.POD: self._place_sentinel,
            kinds.NODE: self._node_barrier,
            kinds.NAMESPACE: self._namespace_barrier,
            **dict.fromkeys((kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS), self._storage_barrier),
        }
        names = ", ".join(each.name for each in every)
        with self.given(), self.step(f"wait until the scheduler has seen {names}"):
            # A scheduler that starts lists everything before its first attempt.
            if not self.scheduler.is_running:
                return
            if set(of) - barriers.keys():
                self.scheduler.restart()
                return
            for barrier in dict.fromkeys(barriers[kind] for kind in of):
                barrier()

    def wait_seen_by_volume_controller(self) -> None:
        """Wait until the volume controller has processed every claim, volume and class as they are now.

        If one of its writes has met a conflict, that write comes only at its next sync.
        """
        with self.given(), self.step("wait until the volume controller has seen every change"):
            # The controller has one worker for volumes and one for claims, so each needs a sentinel.
            storage = self.static_storage()
            volume = storage.volume("1Mi", name=self._scope.unique_name("sentinel-volume"))
            claim = storage.claim(name=self.name("sentinel-claim"))
            claim.wait_event("WaitForFirstConsumer")
            for each in (claim, volume):
                each.delete()
                each.wait_gone()

    def _place_sentinel(self, *rules: Object, claims: Sequence[Claim] = ()) -> None:
        """Create pods until one is bound. Each try is a new pod, so that no requeueing is relied on."""

        def is_placed() -> bool:
            pod = self.pod(self.name("sentinel"), rules=[_ANYWHERE, *rules], claims=claims)
            pod.wait_attempted()
            pod.delete(force=True)
            return pod.is_bound

        if not poll(is_placed, self.timeout_s):
            advice = "This barrier needs a node with room for one more pod."
            raise failure("a sentinel pod to be bound", f"none was in {self.timeout_s:g} s", advice)

    def _storage_barrier(self) -> None:
        storage = self.static_storage()
        storage.volume("1Mi")
        self._place_sentinel(claims=[storage.claim("1Mi", name=self.name("sentinel-claim"))])

    def _node_barrier(self) -> None:
        labels = {_SENTINEL: self.name("sentinel")}
        for name in self._context.nodes.names:
            self.handle(Node, name).patch({"metadata": {"labels": labels}})
        self._place_sentinel({"nodeSelector": labels})

    def _namespace_barrier(self) -> None:
        labels = {_SENTINEL: self.name("sentinel")}
        self.handle(Namespace, self.namespace).patch({"metadata": {"labels": labels}})
        peer = self.pod(self.name("sentinel"), labels=labels, spec=_ANYWHERE)
        peer.wait_bound()
        selector = {"matchLabels": labels}
        term = {"topologyKey": objects.HOSTNAME, "labelSelector": selector, "namespaceSelector": selector}
        self._place_sentinel({"affinity": {"podAffinity": {objects.REQUIRED: [term]}}})
        peer.delete(force=True)
