"""Replaces nodes that are full of volumes (a node rollout) using a drain command, and checks the result.

When nodes are replaced faster than their volumes detach, evicted pods pile up and the storage API is flooded.
A volume also leaves `node.status.volumesAttached` before it is detached, which misleads a drainer that trusts
that list. The control plane, its Eviction API and its disruption controller are real. The nodes and the
storage API are fake, and so is the attacher unless --storage hostpath is given.
"""

import sys
import time
from collections.abc import Callable, Sequence
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

from conformance.api import kinds, objects
from conformance.base.children import describe_exit
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.logs import last_lines
from conformance.base.timeouts import DRAIN_WAITS
from conformance.binaries.commands import NODE
from conformance.history import format as entries
from conformance.history.rollout import Checker, Limits, RolloutHistory, breaches
from conformance.world import Ability, Chart, Node, StatefulSet, StorageApi, World

_DRAINER = "drainer"
NOT_RUN = (126, 127)
"""A shell exits with one of these if it cannot run a program."""
# With two pods of each StatefulSet on a node, a drainer that ignores PodDisruptionBudgets violates them.
_PER_SET_AND_NODE = 2
_BUDGET = 1
_CHART_POINTS = 240


class Drainer(StrEnum):
    UNDER_TEST = "under-test"
    """The program given by --drain-command, or else `conformance drain`. It runs once for each old node.

    - The command is split into words as a shell would split it, but runs in no shell. `{node}` is replaced in
      every word. For a shell, write `sh -c 'COMMANDS' sh {node}`.
    - KUBECONFIG gives it administrator rights on a cluster that is deleted afterwards.
    - It must cordon the node or taint it NoSchedule, move its pods, and exit 0 when the node is safe to
      remove. Any other status fails the case, except 126 and 127, which are an error. Whatever it leaves
      running is killed.
    - It must move a pod at least once a minute, counted from when the storage API has answered all calls.
      --timeout-scale multiplies that. Some detaches take longer, so no fixed delay passes every case.
    - A failed case's bundle has its output in logs/drainer-NODE.log. The report's rerun line has the command,
      so pass secrets in the environment.
    """
    REFERENCE = "reference"
    """`conformance drain`, even if --drain-command is given."""
    KUBECTL = "kubectl"
    """`kubectl drain`, with the kubectl in --bin-dir, or else the one that --source has for the release."""
    FIRST_ABSENCE = "first-absence"
    """Evicts one pod at a time, but takes a volume as detached when it first leaves volumesAttached."""


def _command_of(world: World, drainer: Drainer) -> tuple[str, list[str]]:
    """Return the drainer's name for the report, and its command line."""
    tools = world.tools
    if drainer == Drainer.UNDER_TEST and tools.drain_command:
        return Path(tools.drain_command[0]).name, list(tools.drain_command)
    if drainer == Drainer.KUBECTL:
        assert tools.kubectl
        kubectl, version = tools.kubectl()
        return f"kubectl {version}", [str(kubectl), "drain", NODE, "--ignore-daemonsets"]
    reference = [sys.executable, "-P", "-m", "conformance", "drain", NODE]
    if drainer == Drainer.FIRST_ABSENCE:
        return drainer.value, [*reference, "--first-absence"]
    return Drainer.REFERENCE.value, reference


class _Drain:
    """One run of the drainer. The constructor starts it."""

    def __init__(self, world: World, node: Node, command: Sequence[str]) -> None:
        self._world, self._node = world, node
        self.fewest_pods = self.pods_left()
        argv = [word.replace(NODE, node.name) for word in command]
        with world.step(f"drain {node}"):
            self.program = world.start_program(f"{_DRAINER}-{node}", argv, self._on_exit)

    def pods_left(self) -> int:
        return sum(objects.bound_node(pod) == self._node.name for pod in self._world.history.all(kinds.POD))

    def has_progressed(self) -> bool:
        return self.program.status is not None or self.pods_left() < self.fewest_pods

    def finish(self, status: int) -> str | None:
        """Delete the node if the drain succeeded, as a machine controller does. Else return the problem."""
        world, node = self._world, self._node
        if status in NOT_RUN:
            raise SetupError(self.problem(f"could not be run: it {describe_exit(status)}"))
        if status:
            return self.problem(describe_exit(status))
        world.history.catch_up(kinds.POD, world.timeout_s)
        if left := self.pods_left():
            return self.problem(f"exited with status 0, but left {left} of its pods there")
        if (current := world.client.get(kinds.NODE, node.name)) and objects.is_open(current):
            return self.problem("exited with status 0, but did not cordon the node")
        self.program.stop()
        # A real machine unmounts as it shuts down. Without that, each detach would wait six minutes.
        with world.given():
            world.wait_until(f"{node} to unmount its volumes", self._has_unmounted, lambda: "it had not")
        node.delete()
        return None

    def problem(self, what: str) -> str:
        return f"The drainer of {self._node} {what}. Its output ends:\n{last_lines(self.program.output)}"

    def _has_unmounted(self) -> bool:
        return not objects.volumes_in_use(self._world.history.latest(kinds.NODE, self._node.name) or {})

    def _on_exit(self, status: int) -> None:
        if status:
            self._world.history.action(_DRAINER, f"{describe_exit(status)} for {self._node}")
        else:
            self._world.history.record(entries.DRAINED, node=self._node.name)


