"""The scenarios step: the core profile on the new side, and on the old side the cases that matter there.

The old side runs only the cases that do not plainly pass on the new side, and those for which it has a listed
defect. So a case that fails on the old side alone, for no listed reason, is not noticed.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import CannotRun
from conformance.base.text import count_of
from conformance.binaries.cache import Say
from conformance.output.folder import plain_write_errors
from conformance.output.reports import begin_run, write_report
from conformance.plugin.case import Case
from conformance.qualify.baseline import EarlierResults, joined
from conformance.qualify.folder import NEW, OLD
from conformance.qualify.inputs import Inputs
from conformance.results.model import Outcome, Report
from conformance.runner.commands import Commands
from conformance.runner.repeating import repeat_suspects
from conformance.runner.side import Side
from conformance.verdict.evidence import Evidence, NotRun
from conformance.verdict.judging import suspects


class ScenariosStep:
    def __init__(self, inputs: Inputs, old: Side, new: Side, baseline_folder: Path | None, say: Say) -> None:
        self._inputs, self._old, self._new = inputs, old, new
        self._of_old, self._of_new = (
            EarlierResults(side, inputs.cases.values(), inputs.config.repeat) for side in (old, new)
        )
        self._baseline = self._of_old.in_baseline(baseline_folder, say)
        # This is read before the new side runs, which may have the same programs.
        self._cached = self._of_old.in_cache()

    def on_new(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        doing = f"Running the core profile on {self._new.name}"
        after = commands.run(NEW, doing, [*self._new.arguments, *self._inputs.selection])
        if isinstance(after, Report):
            self._of_new.keep(after)
        yield replace(evidence, after=after)

    def on_old(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        """Run the cases that the new side's results call for, and then repeat any suspected race on both."""
        old, new, after = self._old, self._new, evidence.after
        if isinstance(after, NotRun):
            yield replace(evidence, before=after)
            return
        yield (evidence := self._with_old_side(commands, evidence, after))
        yield (evidence := replace(evidence, defects=self._inputs.listed_defects(evidence, old, new)))
        yield replace(evidence, repeats=repeat_suspects(commands, old, new, suspects(evidence)))

    def _with_old_side(self, commands: Commands, evidence: Evidence, after: Report) -> Evidence:
        # In a later hop, `before` already has the results of the hop before it.
        earlier = evidence.before if isinstance(evidence.before, Report) else self._baseline
        if earlier and earlier is self._baseline:
            evidence = replace(evidence, has_baseline=True)
        needed = self._needed(after)
        needed -= {case.id for case in earlier.scenarios} if earlier else set()
        if self._cached and (cached := [case for case in self._cached.scenarios if case.id in needed]):
            earlier = joined(earlier, replace(self._cached, scenarios=cached))
            evidence = replace(evidence, cached_cases=len(cached))
            needed -= {case.id for case in cached}
        if not needed:
            if earlier:
                commands.begin_log(OLD, "It is from --baseline, the cache or the hop before.")
                begin_run(commands.out / OLD, earlier, link_as_latest=False)
            return replace(evidence, before=earlier or Report())
        selection = [f"--repeat={self._inputs.config.repeat}", *(f"--only={id}" for id in sorted(needed))]
        doing = f"Running {count_of(len(needed))} of the core profile on {self._old.name}"
        before = commands.run(OLD, doing, [*self._old.arguments, *selection])
        if isinstance(before, Report):
            self._of_old.keep(before)
            before = joined(earlier, before)
            with plain_write_errors(commands.out):
                write_report(commands.out / OLD, before)
        return replace(evidence, before=before)

    def _needed(self, after: Report) -> set[str]:
        """Return the cases whose outcome on the old side can change the verdict."""
        old, plain = self._old, {case.id for case in after.scenarios if case.outcome == Outcome.PASSED}
        listed = [
            each.scenario
            for each in self._inputs.defects
            if each.affects(old.version) or each.affects(old.stands_for)
        ]
        return {
            id
            for id, case in self._inputs.cases.items()
            if id not in plain or any(map(case.matches, listed)) or self._is_skipped_on_old(case)
        }

    def _is_skipped_on_old(self, case: Case) -> bool:
        """Such a case takes no time, and tells that a failure under an injected fault is no regression."""
        try:
            self._old.provider.admit(case.cluster_spec(self._old.config.cluster, self._old.version))
        except CannotRun:
            return True
        return False
