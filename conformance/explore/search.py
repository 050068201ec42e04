"""Tries cases in haste, and has each new symptom shrunk and then confirmed with care."""

import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from conformance.base.errors import SetupError
from conformance.explore.shrink import shrink
from conformance.explore.symptoms import Symptom
from conformance.explore.trial import Trial, Trials
from conformance.providers.cluster import ClusterFacts
from conformance.world.play.steps import Steps

CONFIRMATIONS = 5

_MOST_ATTEMPTS = 3
_WORLDS_PER_INQUIRY = 2
_HOPELESS_AFTER = 20


@dataclass
class Finding:
    symptom: Symptom
    trial: Trial
    """The last of the replays that confirmed it."""
    after_s: float
    duplicates: int = 0


@dataclass
class Tally:
    cases: int = 0
    undecided: Counter[str] = field(default_factory=Counter)
    """Cases that could not be judged, by why."""
    unconfirmed: int = 0
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0
    cluster: ClusterFacts | None = None


class Search:
    """Its state changes only in the thread that calls `run`."""

    def __init__(self, trials: Trials, tally: Tally, on_change: Callable[[], None]) -> None:
        self._trials = trials
        self._tally = tally
        self._on_change = on_change
        self._began = time.monotonic()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._searching = 0
        self._leads: list[tuple[Symptom, Steps]] = []
        self._open: list[Symptom] = []
        self._attempts: Counter[str] = Counter()
        self._explained: dict[str, Finding] = {}
        """By the id that a symptom had before it was shrunk."""
        self._most_open = max(trials.width // _WORLDS_PER_INQUIRY, 1)
        self._inquiries = ThreadPoolExecutor(self._most_open, "inquiry")

    def run(self, cases: Iterator[Steps], seconds: float) -> None:
        """No case starts after that time, but what has been seen by then is followed up."""
        try:
            while True:
                self._follow_leads()
                is_early = time.monotonic() - self._began < seconds or not self._tally.cases + self._searching
                while is_early and not self._leads and self._trials.has_room:
                    self._searching += 1
                    self._then(self._trials.submit(next(cases), hasty=True), self._on_trial)
                if not (self._searching or self._open):
                    return
                self._events.get()()
                self._tally.seconds = time.monotonic() - self._began
                self._on_change()
        finally:
            self._inquiries.shutdown(wait=False, cancel_futures=True)

    def _then(self, future: Future[Trial], handle: Callable[[Trial], None]) -> None:
        future.add_done_callback(lambda done: self._events.put(lambda: handle(done.result())))

    def _on_trial(self, trial: Trial) -> None:
        tally = self._tally
        self._searching -= 1
        tally.cluster = tally.cluster or trial.cluster
        if trial.undecided is None:
            tally.cases += 1
        else:
            tally.undecided[trial.undecided.partition("\n")[0]] += 1
            if not tally.cases and tally.undecided.total() >= _HOPELESS_AFTER:
                raise SetupError(f"No case could be judged. {trial.undecided}")
        self._leads += [(symptom, trial.steps) for symptom in trial.symptoms]
        self._leads = [lead for lead in self._leads if self._is_new(lead[0])]

    def _is_new(self, symptom: Symptom) -> bool:
        """If not, it is counted where it belongs."""
        repeated = (each for each in self._tally.findings if symptom.repeats(each.symptom))
        if finding := self._explained.get(symptom.id) or next(repeated, None):
            finding.duplicates += 1
            return False
        return self._attempts[symptom.id] < _MOST_ATTEMPTS and symptom.id not in (
            each.id for each in self._open
        )

    def _follow_leads(self) -> None:
        while self._leads and len(self._open) < self._most_open:
            symptom, steps = self._leads.pop(0)
            if self._is_new(symptom):
                self._open.append(symptom)
                self._attempts[symptom.id] += 1
                self._then(
                    self._inquiries.submit(self._inquire, symptom, steps), partial(self._on_inquiry, symptom)
                )

    def _inquire(self, symptom: Symptom, steps: Steps) -> Trial:
        """A trial that shows the symptom only if every careful replay of the shrunk case did."""

        def run(cases: Sequence[Steps], hasty: bool) -> list[Trial]:
            futures = [self._trials.submit(case, hasty=hasty) for case in cases]
            for future in futures:
                # Room for another case has come free.
                future.add_done_callback(lambda _: self._events.put(lambda: None))
            return [future.result() for future in futures]

        (again,) = run([steps], hasty=True)
        if not again.find(symptom):
            return again
        steps = shrink(steps, lambda cases: [bool(trial.find(symptom)) for trial in run(cases, hasty=True)])
        replays = run([steps] * CONFIRMATIONS, hasty=False)
        return next((trial for trial in replays if not trial.find(symptom)), replays[-1])

    def _on_inquiry(self, lead: Symptom, trial: Trial) -> None:
        self._open.remove(lead)
        if not (symptom := trial.find(lead)):
            self._tally.unconfirmed += 1
            return
        finding = next((each for each in self._tally.findings if each.symptom.id == symptom.id), None)
        if not finding:
            finding = Finding(symptom, trial, time.monotonic() - self._began)
            self._tally.findings.append(finding)
        else:
            finding.duplicates += 1
        self._explained[lead.id] = finding
