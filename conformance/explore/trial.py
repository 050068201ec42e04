"""Runs cases in parallel, each on its own control plane, so that no case's events requeue another's pods.

A run with short waits takes two shortcuts. Its test pods are not stored: each API server defaults and
validates them in a dry run, and a relay writes them into the scheduler's watch. And it takes a pod for
stranded if a copy of it (a twin) has somewhere to go. A twin cannot show a pod that a stale cache has
stranded, which is left to the `stale` oracle. A run with the usual waits takes neither shortcut: it stores
its test pods, and restarts the scheduler to see whether a pod was stranded.
"""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import filterfalse

from conformance.api import kinds, objects
from conformance.base.components import API_SERVER, SCHEDULER
from conformance.base.errors import CannotRun, SetupError
from conformance.explore import symptoms
from conformance.explore.new_fields import served_fields, unvaried
from conformance.explore.options import DIFFERS, STALE, STRANDED, UNSETTLED
from conformance.explore.symptoms import Symptom
from conformance.history import format as entries
from conformance.history.format import read_history
from conformance.history.invariants.base import Invariant
from conformance.history.invariants.builtin import NoComponentCrashed
from conformance.history.narrative import timeline
from conformance.providers.abilities import Ability
from conformance.providers.cluster import ClusterFacts, Pool
from conformance.providers.plane import StartFailed
from conformance.runner.side import Side
from conformance.steps.asking import STORAGE, Answers, Bank, differences
from conformance.steps.model import Steps
from conformance.steps.runner import StepRunner
from conformance.steps.traits import GANG, kind_of
from conformance.world import Answer
from conformance.world.session import WorldSession


@dataclass(frozen=True)
class SearchCase:
    steps: Steps
    oracles: tuple[str, ...]
    gates: tuple[tuple[str, bool], ...] = ()
    """Feature gates for this case. A release that lacks one of them ignores it."""

    @property
    def asks(self) -> bool:
        return self.oracles != (STRANDED,)

    @property
    def needs(self) -> list[Ability]:
        """The abilities that its steps need, besides those that every `StepRunner` does."""
        attaches = any(step.traits.get("attaches") for step in self.steps)
        has_gangs = any(kind_of(step.name) == GANG for step in self.steps)
        wanted = {Ability.SCRIPT_ATTACHER: attaches, Ability.SERVE_ALL_APIS: has_gangs}
        return [ability for ability in wanted if wanted[ability]]

    @property
    def starts_scheduler(self) -> bool:
        """Whether the scheduler runs from the first step on, so that it hears of each change."""
        return bool({STALE, DIFFERS} & set(self.oracles))


@dataclass(frozen=True)
class Trial:
    case: SearchCase
    symptoms: list[Symptom]
    undecided: str | None
    """Why the case could not be judged."""
    cluster: ClusterFacts | None = None
    evidence: dict[str, str] = field(default_factory=dict)
    """The text of each log and history, by file name. It is empty for a run with short waits."""
    questions: int = 0
    """How many test pods were put to both releases, or to both the running and a restarted scheduler."""
    answers: Answers = field(default_factory=dict)
    other: "Trial | None" = None
    """The result of the same case on the release or configuration that --against options name."""

    def find(self, wanted: Symptom) -> Symptom | None:
        return next(filter(wanted.resembles, self.symptoms), None)


