"""Following one symptom up: shrinking its case with short waits, then confirming it with the usual ones."""

from collections.abc import Callable, Sequence

from conformance.explore import symptoms
from conformance.explore.shrink import fewest_steps, fewest_traits
from conformance.explore.symptoms import Symptom
from conformance.explore.trial import Trial, Trials
from conformance.steps.model import CREATE, Steps

CONFIRMATIONS = 5


class Triage:
    def __init__(
        self, trials: Trials, first: Trial, symptom: Symptom, on_trial_end: Callable[[], None]
    ) -> None:
        self._trials = trials
        self._on_trial_end = on_trial_end
        self._steps = first.steps
        self._tried: dict[Steps, Trial] = {}
        self.symptom = symptom
        """As the smallest case so far has shown it."""

    def narrow(self) -> Trial:
        """Cut steps, which tells what the trigger is. The trial shows the symptom unless that was chance."""
        if self._judge([self._steps])[0]:
            self._steps = fewest_steps(self._steps, self._judge)
        self._judge([self._steps])
        return self._tried[self._steps]

    def confirm(self) -> Trial:
        """The trial shows the symptom only if every full replay of the smallest case did."""
        steps = fewest_traits(self._steps, self._judge)
        if steps != self._steps:
            steps = fewest_steps(steps, self._judge)
        replays = self._run([steps] * CONFIRMATIONS, fast=False)
        return next((trial for trial in replays if not trial.find(self.symptom)), replays[-1])

    def _judge(self, cases: Sequence[Steps]) -> list[bool]:
        new = [case for case in dict.fromkeys(cases) if case not in self._tried and self._has_subject(case)]
        self._tried.update(zip(new, self._run(new, fast=True), strict=True))
        return [case in self._tried and bool(self._tried[case].find(self.symptom)) for case in cases]

    def _has_subject(self, steps: Steps) -> bool:
        created = (step.name for step in steps if step.verb == CREATE)
        return self.symptom.kind != symptoms.STRANDED or self.symptom.subject in created

    def _run(self, cases: Sequence[Steps], fast: bool) -> list[Trial]:
        futures = [self._trials.submit(case, fast=fast) for case in cases]
        for future in futures:
            future.add_done_callback(lambda _: self._on_trial_end())
        return [future.result() for future in futures]
