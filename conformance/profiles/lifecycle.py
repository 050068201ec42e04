"""Scheduling and storage work that is in progress while a component restarts, and must finish afterwards.

`Traffic` makes that work from pods, volumes and workloads, and `ShortGang` adds a pod that waits at Permit.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import ClassVar

from conformance.api import kinds, manifests, objects
from conformance.api.kinds import Object
from conformance.base.gates import NOMINATE, Gates
from conformance.world import (
    Ability,
    Claim,
    DaemonSet,
    DeviceClaim,
    Gang,
    Node,
    Pod,
    ScriptedStorage,
    StatefulSet,
    World,
)

_PREEMPTOR = 100
_FIRST_PORT = 20000
# Claim sizes by nesting depth of `in_flight`. Room made for an inner claim never fits an outer one.
_SIZES_MI = (2**18, 2**12, 2**6, 1)
_DAY_S = 24 * 3600
_DAEMON = "conformance.test/daemon"
_NEXT_TEMPLATE = {"metadata": {"annotations": {"conformance.test/traffic": "next"}}}

_Work = Iterator[None]
"""One piece of work, in three phases with a `yield` between them: reach the point at which it waits; check
that it is still waiting and unblock it; wait until it is done. It lists the pods that are to be deleted."""


class Traffic:
    """Keeps pods, volumes and workloads mid-operation. Create it before any pod, and declare its `NEEDS`.

    For example:

        with Traffic(world).in_flight():
            world.scheduler.restart(gates={"SchedulerAsyncPreemption": False})
    """

    NEEDS = (
        Ability.HOLD_DETACH,
        Ability.HOLD_ONE_CLAIM,
        Ability.HOLD_TERMINATION,
        Ability.RESTART_COMPONENT,
        Ability.SCRIPT_PROVISIONER,
    )

    def __init__(self, world: World) -> None:
        self._world = world
        self.nodes = world.nodes(2)
        self._node, self._other = self.nodes
        self._pin = {"nodeSelector": {objects.HOSTNAME: self._node.name}}
        self._slow = world.storage(hold=True)
        self._untracked = world.storage(pool="0")
        self._tracked = world.storage(pool="0", tracking=True)
        self._pool_mi: Counter[ScriptedStorage] = Counter()
        self._disks = world.attachable_storage()
        self._set: StatefulSet | None = None
        self._members: list[Pod] = []
        self._batches = count(1)
        self._depth = 0

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        """Keep work waiting during this block, then unblock all of it and expect it to finish.

        Two pods are in PreBind, a preemptor waits for its victim, a claim is being rejected, a pod waits for
        capacity and a volume is detaching. A DaemonSet and a Deployment are in mid-rollout, a StatefulSet's
        next pod waits for its volume and a Job is running. Blocks can be nested four deep.

        After the block, every stored kind must still be listable and no object of the case may be missing.
        The rollouts must finish and keep the pods that they had updated, the StatefulSet must keep every pod,
        and the Job must complete with no failed pod. All blocks share one StatefulSet, so an upgrade that
        replaces its pods fails. On the local provider, the first DaemonSet restarts the controller manager
        unless the scenario declares `controllers=["daemonset"]`.
        """
        world, batch, size_mi = self._world, next(self._batches), _SIZES_MI[self._depth]
        pods: list[Pod] = []
        # These are first, since the first DaemonSet may restart the controller manager. They are outside
        # `given`: a scheduler or a controller that cannot start an ordinary workload has failed.
        workloads = [
            self._daemon_set_rolling(batch),
            self._deployment_rolling(),
            self._stateful_set_growing(),
            self._job_running(),
        ]
        _run_next_phase(workloads)
        works = [
            self._in_prebind(batch, pods),
            self._preempting(batch, pods),
            self._without_room(self._untracked, size_mi, f"rejected-{batch}", pods),
            self._without_room(self._tracked, size_mi, f"lacking-capacity-{batch}", pods),
            self._detaching(batch),
        ]
        with world.given():
            _run_next_phase(works)
        works += workloads
        self._depth += 1
        with world.keeping_objects():
            yield
        self._depth -= 1
        # This is outside `given`: a scheduler that binds nothing after a restart has failed.
        sentinel = world.pod(f"sentinel-{batch}")
        sentinel.wait_bound()
        # All work is released first, and only then does each piece wait for its end.
        _run_next_phase(works)
        for work in works:
            list(work)
        # Delete the pods, so that later batches stay within the node's pod limit.
        for pod in (sentinel, *pods):
            pod.delete(force=True)

    def _in_prebind(self, batch: int, pods: list[Pod]) -> _Work:
        held = [self._world.pod_in_prebind(self._slow, f"in-prebind-{batch}{each}") for each in "ab"]
        pods += [each.pod for each in held]
        yield
        for each in held:
            each.pod.expect_never_bound()
        for each in held:
            self._slow.release(each.claim)
        yield
        for pod, claim, node in held:
            pod.wait_bound(node)
            claim.expect_selections(node)
            pod.wait_running()

    def _preempting(self, batch: int, pods: list[Pod]) -> _Work:
        """Keep a preemptor waiting for its victim. They contend for a host port, so they use no CPU."""
        world, node, port = self._world, self._node, _FIRST_PORT + batch
        victim = world.pod(f"victim-{batch}", host_port=port, on=node)
        victim.hold_termination()
        victim.wait_running()
        preemptor = world.pod(f"preemptor-{batch}", host_port=port, priority=_PREEMPTOR, spec=self._pin)
        pods.append(preemptor)
        preemptor.wait_nominated(node)
        victim.wait_terminating()
        yield
        preemptor.expect_never_bound()
        preemptor.expect_nominations(node)
        victim.finish_termination()
        yield
        victim.wait_gone()
        preemptor.wait_bound(node)

    def _without_room(self, storage: ScriptedStorage, size_mi: int, name: str, pods: list[Pod]) -> _Work:
        """Keep a pod waiting for storage capacity, and then add exactly the size of its claim."""
        claim = storage.claim(f"{size_mi}Mi")
        pod = self._world.pod(name, claims=[claim], spec=self._pin)
        pods.append(pod)
        if storage is self._tracked:
            pod.wait_refused()
        else:
            # Nothing tells the scheduler that the pool is full, so the claim is rejected again and again.
            claim.wait_selected_node()
            claim.wait_unselected()
        yield
        pod.expect_never_bound()
        if storage is self._tracked:
            claim.expect_selections()
        self._pool_mi[storage] += size_mi
        storage.set_pool(self._node, f"{self._pool_mi[storage]}Mi")
        yield
        pod.wait_bound(self._node)
        pod.wait_running()

    def _detaching(self, batch: int) -> _Work:
        """Keep a volume detaching, and afterwards expect it to attach to another node."""
        pod, claim, attachment = self._world.pod_with_attachment(self._disks, self._node, f"leaving-{batch}")
        attachment.hold_detach()
        pod.delete()
        attachment.wait_detaching()
        pod.wait_gone()
        next_attachment = self._disks.attachment(claim, self._other)
        yield
        attachment.expect_times_listed(1)
        attachment.allow_detach()
        yield
        attachment.wait_gone()
        # The successor is not deleted: its own detach would end at some moment of the next batch.
        successor = self._world.pod(f"successor-{batch}", claims=[claim], on=self._other)
        next_attachment.wait_listed()
        successor.wait_running()

    def _daemon_set_rolling(self, batch: int) -> _Work:
        """Keep a DaemonSet with one node updated, and with the old pod of the other node terminating."""
        world, labels = self._world, {_DAEMON: str(batch)}
        names = [self._node.name, self._other.name]
        term = {"matchExpressions": [{"key": objects.HOSTNAME, "operator": "In", "values": names}]}
        affinity = {"nodeAffinity": {objects.REQUIRED: {"nodeSelectorTerms": [term]}}}
        template = {"metadata": {"labels": labels}, "spec": {**manifests.pod_spec(), "affinity": affinity}}
        head = {"apiVersion": kinds.DAEMON_SET.api_version, "kind": kinds.DAEMON_SET.name}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        daemons = world.handle(DaemonSet, f"daemon-{batch}")
        world.create({**head, "metadata": {"name": daemons.name}, "spec": spec})
        old = [daemons.wait_new_pod() for _ in names]
        for pod in old:
            pod.wait_bound()
            pod.hold_termination()
        daemons.wait_until("to be available", _reports(numberAvailable=2))
        daemons.patch({"spec": {"template": _NEXT_TEMPLATE}})
        world.wait_until(
            f"DaemonSet {daemons} to begin its rollout",
            lambda: any(objects.is_terminating(pod.latest) for pod in old),
            lambda: "it had deleted no pod",
        )
        first, second = old if objects.is_terminating(old[0].latest) else old[::-1]
        first.finish_termination()
        updated = daemons.wait_new_pod()
        second.wait_terminating()
        yield
        second.finish_termination()
        yield
        last = daemons.wait_new_pod()
        daemons.wait_until("to finish its rollout", _reports(updatedNumberScheduled=2, numberAvailable=2))
        _expect_kept(updated)
        daemons.patch({"spec": {"template": {"spec": {"nodeSelector": {_DAEMON: "nowhere"}}}}})
        _wait_gone(*old, updated, last)

    def _deployment_rolling(self) -> _Work:
        """Keep a Deployment with two old pods and one new pod, which does not yet count as available."""
        deployment = self._world.deployment(2)
        old = deployment.wait_ready()
        waiting = {"minReadySeconds": _DAY_S, "progressDeadlineSeconds": 2 * _DAY_S}
        deployment.patch({"spec": {**waiting, "template": _NEXT_TEMPLATE}})
        updated = deployment.wait_new_pod()
        updated.wait_running()
        yield
        _expect_kept(*old)
        deployment.patch({"spec": {"minReadySeconds": 0}})
        yield
        is_done = _reports(replicas=2, updatedReplicas=2, availableReplicas=2)
        deployment.wait_until("to finish its rollout", is_done)
        _expect_kept(updated)
        new = deployment.wait_ready()
        deployment.scale(0)
        _wait_gone(*old, *new)

    def _stateful_set_growing(self) -> _Work:
        """Keep the next pod of a StatefulSet in PreBind for its new claim.

        All blocks share one set, so that its pods are as old as the traffic, like those of a real cluster.
        """
        if not self._set:
            self._set = self._world.stateful_set(1, storage=self._slow)
            self._slow.release(self._world.handle(Claim, f"data-{self._set}-0"))
            self._members += self._set.wait_ready()
        self._set.scale(len(self._members) + 1)
        self._members.append(pod := self._set.wait_new_pod())
        claim = self._world.handle(Claim, f"data-{pod}")
        node = claim.wait_selected_node()
        yield
        pod.expect_never_bound()
        self._slow.release(claim)
        yield
        # Each outer block has a pod that is still waiting.
        ready = len(self._members) - self._depth
        self._set.wait_until(f"to have {ready} ready pods", _reports(readyReplicas=ready))
        _expect_kept(*self._members)
        pod.wait_bound(node)

    def _job_running(self) -> _Work:
        job = self._world.job()
        pod = job.wait_new_pod()
        pod.wait_running()
        yield
        _expect_kept(pod)
        pod.succeed()
        yield
        job.wait_complete()
        job.expect_no_failed_pod()
        _expect_kept(pod)


def _reports(**counts: int) -> Callable[[Object], bool]:
    """Return a condition: the workload's controller has seen its newest spec, and reports these counts."""

    def holds(workload: Object) -> bool:
        wanted = {**counts, "observedGeneration": workload["metadata"]["generation"]}
        return all(workload["status"].get(field) == count for field, count in wanted.items())

    return holds


