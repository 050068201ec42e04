"""Shrinks the case that showed a symptom, using short waits, and then confirms it with the usual waits.

The shrunk case is replayed five times. If only some replays show the symptom, it is a race: it is replayed
twenty more times, and reported with how often it showed.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from itertools import product

from conformance.compare.races import ROUNDS, Tally, is_worse
from conformance.explore.causes import BEST_EFFORT, Listed, has_all
from conformance.explore.options import DIFFERS, ORACLES
from conformance.explore.shrinking import fewest_objects, fewest_steps, fewest_traits, without_bystanders
from conformance.explore.symptoms import Symptom
from conformance.explore.trial import SearchCase, Trial, Trials
from conformance.results.defects import Defect
from conformance.steps.model import Steps

# A search sees many ties between equal nodes, so it needs more certainty than a single repeated case does.
_CHANCE_OF_A_TIE = 0.005


@dataclass
class Finding:
    symptom: Symptom
    trial: Trial
    """The last replay that showed the symptom."""
    shown: int
    replays: int
    known_as: Defect | None
    id: str = ""
    """The symptom's id, with a number added if an earlier finding has the same one."""
    after_s: float = 0
    duplicates: int = 0

    def is_like(self, symptom: Symptom) -> bool:
        """Return whether the symptom repeats this finding, or matches the same known-defects entry."""
        entry = self.known_as if symptom.difference and symptom.kind == self.symptom.kind else None
        return symptom.repeats(self.symptom) or bool(entry and entry.is_found_as(symptom.id))

    def has_cause_in(self, traits: Set[str]) -> bool:
        if self.known_as and self.known_as.traits:
            return has_all(traits, self.known_as.traits)
        # Shrinking removes every request that the cause does not need, so a shrunk pod is often best-effort.
        return self.symptom.traits - {BEST_EFFORT} <= traits


class Triage:
    def __init__(self, trials: Trials, listed: Listed, case: SearchCase, symptom: Symptom) -> None:
        self._trials, self._listed = trials, listed
        self.case = replace(case, oracles=(symptom.kind,)) if symptom.kind in case.oracles else case
        self._steps = case.steps
        if symptom.kind in ORACLES:
            self._steps = tuple(s for s in case.steps if not s.is_question or s.name == symptom.subject)
        self._tried: dict[Steps, Trial] = {}
        self._possible_causes = listed.with_cause(symptom.id, symptom.traits)
        self._whole_again: Trial | None = None
        self.symptom = symptom
        """The symptom as the smallest case so far has shown it."""

    def narrow(self) -> Symptom | None:
        """Remove the steps that the symptom does not need. Return None if the symptom does not come again."""
        if difference := self.symptom.difference:
            self._steps = without_bystanders(self._steps, difference, self._judge)
        if not self._judge([self._steps])[0]:
            again = self._run([self._steps] * (ROUNDS[0] - 1), fast=True)
            if not (shown := [each for each in again if each.find(self.symptom)]):
                if self.symptom.difference:
                    (self._whole_again,) = self._run([self.case.steps], fast=True)
                return None
            self._tried[self._steps] = shown[0]
        self._steps = (fewest_objects if difference else fewest_steps)(self._steps, self._judge)
        self._judge([self._steps])
        return self._tried[self._steps].find(self.symptom)

    def rules_out(self, other: "Triage") -> bool:
        """Return whether the other symptom is of the same case, and did not come again either."""
        again = self._whole_again
        return bool(
            again and again.undecided is None and again.case == other.case and not again.find(other.symptom)
        )

    def confirm(self) -> Finding | None:
        steps = fewest_traits(self._steps, self._judge)
        if self.symptom.difference:
            steps = fewest_objects(steps, self._judge)
        steps = fewest_steps(steps, self._judge)
        replays: list[Trial] = []
        for count in ROUNDS:
            replays += self._run([steps] * count, fast=False)
            # A symptom that shows every time, or never, is no race.
            if len({bool(each.find(self.symptom)) for each in replays}) == 1:
                break
        judged = [each for each in replays if each.undecided is None]
        shown = [(symptom, each) for each in judged if (symptom := each.find(self.symptom))]
        if not shown or (self.symptom.difference and _may_be_a_tie([each for each, _ in shown], judged)):
            return None
        symptom, trial = shown[-1]
        known_as = explanation(self._trials, self._listed, symptom, trial)
        return Finding(symptom, trial, len(shown), len(judged), known_as)

    def _judge(self, cases: Sequence[Steps]) -> list[bool]:
        new = [case for case in dict.fromkeys(cases) if case not in self._tried and self._has_subject(case)]
        self._tried.update(zip(new, self._run(new, fast=True), strict=True))
        return [case in self._tried and self._has_same_cause(self._tried[case]) for case in cases]

    def _has_same_cause(self, trial: Trial) -> bool:
        """A cut may turn a new difference into a known one that looks the same, which would hide it."""
        if not (found := trial.find(self.symptom)):
            return False
        possible = self._listed.with_cause(found.id, found.traits) if found.difference else ()
        return all(each in self._possible_causes for each in possible)

    def _has_subject(self, steps: Steps) -> bool:
        subject = self.symptom.subject
        if self.symptom.kind in ORACLES and subject.startswith("pod-"):
            return any(f"{subject}-".startswith(f"{step.name}-") for step in steps)
        return bool(steps)

    def _run(self, cases: Sequence[Steps], fast: bool) -> list[Trial]:
        futures = [self._trials.submit(replace(self.case, steps=steps), fast=fast) for steps in cases]
        return [future.result() for future in futures]


def explanation(trials: Trials, listed: Listed, symptom: Symptom, trial: Trial) -> Defect | None:
    def goes_away_with(gate: str) -> bool:
        for on in (False, True):
            alike = trials.submit(replace(trial.case, gates=((gate, on),)), fast=False).result()
            if alike.undecided is None:
                return not alike.find(symptom)
        return False

    entries = listed.with_cause(symptom.id, symptom.traits)
    return next((each for each in entries if not each.gate or goes_away_with(each.gate)), None)


def _may_be_a_tie(shown: Sequence[Symptom], replays: Sequence[Trial]) -> bool:
    """Return whether the scheduler's random choice among equal nodes could explain the difference.

    It cannot if one side always gives the same answer, and the other gives another one often enough.
    """
    differences = [each.difference for each in shown if each.difference]
    if len(shown) == len(replays):
        return any(one.here == other.there for one, other in product(differences, repeat=2))
    # A running and a restarted scheduler are asked about the same objects, so no tie can make them differ.
    if shown[0].kind != DIFFERS:
        return False
    name, part = differences[0].name, differences[0].part

    def is_steady(trials: Sequence[Trial]) -> bool:
        return len({repr(each.answers.get(name, {}).get(part)) for each in trials}) == 1

    others = [each.other for each in replays if each.other]
    departs = is_worse(Tally(len(shown), len(replays)), Tally(0, len(replays)), _CHANCE_OF_A_TIE)
    return not (departs and (is_steady(replays) or is_steady(others)))
