"""A copy whose scheduler, controllers and fakes are running, and how to tell that they have come to rest."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.metrics import Samples
from conformance.backends.loop import Fake
from conformance.backends.nodes.kubelet import FakePods
from conformance.backends.storage.attacher import Attacher
from conformance.base.errors import SetupError
from conformance.base.timeouts import DRAIN_WAITS
from conformance.providers.spec import Release
from conformance.rehearse.blueprint import APPS
from conformance.rehearse.census import Census
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.fakes import AnyProvisioner, FakeOperator
from conformance.world.session import WorldSession

T = TypeVar("T")

# The controller manager's name for the work queue of each kind.
_QUEUES = {**{kind: kind.name.lower() for kind in APPS}, kinds.BUDGET: "disruption"}
# A cluster that is still changing after this many time limits is taken to be in a loop.
_MOST_WAITS = 20
_SHORT_WAIT_S = 10
_DAY_S = 24 * 3600
_CHEAP_S, _GOAL_PAUSE = 0.001, 20


@contextmanager
def running(copy: ClusterCopy, release: Release) -> Iterator["LiveCopy"]:
    """Run this release's scheduler and controllers during the block. It begins once they are at rest."""
    with copy.session() as session:
        live = LiveCopy(copy, session)
        live.start(release, release)
        live.settle(is_brief=True)
        live.census.begin()
        live.forget_extra_daemon_pods()
        yield live


