"""The part of a world that knows no particular object: steps, waits, expectations and raw access."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, overload

from conformance.api.kinds import Kind, Object
from conformance.base.children import RunningProgram
from conformance.base.errors import SetupError, failure
from conformance.base.usage import Usage
from conformance.providers.credentials import LOOPBACK
from conformance.world import stalls
from conformance.world.claim import Claim, Volume
from conformance.world.context import Context, truth_of
from conformance.world.device import DeviceClaim
from conformance.world.handle import Handle, Namespace, plain_handle_class
from conformance.world.node import CsiNode, Node
from conformance.world.pod import Pod
from conformance.world.storage import Capacity
from conformance.world.workload import Budget, DaemonSet, Deployment, Job, ReplicaSet, StatefulSet

H = TypeVar("H", bound=Handle)

_HANDLE_CLASSES: tuple[type[Handle], ...] = (
    *(Budget, Capacity, Claim, CsiNode, DaemonSet, Deployment, DeviceClaim),
    *(Job, Namespace, Node, Pod, ReplicaSet, StatefulSet, Volume),
)


class WorldCore:
    def __init__(self, context: Context) -> None:
        self._context, self._scope = context, context.scope
        self.namespace = context.scope.namespace
        self.topology_key = context.nodes.topology_key
        """The label that identifies a node, for use in a driver's topology."""
        self.timeouts = context.scope.timeouts
        self.tools = context.scope.cluster.spec.tools
        self.client = context.client
        self.history = context.recorder
        self.report = context.report
        self.measurements = context.report.measurements
        self.name, self.require = context.scope.name, context.scope.require
        self.step, self.expectation = context.step, context.expectation
        self.given, self.unless_disturbed = context.given, context.unless_disturbed

    @property
    def timeout_s(self) -> float:
        """The time limit of a wait that begins now."""
        return self._scope.timeout_s

    @overload
    def handle(self, of: type[H], name: str) -> H: ...

    @overload
    def handle(self, of: Object | Kind, name: str = "") -> Any: ...

    def handle(self, of: type[Handle] | Object | Kind, name: str = "") -> Handle:
        """Return a handle for what `create` returned, or for a name, as in `handle(Pod, "web-0")`."""
        if isinstance(of, dict):
            name = self.history.key(of)
            of = self._scope.client.discover(of["apiVersion"], of["kind"])
        if isinstance(of, Kind):
            of = next((each for each in _HANDLE_CLASSES if each.kind == of), None) or plain_handle_class(of)
        if not name:
            raise SetupError(f'A handle needs a name, as in world.handle({of.__name__}, "web-0").')
        self.history.include(of.kind)
        item = self.history.latest(of.kind, self._scope.key(name))
        return of.existing(self._context, item) if item else of(self._context, name)

    def addfinalizer(self, finalizer: Callable[[], object]) -> None:
        """Call `finalizer` when the scenario has ended, before the invariants run."""
        self._scope.cleanup.callback(finalizer)

    @contextmanager
    def patience(self, extra_s: float) -> Iterator[None]:
        """Give the waits in this block `extra_s` more seconds, for what Kubernetes does on a slow timer."""
        self._scope.extra_s += extra_s
        try:
            yield
        finally:
            self._scope.extra_s -= extra_s

    def expect(self, holds: bool, expected: str, seen: str, details: str = "") -> None:
        with self.unless_disturbed(), self.expectation(expected):
            if not truth_of(holds, expected):
                raise failure(expected, seen, details)

    def wait_until(
        self,
        expected: str,
        holds: Callable[[], bool],
        seen: Callable[[], str],
        details: Callable[[], str] = str,
    ) -> None:
        """Wait for something about several objects. A failure reads "Expected ..., but ..."."""
        self._context.wait(expected, lambda: truth_of(holds(), expected), seen, details)

    def wait_at_rest(self, quiet_s: float | None = None, timeout_s: float | None = None) -> None:
        """Wait until nothing has been written for `quiet_s`, and the scheduler has nothing queued."""
        with self.expectation("the cluster to fall quiet"):
            stalls.wait_quiet(self._context, quiet_s, timeout_s)

    def race(self, rounds: int, one_round: Callable[[], object]) -> None:
        """Repeat a round that calls `wait_woken`. A stall in every round gets another message than a race."""
        stalls.race(rounds, lambda: truth_of(one_round(), "a round"))

    def measure(self, name: str, value: float | Mapping[str, float]) -> None:
        """Put a figure in the report, or a map from names to figures."""
        parts = value if isinstance(value, Mapping) else {name: value}
        for part, figure in parts.items():
            if not (isinstance(part, str) and isinstance(figure, int | float) and math.isfinite(figure)):
                raise SetupError(f"Measurement {name} is {value!r}. Give a finite number.")
        self.measurements[name] = dict(value) if isinstance(value, Mapping) else value

    def usage(self) -> dict[str, Usage]:
        """Return the CPU time and peak memory of each running program of the cluster."""
        return self._scope.cluster.inspect().usage()

    def kubeconfig(self) -> Path:
        """Return an administrator's kubeconfig, for a program under test."""
        if not self._scope.cluster.spec.is_exclusive:
            raise SetupError("To run a program on its cluster, declare needs=[Ability.OWN_CLUSTER].")
        return self._scope.cluster.inspect().admin_kubeconfig()

    def start_program(
        self,
        name: str,
        argv: Sequence[str],
        on_exit: Callable[[int], None],
        env: Mapping[str, str] | None = None,
    ) -> RunningProgram:
        """Run a program against this cluster only. It ends with the world, and its log is in the bundle."""
        log = self.history.path.with_name(f"{name}.log")
        unproxied = ",".join(filter(None, (LOOPBACK, os.environ.get("NO_PROXY"), os.environ.get("no_proxy"))))
        # Inside a pod, these would lead a client to the cluster that the pod is in.
        own = {key: value for key, value in os.environ.items() if not key.startswith("KUBERNETES_")}
        own |= {"KUBECONFIG": str(self.kubeconfig()), "KUBECACHEDIR": str(log.parent / "kubectl-cache")}
        own |= {"NO_PROXY": unproxied, "no_proxy": unproxied, **(env or {})}
        program = RunningProgram(argv, log, own, on_exit)
        self.addfinalizer(program.stop)
        return program
