"""Tries cases with short waits, and has each new symptom shrunk and then confirmed."""

import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from conformance.base.errors import SetupError
from conformance.explore.symptoms import Symptom
from conformance.explore.triage import Triage
from conformance.explore.trial import Trial, Trials
from conformance.providers.cluster import ClusterFacts
from conformance.steps.model import Steps

_WORLDS_PER_TRIAGE = 2
_HOPELESS_AFTER = 20


@dataclass
class Finding:
    symptom: Symptom
    trial: Trial
    """The last of the replays that confirmed it."""
    after_s: float
    duplicates: int = 0


@dataclass
class SearchStats:
    cases: int = 0
    undecided: Counter[str] = field(default_factory=Counter)
    """Cases that could not be judged, by why."""
    unconfirmed: int = 0
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0
    cluster: ClusterFacts | None = None


class Search:
    """Its state changes only in the thread that calls `run`."""

    def __init__(self, trials: Trials, stats: SearchStats, on_change: Callable[[], None]) -> None:
        self._trials = trials
        self._stats = stats
        self._on_change = on_change
        self._began = time.monotonic()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._searching = 0
        self._candidates: list[Triage] = []
        self._open: set[Triage] = set()
        self._confirming: set[Triage] = set()
        self._most_open = max(trials.width // _WORLDS_PER_TRIAGE, 1)
        self._triages = ThreadPoolExecutor(self._most_open, "triage")

    def run(self, cases: Iterator[Steps], seconds: float) -> None:
        """No case starts after that time, but what has been seen by then is followed up."""
        try:
            while True:
                self._triage_candidates()
                while self._wants_case(seconds) and not self._candidates and self._trials.has_room:
                    self._searching += 1
                    self._then(self._trials.submit(next(cases), fast=True), self._on_trial)
                if not (self._searching or self._open):
                    return
                self._events.get()()
                self._stats.seconds = time.monotonic() - self._began
                self._on_change()
        finally:
            self._triages.shutdown(wait=False, cancel_futures=True)

    def _wants_case(self, seconds: float) -> bool:
        """However short the time, one is judged."""
        return time.monotonic() - self._began < seconds or not (self._stats.cases or self._searching)

    def _then(self, future: Future[Trial], handle: Callable[[Trial], None]) -> None:
        future.add_done_callback(lambda done: self._events.put(lambda: handle(done.result())))

    def _on_trial(self, trial: Trial) -> None:
        stats = self._stats
        self._searching -= 1
        stats.cluster = stats.cluster or trial.cluster
        if trial.undecided is None:
            stats.cases += 1
        else:
            stats.undecided[trial.undecided.partition("\n")[0]] += 1
            if not stats.cases and stats.undecided.total() >= _HOPELESS_AFTER:
                raise SetupError(f"No case could be judged. {trial.undecided}")
        for symptom in trial.symptoms:
            if not self._is_duplicate(symptom):
                self._candidates.append(Triage(self._trials, trial, symptom, self._wake))

    def _wake(self) -> None:
        self._events.put(lambda: None)

    def _is_duplicate(self, symptom: Symptom) -> bool:
        """If so, it is counted where it belongs."""
        for finding in self._stats.findings:
            if symptom.repeats(finding.symptom):
                finding.duplicates += 1
                return True
        return any(symptom.repeats(each.symptom) for each in self._confirming)

    def _triage_candidates(self) -> None:
        while self._candidates and len(self._open) < self._most_open:
            triage = self._candidates.pop(0)
            if not self._is_duplicate(triage.symptom):
                self._open.add(triage)
                self._then(self._triages.submit(triage.narrow), partial(self._on_narrowed, triage))

    def _on_narrowed(self, triage: Triage, trial: Trial) -> None:
        symptom = trial.find(triage.symptom)
        self._stats.unconfirmed += not symptom
        if not symptom or self._is_duplicate(symptom):
            self._open.remove(triage)
            return
        triage.symptom = symptom
        self._confirming.add(triage)
        self._then(self._triages.submit(triage.confirm), partial(self._on_confirmed, triage))

    def _on_confirmed(self, triage: Triage, trial: Trial) -> None:
        self._open.remove(triage)
        self._confirming.remove(triage)
        if not (symptom := trial.find(triage.symptom)):
            self._stats.unconfirmed += 1
        elif same := [each for each in self._stats.findings if each.symptom.id == symptom.id]:
            same[0].duplicates += 1
        else:
            self._stats.findings.append(Finding(symptom, trial, time.monotonic() - self._began))
