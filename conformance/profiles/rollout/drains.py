"""Replaces old nodes with new ones, and runs a drainer once for each old node."""

import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path

from conformance.api import kinds, objects
from conformance.base.children import describe_exit
from conformance.base.errors import SetupError
from conformance.base.logs import last_lines
from conformance.base.timeouts import DRAIN_WAITS
from conformance.binaries.commands import NODE
from conformance.history import format as entries
from conformance.world import Node, RunningProgram, World

_DRAINER = "drainer"
_NOT_RUN = (126, 127)


class Drainer(StrEnum):
    UNDER_TEST = "under-test"
    """The drainer of --drain-command, or else the reference drainer."""
    REFERENCE = "reference"
    KUBECTL = "kubectl"
    FIRST_ABSENCE = "first-absence"
    """Evicts one pod at a time, but treats a volume's first absence from its node as the detach."""


def command_of(world: World, drainer: Drainer) -> list[str]:
    """Return the drainer's command line, and name the drainer in the report."""
    own = world.tools.drain_command
    if drainer == Drainer.UNDER_TEST and own:
        world.report.versions[_DRAINER] = Path(own[0]).name
        return list(own)
    if drainer == Drainer.KUBECTL:
        assert world.tools.kubectl
        kubectl, version = world.tools.kubectl()
        world.report.versions[_DRAINER] = f"kubectl {version}"
        return [str(kubectl), "drain", NODE, "--ignore-daemonsets"]
    reference = [sys.executable, "-P", "-m", "conformance", "drain", NODE]
    if drainer == Drainer.FIRST_ABSENCE:
        world.report.versions[_DRAINER] = drainer.value
        return [*reference, "--first-absence"]
    world.report.versions[_DRAINER] = Drainer.REFERENCE.value
    return reference


class Drains:
    """Removes a node as soon as its drainer has succeeded, as a machine controller does."""

    def __init__(
        self, world: World, old: Sequence[Node], command: Sequence[str], surge: int, unavailable: int
    ) -> None:
        self._world, self._command = world, command
        self._size, self._surge, self._unavailable = len(old), surge, unavailable
        self._waiting, self._new = list(old), 0
        self._running: dict[Node, RunningProgram] = {}
        self._fewest_pods: dict[Node, int] = {}

    def run(self, wait: Callable[[Callable[[], bool], float], bool]) -> str | None:
        """Replace every node. Return None on success, or else a description of what went wrong."""
        patience_s = self._world.timeout_s * DRAIN_WAITS
        try:
            while self._start_allowed_drains():
                if not wait(self._has_progressed, patience_s):
                    node = next(iter(self._running))
                    return self._problem(node, f"neither ended nor moved a pod for {patience_s:g} s")
                self._fewest_pods = {
                    node: min(self._fewest_pods[node], self._pods_on(node)) for node in self._running
                }
                for node, drainer in list(self._running.items()):
                    if drainer.status is not None and (obstacle := self._finish(node, drainer.status)):
                        return obstacle
            return None
        finally:
            for drainer in self._running.values():
                drainer.stop()

    def _start_allowed_drains(self) -> bool:
        """Add nodes and start drains as the limits allow. Return whether any drain is running."""
        old = len(self._waiting) + len(self._running)
        if joining := min(self._size, self._size + self._surge - old) - self._new:
            self._new += len(self._world.nodes(joining))
        while self._waiting and len(self._waiting) + self._new > self._size - self._unavailable:
            self._drain(self._waiting.pop(0))
        return bool(self._running)

    def _drain(self, node: Node) -> None:
        def on_exit(status: int) -> None:
            if status:
                self._world.history.action(_DRAINER, f"{describe_exit(status)} for {node}")
            else:
                self._world.history.record(entries.DRAINED, node=node.name)

        argv = [word.replace(NODE, node.name) for word in self._command]
        self._fewest_pods[node] = self._pods_on(node)
        with self._world.step(f"drain {node}"):
            self._running[node] = self._world.start_program(f"{_DRAINER}-{node}", argv, on_exit)

    def _finish(self, node: Node, status: int) -> str | None:
        if status in _NOT_RUN:
            raise SetupError(self._problem(node, f"could not be run: it {describe_exit(status)}"))
        if status:
            return self._problem(node, describe_exit(status))
        self._world.history.catch_up(kinds.POD, self._world.timeout_s)
        if left := self._pods_on(node):
            return self._problem(node, f"exited with status 0, but left {left} of its pods there")
        if (current := self._world.client.get(kinds.NODE, node.name)) and objects.is_open(current):
            return self._problem(node, "exited with status 0, but did not cordon the node")
        self._running.pop(node).stop()
        # A machine unmounts as it shuts down. Otherwise each of its volumes would wait six minutes.
        with self._world.given():
            self._world.wait_until(
                f"{node} to unmount its volumes", lambda: not self._in_use(node), lambda: "it had not"
            )
        node.delete()
        return None

    def _has_progressed(self) -> bool:
        return any(
            drainer.status is not None or self._pods_on(node) < self._fewest_pods[node]
            for node, drainer in self._running.items()
        )

    def _pods_on(self, node: Node) -> int:
        return sum(objects.bound_node(pod) == node.name for pod in self._world.history.all(kinds.POD))

    def _in_use(self, node: Node) -> set[str]:
        return objects.volumes_in_use(self._world.history.latest(kinds.NODE, node.name) or {})

    def _problem(self, node: Node, what: str) -> str:
        return f"The drainer of {node} {what}. Its output ends:\n{last_lines(self._running[node].output)}"