class Rollout:
    """A rollout of nodes that each run `volumes` StatefulSet pods, with one volume for each pod.

    Each StatefulSet has two pods on every old node, and a PodDisruptionBudget that allows one unavailable
    pod.
    """

    NEEDS = (Ability.DRAIN, Ability.SCRIPT_ATTACHER, Ability.DELETE_NODE)

    def __init__(
        self, world: World, api: StorageApi | None = None, *, nodes: int = 2, volumes: int = 8
    ) -> None:
        self._world, self._api = world, api or StorageApi()
        world.require(Ability.DRAIN, declared_as="Rollout.NEEDS")
        if nodes < 1 or volumes < 1 or volumes % _PER_SET_AND_NODE:
            raise SetupError("A Rollout needs at least one node and a positive, even number of volumes.")
        self._storage = world.cloud_storage()
        self._breaches: dict[Checker, str] | None = None
        sets = [world.stateful_set(0, storage=self._storage) for _ in range(volumes // _PER_SET_AND_NODE)]
        self._pods = {each.name: [f"{each}-{n}" for n in range(nodes * _PER_SET_AND_NODE)] for each in sets}
        with world.given():
            self._old = self._fill(sets, nodes)
            for each in sets:
                labels = each.latest["spec"]["selector"]["matchLabels"]
                world.budget(labels, max_unavailable=_BUDGET).wait_allows(_BUDGET)

    def run(
        self,
        drainer: Drainer = Drainer.UNDER_TEST,
        *arguments: str,
        max_surge: int = 1,
        max_unavailable: int = 0,
        limits: Limits | None = None,
    ) -> None:
        """Replace every old node, and chart the unavailable pods and the detaches in the report.

        The measurements are `peak_unavailable`, `peak_detaches`, `peak_calls` (in one second), `calls`,
        `retries`, `throttled`, `rollout_s` and, where they are faked, `flaps`. `arguments` are added to the
        drainer's command.
        """
        if min(max_surge, max_unavailable) < 0 or not max_surge + max_unavailable:
            raise SetupError("No node could be replaced. Set max_surge or max_unavailable above 0.")
        self._world.report.versions[_DRAINER], command = _command_of(self._world, Drainer(drainer))
        command += arguments
        limits = (limits or Limits()).times(min(max_surge + max_unavailable, len(self._old)))
        self._storage.cloud.use(self._api)
        if self._api.flaps:
            self._world.report.faked.append("return of a volume to volumesAttached")
        self._world.history.record(
            entries.ROLLOUT, old_nodes=list(map(str, self._old)), pods=self._pods, budget=_BUDGET
        )
        obstacle = self._replace_nodes(command, max_surge, max_unavailable)
        if not obstacle:
            self._wait_all_available()
        for kind in (kinds.POD, kinds.NODE):
            self._world.history.catch_up(kind, self._world.timeout_s)
        course = RolloutHistory(self._world.history.so_far())
        self._breaches = breaches(course, limits)
        if obstacle:
            said = self._breaches.get(Checker.FINISHES, "Expected the drainer to succeed, but it did not.")
            self._breaches[Checker.FINISHES] = f"{said}\n{obstacle}"
        self._measure(course, limits)

    def expect_safe(self) -> None:
        """Expect the rollout to have passed every safety check in `Checker`."""
        self.expect_held(*Checker)

    def expect_held(self, *checkers: Checker) -> None:
        with self._world.expectation(f"these checkers to hold: {', '.join(checkers)}"):
            if found := [text for checker, text in self._judged().items() if checker in checkers]:
                raise ExpectationFailed("\n".join(found), found)

    def expect_tripped(self, *checkers: Checker) -> None:
        """Expect these safety checks to fail, for a drainer that is known to be unsafe."""
        for checker in checkers:
            self._world.expect(checker in self._judged(), f"the drainer to trip checker {checker}", "it held")

    def _judged(self) -> dict[Checker, str]:
        if self._breaches is None:
            raise SetupError("The rollout has not run, so there is nothing to judge. Call its run() first.")
        return self._breaches

    def _fill(self, sets: Sequence[StatefulSet], count: int) -> list[Node]:
        """Add and fill nodes one at a time, cordoning the others, so that each StatefulSet spreads evenly."""
        for pods in self._pods.values():
            for pod in pods:
                self._storage.bound_claim(name=f"data-{pod}")
        nodes: list[Node] = []
        for number in range(1, count + 1):
            nodes += self._world.nodes(1)
            # Only a restarted scheduler is sure to have seen every cordon.
            self._world.scheduler.restart()
            for each in sets:
                each.scale(number * _PER_SET_AND_NODE)
            for each in sets:
                each.wait_ready()
            nodes[-1].cordon()
        for node in nodes:
            node.taint("conformance.test/old", "PreferNoSchedule")
            node.uncordon()
        return nodes

    def _replace_nodes(self, command: Sequence[str], surge: int, unavailable: int) -> str | None:
        """Add nodes and drain old ones as the limits allow. Return what went wrong, or None."""
        size, waiting, new = len(self._old), list(self._old), 0
        running: list[_Drain] = []
        patience_s = self._world.timeout_s * DRAIN_WAITS
        try:
            while True:
                if joining := min(size, size + surge - len(waiting) - len(running)) - new:
                    new += len(self._world.nodes(joining))
                while waiting and len(waiting) + new > size - unavailable:
                    running.append(_Drain(self._world, waiting.pop(0), command))
                if not running:
                    return None
                if not self._wait(lambda: any(drain.has_progressed() for drain in running), patience_s):
                    return running[0].problem(f"neither ended nor moved a pod for {patience_s:g} s")
                for drain in list(running):
                    drain.fewest_pods = min(drain.fewest_pods, drain.pods_left())
                    if (status := drain.program.status) is not None:
                        if obstacle := drain.finish(status):
                            return obstacle
                        running.remove(drain)
        finally:
            for drain in running:
                drain.program.stop()

    def _wait(self, holds: Callable[[], bool], patience_s: float) -> bool:
        """Wait for `holds`. The time limit counts from when the storage API has answered all calls."""
        recorder, remaining_s = self._world.history, patience_s
        while remaining_s > 0:
            if recorder.wait(holds, remaining_s):
                return True
            recorder.raise_if_aborted()
            remaining_s = self._storage.cloud.busy_until + patience_s - time.monotonic()
        return False

    def _wait_all_available(self) -> None:
        """Wait until all pods are available. Give up silently if their count stops rising for a timeout."""
        recorder, wanted = self._world.history, sum(map(len, self._pods.values()))

        def available() -> int:
            return sum(map(objects.is_available, recorder.all(kinds.POD)))

        def has_risen() -> bool:
            return available() > most

        most = available()
        while most < wanted and self._wait(has_risen, self._world.timeout_s):
            most = max(most + 1, available())

    def _measure(self, course: RolloutHistory, limits: Limits) -> None:
        figures = {
            "rollout_s": round(course.seconds, 1),
            "peak_unavailable": course.unavailable.peak,
            "peak_detaches": course.detaching.peak,
            "peak_calls": course.peak_calls_per_s,
            "calls": len(course.called_at),
            "retries": course.retries,
            "throttled": course.errors[entries.THROTTLED],
            **({"flaps": self._storage.cloud.flaps} if self._api.flaps else {}),
        }
        for name, figure in figures.items():
            self._world.measure(name, figure)
        moments = [course.seconds * step / _CHART_POINTS for step in range(_CHART_POINTS + 1)]
        gauges = {"unavailable pods": course.unavailable, "detaches in flight": course.detaching}
        self._world.report.chart = Chart(
            seconds=[round(moment, 2) for moment in moments],
            series={
                name: [gauge.highest(*span) for span in pairwise([0, *moments])]
                for name, gauge in gauges.items()
            },
            limits=dict(zip(gauges, (limits.unavailable, limits.detaches), strict=True)),
        )
