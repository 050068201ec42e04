"""Replacing old nodes by new ones, with a drainer that is run once for each old node."""

import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path

from conformance.api import kinds, objects
from conformance.base.children import describe_exit
from conformance.base.errors import SetupError
from conformance.base.logs import last_lines
from conformance.binaries.drain_command import NODE
from conformance.history import format as entries
from conformance.world.guests import Guest
from conformance.world.node import Node
from conformance.world.stage import Stage
from conformance.world.world import World

_DRAINER = "drainer"
_NOT_RUN = (126, 127)
# Of a wait's time limit: a minute by default.
_PATIENCE = 3


class Drainer(StrEnum):
    UNDER_TEST = "under-test"
    """That of --drain-command, or else the reference."""
    REFERENCE = "reference"
    KUBECTL = "kubectl"
    FIRST_ABSENCE = "first-absence"
    """It evicts one pod at a time, but takes a volume's first absence from its node for the detach."""


def command_of(stage: Stage, drainer: Drainer) -> list[str]:
    """The report is told which it is."""
    own = stage.guests.drain_command
    if drainer == Drainer.UNDER_TEST and own:
        stage.others[_DRAINER] = Path(own[0]).name
        return list(own)
    if drainer == Drainer.KUBECTL:
        assert stage.guests.kubectl
        kubectl, version = stage.guests.kubectl()
        stage.others[_DRAINER] = f"kubectl {version}"
        return [str(kubectl), "drain", NODE, "--ignore-daemonsets"]
    is_credulous = drainer == Drainer.FIRST_ABSENCE
    stage.others[_DRAINER] = (drainer if is_credulous else Drainer.REFERENCE).value
    return [sys.executable, "-P", "-m", "conformance", "drain", NODE, *["--first-absence"] * is_credulous]


class Drains:
    """As a machine controller does it: a node is removed as soon as its drainer has succeeded."""

    def __init__(
        self, world: World, old: Sequence[Node], command: Sequence[str], surge: int, unavailable: int
    ) -> None:
        self._world, self._stage, self._command = world, world._stage, command
        self._size, self._surge, self._unavailable = len(old), surge, unavailable
        self._waiting, self._new = list(old), 0
        self._running: dict[Node, Guest] = {}
        self._fewest: dict[Node, int] = {}

    def run(self, wait: Callable[[Callable[[], bool], float], bool]) -> str | None:
        """None once every node is replaced, or else what stood in the way."""
        patience_s = self._stage.timeout_s * _PATIENCE
        try:
            while self._begin_what_fits():
                if not wait(self._has_progressed, patience_s):
                    node = next(iter(self._running))
                    return self._told(node, f"neither ended nor moved a pod for {patience_s:g} s")
                self._fewest = {node: min(self._fewest[node], self._pods_on(node)) for node in self._running}
                for node, drainer in list(self._running.items()):
                    if drainer.status is not None and (obstacle := self._finish(node, drainer.status)):
                        return obstacle
            return None
        finally:
            for drainer in self._running.values():
                drainer.stop()

    def _begin_what_fits(self) -> bool:
        """False when all is done."""
        old = len(self._waiting) + len(self._running)
        if joining := min(self._size, self._size + self._surge - old) - self._new:
            self._new += len(self._world.nodes(joining))
        while self._waiting and len(self._waiting) + self._new > self._size - self._unavailable:
            self._drain(self._waiting.pop(0))
        return bool(self._running)

    def _drain(self, node: Node) -> None:
        def on_exit(status: int) -> None:
            if status:
                self._stage.recorder.action(_DRAINER, f"{describe_exit(status)} for {node}")
            else:
                self._stage.recorder.record(entries.DRAINED, node=node.name)

        argv = [word.replace(NODE, node.name) for word in self._command]
        self._fewest[node] = self._pods_on(node)
        with self._stage.action(f"drain {node}"):
            self._running[node] = self._stage.run_guest(f"{_DRAINER}-{node}", argv, on_exit)

    def _finish(self, node: Node, status: int) -> str | None:
        if status in _NOT_RUN:
            raise SetupError(self._told(node, f"could not be run: it {describe_exit(status)}"))
        if status:
            return self._told(node, describe_exit(status))
        self._stage.recorder.catch_up(kinds.POD, self._stage.timeout_s)
        if left := self._pods_on(node):
            return self._told(node, f"exited with status 0, but left {left} of its pods there")
        if (current := self._stage.client.get(kinds.NODE.path(name=node.name))) and objects.is_open(current):
            return self._told(node, "exited with status 0, but did not cordon the node")
        self._running.pop(node).stop()
        # A machine unmounts as it shuts down. Otherwise each of its volumes would wait six minutes.
        with self._stage.given():
            self._stage.wait(
                f"{node} to unmount its volumes", lambda: not self._in_use(node), lambda: "it had not"
            )
        node.delete()
        return None

    def _has_progressed(self) -> bool:
        return any(
            drainer.status is not None or self._pods_on(node) < self._fewest[node]
            for node, drainer in self._running.items()
        )

    def _pods_on(self, node: Node) -> int:
        return sum(objects.bound_node(pod) == node.name for pod in self._stage.recorder.all(kinds.POD))

    def _in_use(self, node: Node) -> set[str]:
        return objects.volumes_in_use(self._stage.recorder.latest(kinds.NODE, node.name) or {})

    def _told(self, node: Node, what: str) -> str:
        return f"The drainer of {node} {what}. Its output ends:\n{last_lines(self._running[node].output)}"
