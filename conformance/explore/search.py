"""Runs random cases with short waits, and starts a triage (shrink, then confirm) for each new symptom.

Short waits can mistake slowness for a bug, so a symptom is only a candidate until its triage confirms it.

A later symptom that has all the traits of an earlier finding's cause counts as a duplicate, and questions
whose nodes would differ for that cause are no longer asked. So a second bug that shows only together with
those traits stays hidden until the first is fixed.
"""

import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from conformance.base.errors import SetupError
from conformance.explore.causes import Listed, traits_in
from conformance.explore.pairs import DecidingPairs
from conformance.explore.symptoms import Symptom
from conformance.explore.triage import Finding, Triage
from conformance.explore.trial import SearchCase, Trial, Trials
from conformance.providers.cluster import ClusterFacts
from conformance.steps.model import Step, Steps

T = TypeVar("T")

_WORLDS_PER_TRIAGE = 3
_WORLDS_PER_DIFFERENCE = 2
_HOPELESS_AFTER = 20
# Differences with one id can have several causes, but one cause can take endless forms. So report only a few.
_MOST_NEW_OF_AN_ID = 3


@dataclass
class SearchStats:
    cases: int = 0
    questions: int = 0
    undecided: Counter[str] = field(default_factory=Counter)
    """How many cases could not be judged, for each reason."""
    unconfirmed: list[Symptom] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0
    cluster: ClusterFacts | None = None
    against: ClusterFacts | None = None
    pairs: DecidingPairs | None = None
    new_fields: list[str] = field(default_factory=list)
    """The fields that only the release under test has, and that no step varies."""

    def add(self, finding: Finding) -> None:
        earlier = sum(each.symptom.id == finding.symptom.id for each in self.findings)
        finding.id = f"{finding.symptom.id}.{earlier + 1}" if earlier else finding.symptom.id
        self.findings.append(finding)

    def note_clusters(self, trial: Trial) -> None:
        self.cluster = self.cluster or trial.cluster
        self.against = self.against or (trial.other.cluster if trial.other else None)

    def unspent(self, world: Steps, questions: Iterator[Step]) -> Iterator[Step]:
        """Leave out each test pod whose feasible nodes an earlier finding already makes differ."""
        found = [each for each in self.findings if each.symptom.difference and "nodes" in each.symptom.causes]
        of_world = traits_in(world) if found else frozenset()
        for question in questions:
            if not (found and any(each.has_cause_in(of_world | traits_in([question])) for each in found)):
                yield question


class Search:
    """One search. Its state changes only in the thread that calls `run`."""

    def __init__(
        self, trials: Trials, listed: Listed, stats: SearchStats, on_change: Callable[[], None]
    ) -> None:
        self._trials, self._listed, self._stats, self._on_change = trials, listed, stats, on_change
        self._began = time.monotonic()
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        # A case that a triage ran also frees a control plane when it ends, so it must wake `run`.
        trials.on_trial_end = lambda _: self._events.put(lambda: None)
        self._searching = 0
        self._candidates: list[Triage] = []
        self._open: set[Triage] = set()
        self._most_open = max(trials.width // _WORLDS_PER_TRIAGE, 1)
        self._triages = ThreadPoolExecutor(self._most_open, "triage")

    def run(self, cases: Iterator[SearchCase], seconds: float) -> None:
        """Start cases for this many seconds, and then finish shrinking and confirming what they showed."""
        try:
            while True:
                self._triage_candidates()
                while self._wants_case(seconds) and self._has_room():
                    self._searching += 1
                    self._then(self._trials.submit(next(cases), fast=True), self._on_trial)
                if not (self._searching or self._open):
                    return
                self._events.get()()
                self._stats.seconds = time.monotonic() - self._began
                self._on_change()
        finally:
            self._triages.shutdown(wait=False, cancel_futures=True)

    def _has_room(self) -> bool:
        """Return whether to start another case. Shrinking may take up to half of the control planes."""
        # A control plane takes seconds of CPU to start, so the first cases do not wait for all of them.
        if self._searching > self._stats.cases + self._stats.undecided.total():
            return False
        if self._searching < self._trials.width // 2:
            return True
        kept = sum(_WORLDS_PER_DIFFERENCE if each.symptom.difference else 1 for each in self._open)
        busy = max(self._searching + kept, len(self._candidates))
        return busy < self._trials.width and self._trials.has_room

    def _wants_case(self, seconds: float) -> bool:
        """Return whether to start another case. At least one is judged, however short the time."""
        return time.monotonic() - self._began < seconds or not (self._stats.cases or self._searching)

    def _then(self, future: Future[T], handle: Callable[[T], None]) -> None:
        future.add_done_callback(lambda done: self._events.put(lambda: handle(done.result())))

    def _on_trial(self, trial: Trial) -> None:
        stats = self._stats
        self._searching -= 1
        stats.note_clusters(trial)
        if trial.undecided is None:
            stats.cases += 1
            stats.questions += trial.questions
            if stats.pairs:
                stats.pairs.note(trial.case.steps, trial.answers)
        else:
            stats.undecided[trial.undecided.partition("\n")[0]] += 1
            if not stats.cases and stats.undecided.total() >= _HOPELESS_AFTER:
                raise SetupError(f"No case could be judged. {trial.undecided}")
        # The symptom with the fewest traits shrinks fastest, and its cause may explain the others.
        for symptom in sorted(trial.symptoms, key=lambda each: len(each.traits)):
            if not self._is_duplicate(symptom):
                self._candidates.append(Triage(self._trials, self._listed, trial.case, symptom))

    def _is_duplicate(self, symptom: Symptom) -> bool:
        """Return whether an earlier finding covers the symptom, and if so count it as a duplicate."""
        alike = [each for each in self._stats.findings if each.is_like(symptom)]
        same = [each for each in alike if each.has_cause_in(symptom.traits)]
        new = [each for each in alike if not each.known_as]
        if len(new) >= (_MOST_NEW_OF_AN_ID if symptom.difference else 1):
            same += new
        if same:
            same[0].duplicates += 1
        return bool(same)

    def _triage_candidates(self) -> None:
        """Start shrinking the waiting symptoms. One that resembles a symptom in progress keeps waiting."""
        for triage in list(self._candidates):
            symptom = triage.symptom
            if len(self._open) >= self._most_open:
                return
            if not any(symptom.repeats(each.symptom) for each in self._open):
                self._candidates.remove(triage)
                if not self._is_duplicate(symptom):
                    self._open.add(triage)
                    self._then(self._triages.submit(triage.narrow), partial(self._on_narrowed, triage))

    def _on_narrowed(self, triage: Triage, symptom: Symptom | None) -> None:
        if not symptom:
            self._stats.unconfirmed.append(triage.symptom)
            # One slow watch can spoil many answers of a case. Only those that came again get a triage.
            self._candidates = [each for each in self._candidates if not triage.rules_out(each)]
        if not symptom or self._is_duplicate(symptom):
            self._open.remove(triage)
            return
        triage.symptom = symptom
        self._then(self._triages.submit(triage.confirm), partial(self._on_confirmed, triage))

    def _on_confirmed(self, triage: Triage, finding: Finding | None) -> None:
        self._open.remove(triage)
        if not finding:
            self._stats.unconfirmed.append(triage.symptom)
        elif not self._is_duplicate(finding.symptom):
            finding.after_s = time.monotonic() - self._began
            self._stats.add(finding)
