"""Runs cases side by side, each on a control plane of its own, so that no world wakes another's pods."""

import queue
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module

from conformance.base.errors import CannotRun, SetupError
from conformance.explore import symptoms
from conformance.explore.symptoms import Symptom
from conformance.history import format as entries
from conformance.history.format import read_history
from conformance.history.invariants.base import Invariant
from conformance.history.invariants.components import NoComponentCrashed
from conformance.history.narrative import timeline
from conformance.providers.cluster import ClusterFacts, Pool
from conformance.providers.plane import StartFailed
from conformance.providers.provider import Provider
from conformance.providers.spec import ClusterSpec
from conformance.steps.model import Steps
from conformance.steps.runner import StepRunner
from conformance.world.session import WorldSession


@dataclass(frozen=True)
class Trial:
    steps: Steps
    symptoms: list[Symptom]
    undecided: str | None
    """Why the case could not be judged."""
    cluster: ClusterFacts | None = None
    evidence: dict[str, str] = field(default_factory=dict)
    """By file name. A fast trial keeps none."""

    def find(self, wanted: Symptom) -> Symptom | None:
        return next(filter(wanted.resembles, self.symptoms), None)


class Trials:
    def __init__(
        self, provider: Provider, spec: ClusterSpec, width: int, invariants: Sequence[type[Invariant]] = ()
    ) -> None:
        # The client would import it in many threads at once, and its circular imports then deadlock.
        import_module("kubernetes.client.api_client")
        self.width, self._invariants = width, invariants
        self._spec = provider.admit(spec)
        self._pools = [provider.pool(f"world{number}") for number in range(width)]
        # The last one used comes first, so that a cluster is started only when all others are busy.
        self._idle: queue.LifoQueue[Pool] = queue.LifoQueue()
        for each in self._pools:
            self._idle.put(each)
        self._threads = ThreadPoolExecutor(width, "world")
        self._pending: set[Future[Trial]] = set()
        self._closing = threading.Event()

    @property
    def has_room(self) -> bool:
        return len(self._pending) < self.width

    def submit(self, steps: Steps, *, fast: bool) -> Future[Trial]:
        """The future raises only if a cluster cannot be started."""
        future = self._threads.submit(self._run, steps, fast)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        for pool in self._pools:
            pool.discard()

    def _run(self, steps: Steps, fast: bool) -> Trial:
        pool = self._idle.get()
        try:
            session = WorldSession(pool.lease(self._spec), "explore", invariants=self._invariants)
            try:
                return self._run_steps(session, steps, fast)
            finally:
                session.close()
                pool.release(session.created)
        except StartFailed:
            raise
        except SetupError as error:
            return Trial(steps, [], str(error))
        finally:
            self._idle.put(pool)

    def _run_steps(self, session: WorldSession, steps: Steps, fast: bool) -> Trial:
        session.open()
        runner = StepRunner(session.world, fast=fast)
        found: list[Symptom] = []
        raised: Exception | None = None
        try:
            for step in steps:
                if self._closing.is_set():
                    return Trial(steps, [], "The search was stopped.")
                runner.step(step)
            found = [symptoms.of_stranded(each, runner.results) for each in runner.stranded()]
        except (SetupError, CannotRun) as error:
            raised = error
        verdict = session.conclude(raised)
        if isinstance(verdict, AssertionError):
            found = _broken(session, runner)
        elif verdict:
            return Trial(steps, [], str(verdict), session.facts)
        evidence = {}
        if found and not fast:
            story = "".join(f"{line}\n" for line in timeline(read_history(session.history)))
            evidence = {"timeline.txt": story, "history.jsonl": session.history.read_text(), **session.logs()}
        return Trial(steps, found, None, session.facts, evidence)


def _broken(session: WorldSession, runner: StepRunner) -> list[Symptom]:
    found = [
        symptoms.of_invariant(each.invariant, each.text, runner.results)
        for each in session.violations()
        if each.is_failure and each.invariant != NoComponentCrashed.name
    ]
    for entry in read_history(session.history):
        if entry["type"] == entries.COMPONENT and entry["state"] == entries.CRASHED:
            name = entry["name"]
            found.append(symptoms.of_crash(name, f"{name} {entry['detail']}", session.logs()[f"{name}.log"]))
    return found
