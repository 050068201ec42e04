"""Puts a comparison of two runs into words, for the terminal and as Markdown."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from rich.text import Text

from conformance.base.text import count_of, one_line
from conformance.compare.comparison import Compared, Comparison, Heading
from conformance.compare.comparison_figures import LEAST_RUNS, ComparedFigure
from conformance.render.markdown import code, escaped, links, table_lines
from conformance.results.model import FAILING, GREEN, Outcome

_STYLES = {Heading.REGRESSIONS: "bold red", Heading.STILL_RED: "red", Heading.FIXES: "green"}
_ADVICE = {
    Heading.CHANGED_FAILURES: "the first run's failure may hide a regression. Read both reports.",
    Heading.TOO_FEW_RUNS: (
        f"that needs {LEAST_RUNS} runs on each side. Make both runs again with --repeat {LEAST_RUNS} or more."
    ),
    Heading.TOO_NOISY: (
        "the runs neither show nor rule out a change beyond the tolerance. "
        "Use a higher --repeat, idle cores or a wider --tolerance."
    ),
}


class _Row(NamedTuple):
    case: str
    before: str
    after: str
    note: str
    upstream: Sequence[str] = ()


def for_terminal(comparison: Comparison) -> Iterator[Text]:
    yield Text(one_line(_title(comparison)))
    for section, changes in _filled(comparison):
        yield Text(f"\n{section} ({len(changes)})", _STYLES.get(section, "bold"))
        for change in changes:
            yield Text("  " + one_line(f"{change.case}: {change.before} -> {change.after}"))
            if change.note:
                yield Text(f"    {one_line(change.note)}", "dim")
    yield Text(f"\n{_verdict(comparison)}", "bold red" if comparison.has_failed else "bold")


def as_markdown(comparison: Comparison) -> str:
    lines = [f"# {escaped(_title(comparison))}", "", f"**{_verdict(comparison)}**"]
    for section, changes in _filled(comparison):
        rows = (
            [code(case), before, after, " ".join([escaped(note), *links(upstream)]).strip()]
            for case, before, after, note, upstream in changes
        )
        lines += ["", f"## {section} ({len(changes)})", ""]
        lines += table_lines(["Case", "Before", "After", "Note"], rows)
    return "\n".join(lines) + "\n"


def _filled(comparison: Comparison) -> list[tuple[Heading, list[_Row]]]:
    return [(section, list(map(_row, own))) for section, own in comparison.sections.items() if own]


def _row(difference: Compared) -> _Row:
    name, old, new, figure = difference
    if figure:
        return _row_of_figure(name, figure)
    cases = [case for case in (new, old) if case]
    notes = (
        case.defect.summary if case.defect else case.headline for case in cases if case.outcome not in GREEN
    )
    note = next(filter(None, notes), "")
    if new and new.outcome in GREEN and not (old and old.outcome in (*FAILING, Outcome.KNOWN_DEFECT)):
        note = new.meaning
    elif new and old and new.is_of_other_release and old.outcome in GREEN:
        note = f"No longer checked: {old.meaning} {note}"
    before, after = (case.outcome if case else "not run" for case in (old, new))
    return _Row(name, before, after, note, list(dict.fromkeys(link for case in cases for link in case.links)))


def _row_of_figure(case: str, figure: ComparedFigure) -> _Row:
    notes = []
    if figure.before and figure.after and (worse_by := figure.worse_by):
        amount = f"{abs(worse_by):.1f} % " if math.isfinite(worse_by) else ""
        notes.append(amount + ("worse" if worse_by > 0 else "better"))
    if len(figure.before) > 1 or len(figure.after) > 1:
        notes.append(f"{_spread(figure.before)}, then {_spread(figure.after)}")
    before, after = (
        f"{median(each):.10g}" if each else "not measured" for each in (figure.before, figure.after)
    )
    return _Row(f"{case}: {figure.name}", before, after, "; ".join(notes))


def _spread(values: Sequence[float]) -> str:
    runs = count_of(len(values), "run")
    return f"{min(values):.10g} to {max(values):.10g} in {runs}" if len(values) > 1 else runs


def _title(comparison: Comparison) -> str:
    old, new = (each.release_name or "of no stated version" for each in (comparison.before, comparison.after))
    return f"From Kubernetes {old} to {new}"


def _verdict(comparison: Comparison) -> str:
    counted = [Heading.REGRESSIONS, Heading.FIXES, Heading.NEW_SKIPS]
    counted += filter(comparison.sections.get, (Heading.STILL_RED, Heading.NEW_DEFECTS, Heading.MISSING))
    counts = "; ".join(f"{section.lower()}: {len(comparison.sections[section])}" for section in counted)
    tripped = " and ".join(comparison.tripped)
    why = f" It fails because --fail-on names {tripped}." if tripped else ""
    for section, advice in _ADVICE.items():
        if unjudged := comparison.sections[section]:
            noun = "case" if section == Heading.CHANGED_FAILURES else "measurement"
            why += f" {count_of(len(unjudged), noun)} could not be judged: {advice}"
    return f"Cases judged in both runs: {comparison.judged_in_both}; {counts}.{why}"
