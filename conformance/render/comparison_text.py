"""A comparison in words, for the terminal and as Markdown."""

from collections.abc import Iterator

from rich.text import Text

from conformance.base.text import count_of, one_line, without_links
from conformance.compare.comparison import Change, Comparison, Section
from conformance.compare.comparison_figures import LEAST_RUNS
from conformance.render.markdown import code, escaped, links, table_lines
from conformance.results.model import Report

_STYLES = {Section.REGRESSIONS: "bold red", Section.STILL_RED: "red", Section.FIXES: "green"}
_ADVICE = {
    Section.TOO_FEW_RUNS: (
        f"that needs {LEAST_RUNS} runs on each side. Make both runs again with --repeat {LEAST_RUNS} or more."
    ),
    Section.TOO_NOISY: (
        "the runs neither show nor rule out a change beyond the tolerance. "
        "Use a higher --repeat, idle cores or a wider --tolerance."
    ),
}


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
            [code(case), before, after, " ".join([escaped(without_links(note)), *links(upstream)]).strip()]
            for case, before, after, note, upstream in changes
        )
        lines += ["", f"## {section} ({len(changes)})", ""]
        lines += table_lines(["Case", "Before", "After", "Note"], rows)
    return "\n".join(lines) + "\n"


def _filled(comparison: Comparison) -> list[tuple[Section, list[Change]]]:
    return [(section, changes) for section, changes in comparison.sections.items() if changes]


def _title(comparison: Comparison) -> str:
    def releases(report: Report) -> str:
        return report.release_name or "of no stated version"

    return f"From Kubernetes {releases(comparison.before)} to {releases(comparison.after)}"


def _verdict(comparison: Comparison) -> str:
    counted = [Section.REGRESSIONS, Section.FIXES, Section.NEW_SKIPS]
    counted += filter(comparison.sections.get, (Section.STILL_RED, Section.NEW_DEFECTS, Section.MISSING))
    counts = "; ".join(f"{section.lower()}: {len(comparison.sections[section])}" for section in counted)
    tripped = " and ".join(comparison.tripped)
    why = f" It fails because --fail-on names {tripped}." if tripped else ""
    for section, advice in _ADVICE.items():
        if unjudged := comparison.sections[section]:
            why += f" {count_of(len(unjudged), 'measurement')} could not be judged: {advice}"
    return f"Cases judged in both runs: {comparison.judged_in_both}; {counts}.{why}"