def _expect_kept(*pods: Pod) -> None:
    for pod in pods:
        pod.expect_never("to be replaced", objects.is_terminating)


def _wait_gone(*pods: Pod) -> None:
    """Wait for a workload's pods to go, or a later batch would take them for lost objects."""
    for pod in pods:
        pod.wait_gone()


def _run_next_phase(works: list[_Work]) -> None:
    for work in works:
        next(work, None)


class ShortGang:
    """A gang of two that lacks one pod, so its member waits at Permit. Only gang scheduling waits there.

    From 1.36 a gang that does not fit as a whole never reaches Permit. So a second pod exists when the
    member's attempt begins, and is deleted before it reaches Permit. From 1.38 the member is then bound.
    """

    GATES: ClassVar[Gates] = {**Gang.GATES, NOMINATE: True}
    NEEDS = (*Gang.NEEDS, Ability.HOLD_FILTER)

    def __init__(self, world: World, peer_node: Node) -> None:
        self._world, self._peer_node = world, peer_node
        self._filter = world.held_filter()
        self._gang = world.gang(2)

    def waiting_member(self, devices: Sequence[DeviceClaim] = ()) -> Pod:
        """Create the member, and return it once its peer has been deleted."""
        with self._losing_peer():
            return self._world.pod("member", rules=[self._gang.rule], share=0.1, device_claims=devices)

    def restart_scheduler(self) -> None:
        """Restart the scheduler in such a way that the member reaches Permit again."""
        self._world.scheduler.stop()
        with self._losing_peer():
            self._world.scheduler.start()

    def complete(self) -> Pod:
        """Create the pod that the gang lacks."""
        return self._world.pod("last", rules=[self._gang.rule])

    @contextmanager
    def _losing_peer(self) -> Iterator[None]:
        peer = self._world.pod("peer", rules=[self._gang.rule], on=self._peer_node)
        with self._filter.holding("member"):
            yield
            self._filter.wait_reached()
            peer.delete(force=True)