class Trials:
    def __init__(self, sides: Sequence[Side], width: int, invariants: Sequence[type[Invariant]] = ()) -> None:
        """`sides` has the control plane under test, then any to compare with. `width` cases run at once."""
        # The Kubernetes client would import this in many threads at once, and its circular imports deadlock.
        import_module("kubernetes.client.api_client")
        self.width, self._invariants, self._sides = width, invariants, sides
        # The most recently used cluster is reused first, so a new one starts only when all others are busy.
        self._idle: queue.LifoQueue[list[Pool]] = queue.LifoQueue()
        for number in range(width):
            self._idle.put([each.provider.pool(f"world{number}") for each in sides])
        self._banks: dict[str, Bank] = {each.name: {} for each in sides}
        self._threads = ThreadPoolExecutor(width, "world")
        self._pending: set[Future[Trial]] = set()
        self._closing = threading.Event()
        self.on_trial_end: Callable[[object], None] = lambda _: None

    @property
    def has_room(self) -> bool:
        return len(self._pending) < self.width

    def submit(self, case: SearchCase, *, fast: bool) -> Future[Trial]:
        """Run the case when a control plane is free. The future raises only if a cluster cannot start."""
        future = self._threads.submit(self._run, case, fast)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        future.add_done_callback(self.on_trial_end)
        return future

    def new_fields(self) -> list[str]:
        """Return the fields that no step varies, and that only the newer side has. No case may be running."""
        if len({each.programs[API_SERVER].path for each in self._sides}) == 1:
            return []
        served = []
        for side, pool in zip(self._sides, self._idle.queue[-1], strict=True):
            spec = replace(side.spec, needs={Ability.ASK_SCHEDULER}.difference(side.provider.lacks))
            served.append((side.version.rank, served_fields(pool.lease(side.provider.admit(spec)).client)))
        (_, new), (_, old) = sorted(served, key=lambda each: each[0], reverse=True)
        return unvaried(new, old)

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        for pools in self._idle.queue:
            for pool in pools:
                pool.discard()

    def _run(self, case: SearchCase, fast: bool) -> Trial:
        pools = self._idle.get()
        try:
            if DIFFERS not in case.oracles:
                return self._run_on(self._sides[0], pools[0], case, fast)
            with ThreadPoolExecutor(1, "other side") as other_side:
                there = other_side.submit(self._run_on, self._sides[1], pools[1], case, fast)
                here = self._run_on(self._sides[0], pools[0], case, fast)
            is_whole = here.undecided is None and not here.symptoms
            return self._compared(here, there.result()) if is_whole else here
        finally:
            self._idle.put(pools)

    def _compared(self, here: Trial, there: Trial) -> Trial:
        names = self._sides[0].name, self._sides[1].name
        if trouble := there.undecided or next((each.summary for each in there.symptoms), None):
            return replace(here, undecided=f"On {names[1]}: {trouble}", questions=0)
        found = list(differences(here.answers, there.answers))
        # If a claim or a volume differs, the scheduler's answers may differ too, so those are not reported.
        found = [each for each in found if each.part == STORAGE] or found
        own = [symptoms.of_difference(DIFFERS, each, here.case.steps, names) for each in found]
        evidence = here.evidence | {f"against-{name}": text for name, text in there.evidence.items()}
        return replace(here, symptoms=own, evidence=evidence, other=there)

    def _run_on(self, side: Side, pool: Pool, case: SearchCase, fast: bool) -> Trial:
        needs = {Ability.ASK_SCHEDULER}.difference(side.provider.lacks).union(case.needs)
        gates = {gate: on for gate, on in case.gates if side.provider.has_gate(gate)}
        spec = replace(side.spec, needs=needs, case_gates=gates, declares_all_needs=True)
        # A run with the usual waits stores its test pods, so no finding rests on the relay.
        spec = replace(
            spec, relays_questions=fast and case.starts_scheduler, is_compared=DIFFERS in case.oracles
        )
        bank = self._banks[side.name] if spec.relays_questions else None
        try:
            spec = side.provider.admit(spec)
            session = WorldSession(pool.lease(spec), "explore", invariants=self._invariants)
            try:
                return self._run_steps(session, case, fast, bank)
            finally:
                if bank is not None:
                    _leave_nothing_pending(session)
                session.close()
                pool.release(session.created)
        except (SetupError, CannotRun) as error:
            if isinstance(error, StartFailed) and not case.gates:
                raise
            return Trial(case, [], str(error))

    def _run_steps(self, session: WorldSession, case: SearchCase, fast: bool, bank: Bank | None) -> Trial:
        session.open()
        can_be_asked = session.cluster.spec.takes_questions
        asks = case.asks and can_be_asked
        twins = fast and can_be_asked and not asks
        runner = StepRunner(session.world, fast=fast, asks=asks, twins=twins, bank=bank)
        trial = Trial(case, [], None)
        raised: Exception | None = None
        try:
            if case.starts_scheduler and not session.world.scheduler.is_running:
                session.world.scheduler.start()
            for step in case.steps:
                if self._closing.is_set():
                    return Trial(case, [], "The search was stopped.")
                runner.step(step)
            trial = _judged(runner, case)
        except (SetupError, CannotRun) as error:
            raised = error
        verdict = session.conclude(raised)
        if isinstance(verdict, AssertionError):
            trial = Trial(case, _violations_and_crashes(session, runner), None)
        elif verdict:
            return Trial(case, [], str(verdict), session.facts)
        evidence = {}
        if not fast:
            session.note_withheld()
            history = session.stored_history()
            story = "".join(f"{line}\n" for line in timeline(read_history(history)))
            evidence = {"timeline.txt": story, "history.jsonl": history.read_text(), **session.logs()}
        return replace(trial, cluster=session.facts, evidence=evidence)


def _leave_nothing_pending(session: WorldSession) -> None:
    """Make sure that no pod of this case holds room in a scheduler that goes on to the next case."""
    for pod in filterfalse(objects.bound_node, session.scope.recorder.all(kinds.POD)):
        if objects.unscheduled_reason(pod) and not objects.claim_names(pod):
            session.cluster.client.delete(kinds.POD.path_of(pod))
        else:
            session.cluster.stop(SCHEDULER)


def _judged(runner: StepRunner, case: SearchCase) -> Trial:
    found: list[Symptom] = []
    answers: dict[str, Answer] = {}
    questions = sum(step.is_question for step in case.steps) if case.starts_scheduler else 0
    if STRANDED in case.oracles:
        found += (symptoms.of_stranded(each, runner.results) for each in runner.stranded())
    if STALE in case.oracles:
        names = "the running scheduler", "a new one"
        found += (symptoms.of_difference(STALE, each, case.steps, names) for each in runner.stale())
    if UNSETTLED in case.oracles:
        found += (symptoms.of_unsettled(each, case.steps) for each in runner.unsettled())
    if DIFFERS in case.oracles:
        answers = {name: {STORAGE: state} for name, state in runner.storage().items()}
        if questions:
            runner.answers()
    return Trial(case, found, None, questions=questions, answers={**answers, **runner.last_answers})


def _violations_and_crashes(session: WorldSession, runner: StepRunner) -> list[Symptom]:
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
