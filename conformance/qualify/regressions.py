"""Telling a regression from a race: a case that is red on the new side only is repeated on both."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from conformance.base.text import count_of
from conformance.compare.failures import signature
from conformance.qualify.builds import Build
from conformance.qualify.commands import Commands, NotRun
from conformance.qualify.model import Item, Qualification
from conformance.results.model import FAILING, GREEN, CaseResult, Outcome, Report

BAD = (*FAILING, Outcome.KNOWN_DEFECT)

# The second time is for what the first has left open.
_REPEATS = (5, 20)
_AT_ONCE = 4
_CHANCE = 0.05


@dataclass
class Outcomes:
    build: Build
    cases: Mapping[str, CaseResult]
    """By a name that both sides share."""


@dataclass
class Tally:
    failed: int = 0
    judged: int = 0
    signatures: set[str] = field(default_factory=set)
    """Of the failures."""

    @property
    def share(self) -> float:
        return self.failed / max(self.judged, 1)

    def add(self, case: CaseResult, failure: Outcome) -> None:
        self.failed += case.runs.get(failure, 0)
        if case.runs.get(failure):
            self.signatures.add(signature(case))
        self.judged += sum(case.runs.get(each, 0) for each in (*BAD, *GREEN))

    def __str__(self) -> str:
        return f"{self.failed} of {self.judged}"


def is_worse(old: Tally, new: Tally) -> bool:
    """By Fisher's exact test: would chance put so many of the failures on the new side?"""
    failed, judged = old.failed + new.failed, old.judged + new.judged
    ways = sum(
        math.comb(new.judged, here) * math.comb(old.judged, failed - here)
        for here in range(new.failed, failed + 1)
    )
    return ways / math.comb(judged, failed) < _CHANCE


def is_whole(old: Tally, new: Tally) -> bool:
    return min(old.judged, new.judged) == sum(_REPEATS)


def is_alike(old: Tally, new: Tally) -> bool:
    """The old side fails too: as often, or not much less often in all of the repeats."""
    return (
        bool(old.failed and new.judged)
        and not is_worse(old, new)
        and (old.share >= new.share or is_whole(old, new))
    )


class Regressions:
    def __init__(self, commands: Commands, found: Qualification, listed: Collection[str] = ()) -> None:
        """`listed` are the ids of known defects. To accept one of those must not accept another failure."""
        self._commands, self._found, self._listed = commands, found, listed
        self._reruns = 0
        self.unconfirmed: set[str] = set()
        """The cases that were to be repeated, and that this has not shown to be worse on one side."""

    def judge_failures(self, old: Outcomes, new: Outcomes) -> None:
        """Those that no listed defect explains."""
        found, suspects = self._found, []
        for name, case in new.cases.items():
            before = old.cases.get(name)
            if case.outcome not in FAILING:
                continue
            if before and before.outcome == Outcome.SKIPPED:
                found.blockers.append(self._item(name, case, f"It does not run on {old.build.name}."))
            elif before and before.outcome == Outcome.FAILED and signature(before) == signature(case):
                found.remaining_defects.append(self._item(name, case, "It fails on both, and is not listed."))
            elif before and before.outcome in (Outcome.FAILED, Outcome.KNOWN_DEFECT):
                found.doubts.append(self._item(name, case, f"On {old.build.name} it fails in another way."))
            else:
                suspects.append(name)
        tallies = self.repeated(suspects, old, new, Outcome.FAILED)
        for name, (there, here) in tallies.items():
            told = f"Repeated, it failed {here} times, against {there} on {old.build.name}."
            if is_worse(there, here):
                found.blockers.append(self._item(name, new.cases[name], told))
            elif (
                is_alike(there, here)
                and not {signature(new.cases[name]), *here.signatures} <= there.signatures
            ):
                told = f"On {old.build.name} it fails in another way. {told}"
                found.doubts.append(self._item(name, new.cases[name], told))
            elif is_alike(there, here):
                found.remaining_defects.append(self._item(name, new.cases[name], f"A race on both. {told}"))
            else:
                found.doubts.append(self._item(name, new.cases[name], f"{told} That may be chance."))
        if rest := [name for name in suspects if name not in tallies]:
            summary = f"No time was left to repeat {count_of(len(rest))} that failed on the new side only."
            found.doubts.append(Item("not-repeated", summary, ", ".join(rest[:10]), facts={"cases": rest}))

    def repeated(
        self, names: Sequence[str], old: Outcomes, new: Outcomes, failure: Outcome
    ) -> dict[str, tuple[Tally, Tally]]:
        """Of as many as there is time for. The run that raised the suspicion does not count."""
        tallies: dict[str, tuple[Tally, Tally]] = {}
        self.unconfirmed.update(names)
        for batch in _batches(names, new):
            for repeat in _REPEATS:
                try:
                    reports = [self._rerun(side, batch, repeat) for side in (new, old)] if batch else []
                except NotRun:
                    return tallies
                for name in batch:
                    there, here = tallies.setdefault(name, (Tally(), Tally()))
                    for side, report, tally in zip((new, old), reports, (here, there), strict=True):
                        tally.add(next(e for e in report.scenarios if e.id == _id(name, side)), failure)
                self.unconfirmed -= {name for name in batch if is_worse(*tallies[name])}
                batch[:] = [
                    each for each in batch if not (is_alike(*tallies[each]) or is_worse(*tallies[each]))
                ]
        return tallies

    def _item(self, name: str, case: CaseResult, told: str) -> Item:
        id, summary = name + ":unlisted" * (name in self._listed), f"This does not hold: {case.meaning}"
        return Item(id, summary, f"{case.headline} {told}", command=case.rerun, can_be_accepted=True)

    def _rerun(self, side: Outcomes, names: Sequence[str], repeat: int) -> Report:
        self._reruns += 1
        arguments = [*side.build.arguments, f"--repeat={repeat}", *(f"--only={_id(e, side)}" for e in names)]
        doing = f"Repeating {count_of(len(names))} {repeat} times on {side.build.name}"
        return self._commands.run(f"repeat-{self._reruns}", doing, arguments)


def _id(name: str, side: Outcomes) -> str:
    return side.cases[name].id if name in side.cases else name


def _batches(names: Sequence[str], new: Outcomes) -> Iterator[list[str]]:
    """One of each kind of failure first."""
    kinds: dict[str, list[str]] = {}
    for name in names:
        kinds.setdefault(signature(new.cases[name]), []).append(name)
    ordered = [name for turn in zip_longest(*kinds.values()) for name in turn if name]
    return (ordered[at : at + _AT_ONCE] for at in range(0, len(ordered), _AT_ONCE))
