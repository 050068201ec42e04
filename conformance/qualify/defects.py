"""Which known defects are new, fixed and remaining, for this user."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from conformance.base.text import count_of
from conformance.plugin.case import Case
from conformance.plugin.defect_needs import with_needs
from conformance.qualify.model import Item, Qualification
from conformance.qualify.regressions import Outcomes, Regressions, is_alike, is_whole, is_worse
from conformance.results.defect_notes import can_be_met, note_on, rank_of
from conformance.results.defects import Defect
from conformance.results.model import GREEN, UNJUDGED, CaseResult, Outcome
from conformance.workloads.matching import Workloads

_MOST_NAMED = 5


@dataclass(frozen=True)
class _Bug:
    """One defect can have several entries, which share their summary."""

    entries: Sequence[Defect]
    names: Collection[str]
    """Of the selected cases that they are about."""

    def listed(self, side: Outcomes) -> list[Defect]:
        return [each for each in self.entries if each.affects(side.build.version)]

    def judged(self, side: Outcomes) -> dict[str, CaseResult]:
        cases = ((name, side.cases.get(name)) for name in self.names)
        return {name: case for name, case in cases if case and case.outcome not in UNJUDGED}

    def shown(self, side: Outcomes) -> list[str]:
        headlines = set(map(str, self.entries))
        return sorted(name for name, case in self.judged(side).items() if case.headline in headlines)

    def is_skipped(self, side: Outcomes) -> bool:
        return all(name in side.cases and side.cases[name].outcome == Outcome.SKIPPED for name in self.names)

    def is_in(self, side: Outcomes, other: Outcomes) -> bool:
        """A race, or a case that did not run, goes by the list."""
        listed, outcomes = self.listed(side), {each.outcome for each in self.judged(side).values()}
        if self.shown(side) or not listed:
            return bool(listed)
        if not (outcomes and outcomes <= GREEN) or any(each.intermittent for each in listed):
            return True
        # The user's settings avoid it, unless it shows with them on the other side.
        return Outcome.FIXED not in outcomes and bool(self.shown(other))

    def is_reachable(self, side: Outcomes) -> bool:
        return any(can_be_met(each, side.build.provider) for each in self.listed(side))


class DefectLedger:
    def __init__(self, defects: Sequence[Defect], cases: Mapping[str, Case], workloads: Workloads) -> None:
        """`cases` are those selected, by their name in `Outcomes`."""
        self._workloads = workloads
        grouped: dict[str, list[Defect]] = {}
        for each in defects:
            example = next((case for case in cases.values() if case.matches(each.scenario)), None)
            grouped.setdefault(each.summary or each.scenario, []).append(with_needs(each, example))
        bugs = (
            _Bug(
                entries,
                [name for name, case in cases.items() if any(case.matches(e.scenario) for e in entries)],
            )
            for entries in grouped.values()
        )
        self._bugs = [each for each in bugs if each.names]
        self._sharing = Counter(id for own in grouped.values() for id in {each.scenario for each in own})

    def enter(self, old: Outcomes, new: Outcomes, regressions: Regressions, found: Qualification) -> None:
        is_of_gate = bool(found.gate)
        suspects = {name: bug for bug in self._bugs for name in _only_on_new(bug, old, new, is_of_gate)}
        tallies = regressions.repeated(list(suspects), old, new, Outcome.KNOWN_DEFECT)
        spared_before = [
            bug for name, bug in suspects.items() if name in tallies and is_worse(*tallies[name])
        ]
        if is_of_gate:
            spared_before += [bug for bug in self._bugs if bug.shown(new) and bug.is_skipped(old)]
        settled = {
            name
            for name, tally in tallies.items()
            if is_worse(*tally) or is_alike(*tally) or is_whole(*tally)
        }
        if rest := sorted(suspects.keys() - settled):
            summary = (
                f"It is open whether a defect is new, in {count_of(len(rest))} that passed on the old side."
            )
            found.doubts.append(Item("defects-on-one-side", summary, ", ".join(rest), facts={"cases": rest}))
        for bug in self._bugs:
            had = bug.is_reachable(old) and bug not in spared_before
            has = bug.is_in(new, old)
            if has and bug.is_reachable(new):
                (found.remaining_defects if had else found.new_defects).append(self._item(bug, new))
            elif has:
                found.dormant_defects.append(self._item(bug, new))
            elif (
                had
                and bug.is_in(old, new)
                and (judged := bug.judged(new).values())
                and all(e.outcome in GREEN for e in judged)
            ):
                item = self._item(bug, old)
                found.fixed_defects.append(replace(item, detail="", command=""))
        for items in (found.new_defects, found.remaining_defects, found.fixed_defects, found.dormant_defects):
            items.sort(key=lambda each: (each.is_minor, rank_of(each.facts.get("severity", ""))))
        found.blockers += (replace(each, is_minor=False) for each in found.new_defects)

    def _item(self, bug: _Bug, side: Outcomes) -> Item:
        entry, provider = bug.listed(side)[0], side.build.provider
        note = note_on(entry, provider.version, provider)
        meeting = self._workloads.with_all(entry.triggers)
        facts = {
            name: value for name, value in asdict(note).items() if name not in ("id", "summary", "upstream")
        }
        shown = bug.shown(side)
        return Item(
            entry.scenario + f":{_digest(note.summary)}" * (self._sharing[entry.scenario] > 1),
            f"{note.summary}.",
            " ".join([note.advice, *self._who(meeting)]),
            note.upstream,
            side.cases[shown[0]].rerun if shown else "",
            facts | {"shown": bool(shown), "workloads": meeting},
            is_minor=meeting == [],
        )

    def _who(self, meeting: list[str] | None) -> Iterator[str]:
        if meeting:
            rest = len(meeting) - _MOST_NAMED
            names = ", ".join(meeting[:_MOST_NAMED]) + f" and {rest} more" * (rest > 0)
            yield f"Of your workloads, these can meet it: {names}."
        elif self._workloads.gaps:
            yield "Part of your input was not read, so it is not known whether a workload can meet it."
        elif len(self._workloads):
            yield (
                "Manifests do not tell who can meet it."
                if meeting is None
                else "None of your workloads has that."
            )


def _digest(summary: str) -> str:
    return hashlib.sha256(summary.encode()).hexdigest()[:6]


def _only_on_new(bug: _Bug, old: Outcomes, new: Outcomes, is_of_gate: bool) -> list[str]:
    """Return a case of a defect that is listed for both sides and has shown on the new one alone.

    A race is left out, unless the sides differ by a gate, which its entry may have failed to name.
    """
    is_race = any(each.intermittent for each in bug.listed(old))
    if bug.shown(old) or not bug.is_reachable(old) or (is_race and not is_of_gate):
        return []
    return [name for name in bug.shown(new) if name in bug.judged(old)][:1]