class LiveCopy:
    def __init__(self, copy: ClusterCopy, session: WorldSession) -> None:
        self.copy, self.blueprint, self.world = copy, copy.blueprint, session.world
        scope = session.scope
        self.client, self.recorder, self.timeouts = scope.client, scope.recorder, scope.timeouts
        self.recorder.include(kinds.BUDGET)
        self._failing_since: dict[str, float] = {}
        self.census = Census(self.recorder, self.blueprint)
        self.kubelet = FakePods(scope, lambda node: self.recorder.latest(kinds.NODE, node or "") is not None)
        pods = self.recorder.all(kinds.POD)
        # A pod that had not started in the snapshot may never do so, for example if its image is missing.
        self.kubelet.never_started = {objects.uid(each) for each in pods if objects.bound_node(each)}
        self.kubelet.attaching_drivers = drivers = self._attaching_drivers()
        self.kubelet.waits_for_disk = self._waits_for_in_tree_disk
        self.kubelet.start()
        self._fakes: list[Fake] = [self.kubelet, FakeOperator(scope, self.blueprint), AnyProvisioner(scope)]
        self._fakes += (Attacher(scope, driver) for driver in drivers)
        if self.blueprint.is_large:
            # The scheduler retries unschedulable pods every five minutes. Thousands of them take longer than
            # that, so it would never rest or reach lower priorities. `retry_pending` retries them instead.
            self.world.scheduler.flush_after(_DAY_S)

    def start(self, controller_manager: Release, scheduler: Release) -> None:
        """Start or restart both, and wait until the controllers have looked at every workload and budget."""
        self.world.controller_manager.start(release=controller_manager)
        self.world.scheduler.start(release=scheduler)
        controllers = self.copy.cluster.spec.controllers
        wanted = {
            name: len(self.blueprint.items[kind]) for kind, name in _QUEUES.items() if name in controllers
        }
        refused = len(self.copy.loader.refused)

        def has_synced() -> bool:
            done = self._work_done(self.world.controller_manager.metrics())
            return all(done.get(name, 0) >= count - refused for name, count in wanted.items())

        deadline = time.monotonic() + self.timeouts.start_s
        while not has_synced():
            if time.monotonic() > deadline:
                raise SetupError(f"The controllers did not read the copy in {self.timeouts.start_s:g} s.")
            self._wait_quiet(self.timeouts.fast_quiet_s, bool)

    def settle(self, goal: Callable[[], object] = bool, *, is_brief: bool = False) -> bool:
        """Wait until `goal` holds and return True, or until nothing is left to happen and return False.

        The copy is at rest if no program or fake has work to do, before and after a time with no change.
        That time is longer than the controllers' own timers. With `is_brief` it is not, so a brief rest must
        never decide a finding that blocks.
        """
        patience_s = self.timeouts.wait_s * DRAIN_WAITS
        began = changed_at = time.monotonic()
        seen, idle_at, look_at = self.recorder.last_write, None, 0.0

        def is_over() -> bool:
            """Tell whether to end a quiet time early. This runs after every change in the cluster."""
            nonlocal look_at
            if idle_at is not None and self.recorder.last_write != idle_at:
                return True
            if (now := time.monotonic()) < look_at:
                return False
            is_met = bool(goal())
            # In a large cluster a goal can be slow to check, so the checks get a limited share of the time.
            if (cost_s := time.monotonic() - now) > _CHEAP_S:
                look_at = now + cost_s * _GOAL_PAUSE
            return is_met

        while not self.read(goal):
            is_long = idle_at is not None and not is_brief
            self._wait_quiet(self.timeouts.quiet_s if is_long else self.timeouts.fast_quiet_s, is_over)
            if self.recorder.last_write != seen:
                changed_at, seen = time.monotonic(), self.recorder.last_write
            if self.read(goal):
                break
            busy = self._busy()
            if not busy and self.recorder.last_write == idle_at:
                return bool(self.read(goal))
            idle_at = None if busy else seen
            if busy and time.monotonic() - changed_at > patience_s:
                raise SetupError(f"Nothing changed in the copy for {patience_s:g} s, although {busy}.")
            if time.monotonic() - began > patience_s * _MOST_WAITS:
                raise SetupError(f"The copy was still changing after {patience_s * _MOST_WAITS:g} s.")
            if self.census.unbound and time.monotonic() - began > _SHORT_WAIT_S:
                self.copy.progress.now_and_then(f"Pods with no node yet: {len(self.census.unbound):,}.")
        return True

    def read(self, look: Callable[[], T]) -> T:
        """Call `look` while no change is being recorded, so that it sees none half done."""
        with self.recorder.paused():
            return look()

    def raise_if_ended(self) -> None:
        self.recorder.raise_if_aborted()
        self.copy.progress.raise_if_cancelled()

    def forget_extra_daemon_pods(self) -> None:
        """Expect no replacement for a DaemonSet's pod on a node that was tainted after the pod came."""
        for each in self.client.items(kinds.DAEMON_SET):
            workload = self.blueprint.workload_of(each, kinds.DAEMON_SET.name)
            if "observedGeneration" in each["status"] and workload in self.census.at_first:
                wanted = each["status"]["desiredNumberScheduled"]
                self.census.at_first[workload] = min(self.census.at_first[workload], wanted)

    def pods_on(self, node: str) -> list[Object]:
        return list(self.kubelet.on_node[node].values())

    def is_held_by_attachment(self, pod: Object) -> bool:
        """Return whether the pod waits for a volume that a pod on another node still uses."""
        claims = {(objects.namespace(pod), name) for name in objects.claim_names(pod)}
        nodes = {
            each["spec"]["nodeName"]
            for each in self.recorder.all(kinds.ATTACHMENT)
            if objects.attached_volume(each) in map(objects.name, self.volumes_of(pod))
        }
        return objects.bound_node(pod) not in nodes and any(
            (objects.namespace(other), name) in claims
            for node in nodes
            for other in self.pods_on(node)
            for name in objects.claim_names(other)
        )

    def volumes_of(self, pod: Object) -> list[Object]:
        keys = (self.recorder.key(pod, name) for name in objects.claim_names(pod))
        claims = filter(None, (self.recorder.latest(kinds.CLAIM, key) for key in keys))
        volumes = (self.recorder.latest(kinds.VOLUME, objects.bound_volume(each) or "") for each in claims)
        return list(filter(None, volumes))

    def _waits_for_in_tree_disk(self, pod: Object) -> bool:
        has_one = any("csi" not in each["spec"] for each in self.volumes_of(pod))
        return has_one and self.is_held_by_attachment(pod)

    def _wait_quiet(self, quiet_s: float, unless: Callable[[], object]) -> None:
        self.recorder.wait_quiet(quiet_s, max(quiet_s, _SHORT_WAIT_S), lambda: bool(unless()))
        self.raise_if_ended()

    def _busy(self) -> str | None:
        """Return what is still under way, or None. The cheapest checks come first."""
        if any(each.is_busy for each in self._fakes):
            return "a fake has work to do"
        for key, pod in list(self.kubelet.unsettled.items()):
            has_node = self.recorder.latest(kinds.NODE, pod["spec"]["nodeName"])
            has_volumes = len(self.volumes_of(pod)) == len(objects.claim_names(pod))
            if has_node and (
                objects.is_terminating(pod) or (has_volumes and not self.is_held_by_attachment(pod))
            ):
                return f"pod {key} has yet to start or to end"
        unbound = [one for one in list(self.census.unbound.values()) if not self._keeps_failing(one)]
        if unbound:
            queued = Samples.read(self.world.scheduler.metrics(), "scheduler_pending_pods")
            if queued.total(queue="unschedulable") + queued.total(queue="gated") < len(unbound):
                return "the scheduler has pods to try or to bind"
        page = self.world.controller_manager.metrics()
        done = self._work_done(page)
        for name, added in Samples.read(page, "workqueue_adds_total").by_label("name").items():
            if added > done.get(name, 0):
                return f"the controller manager's queue {name} has work to do"
        return None

    def _keeps_failing(self, pod: Object) -> bool:
        """Return whether the pod's scheduler error has outlasted the backoff. It is then retried for ever.

        Most errors pass at once, as when the scheduler has not yet seen a new pod's claim.
        """
        if objects.unscheduled_reason(pod) != "SchedulerError":
            return False
        since = self._failing_since.setdefault(objects.uid(pod), time.monotonic())
        return time.monotonic() - since > self.timeouts.past_backoff_s

    def _work_done(self, metrics: str) -> dict[str, float]:
        return Samples.read(metrics, "workqueue_work_duration_seconds_count").by_label("name")

    def _attaching_drivers(self) -> set[str]:
        """Return the CSI drivers whose volumes are attached. That is the default, even with no CSIDriver."""
        items = self.blueprint.items
        names = {each["spec"]["csi"]["driver"] for each in items[kinds.VOLUME] if "csi" in each["spec"]}
        names.update(each["spec"]["attacher"] for each in items[kinds.ATTACHMENT])
        names.update(each.get("provisioner", "").replace("/", ".") for each in items[kinds.STORAGE_CLASS])
        if "attachdetach" not in self.copy.cluster.spec.controllers:
            return set()
        return names - {
            objects.name(one) for one in items[kinds.CSI_DRIVER] if one["spec"].get("attachRequired") is False
        }
