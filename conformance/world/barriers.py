"""Knowing that a controller has seen a change.

A controller hears of the objects of one kind in the order of their changes. So once it has acted on a
sentinel of that kind, which was made after the change, it has seen the change too.
"""

from collections.abc import Callable, Sequence

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import failure
from conformance.base.polling import poll
from conformance.world.builder import WorldBuilder
from conformance.world.claim import Claim
from conformance.world.namespace import Namespace
from conformance.world.node import Node

_SENTINEL = "conformance.test/sentinel"
# The change may have been a taint.
_ANYWHERE: Object = {"tolerations": [{"operator": "Exists"}]}


def wait_seen_by_volume_controller(world: WorldBuilder) -> None:
    """It has one worker for volumes and one for claims."""
    storage = world.static_storage()
    volume = storage.volume("1Mi", name=f"{world.name('sentinel-volume')}-{world.namespace}")
    claim = storage.claim(name=world.name("sentinel-claim"))
    claim.wait_event("WaitForFirstConsumer")
    for each in (claim, volume):
        each.delete()
        each.wait_gone()


def wait_seen_by_scheduler(world: WorldBuilder, of: Sequence[Kind]) -> None:
    """A scheduler that starts lists everything before its first attempt."""
    if not world.scheduler.is_running:
        return
    if not set(of) <= _SENTINELS.keys():
        world.scheduler.restart()
        return
    for sentinel in dict.fromkeys(_SENTINELS[kind] for kind in of):
        sentinel(world)


def _wait_placed(world: WorldBuilder, *rules: Object, claims: Sequence[Claim] = ()) -> None:
    """Each try is a new pod, since the barrier must not rest on a wake-up."""

    def is_placed() -> bool:
        pod = world.pod(world.name("sentinel"), rules=[_ANYWHERE, *rules], claims=claims)
        pod.wait_attempted()
        pod.delete(force=True)
        return pod.is_bound

    if not poll(is_placed, world.timeout_s):
        seen = f"none was in {world.timeout_s:g} s"
        raise failure(
            "a sentinel pod to be bound", seen, "This barrier needs a node with room for one more pod."
        )


def _storage(world: WorldBuilder) -> None:
    storage = world.static_storage()
    storage.volume("1Mi")
    _wait_placed(world, claims=[storage.claim("1Mi", name=world.name("sentinel-claim"))])


def _node(world: WorldBuilder) -> None:
    labels = {_SENTINEL: world.name("sentinel")}
    for name in world._context.nodes.names:
        world.handle(Node, name).patch({"metadata": {"labels": labels}})
    _wait_placed(world, {"nodeSelector": labels})


def _namespace(world: WorldBuilder) -> None:
    labels = {_SENTINEL: world.name("sentinel")}
    world.handle(Namespace, world.namespace).patch({"metadata": {"labels": labels}})
    peer = world.pod(world.name("sentinel"), labels=labels, spec=_ANYWHERE)
    peer.wait_bound()
    selector = {"matchLabels": labels}
    term = {"topologyKey": objects.HOSTNAME, "labelSelector": selector, "namespaceSelector": selector}
    _wait_placed(world, {"affinity": {"podAffinity": {objects.REQUIRED: [term]}}})
    peer.delete(force=True)


_SENTINELS: dict[Kind, Callable[[WorldBuilder], None]] = {
    kinds.POD: _wait_placed,
    kinds.CLAIM: _storage,
    kinds.VOLUME: _storage,
    kinds.STORAGE_CLASS: _storage,
    kinds.NODE: _node,
    kinds.NAMESPACE: _namespace,
}
