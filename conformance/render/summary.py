"""Writes summary.md, for the page of a CI job."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from conformance.base.text import count_of
from conformance.compare.flips import flip_pairs
from conformance.render import advice
from conformance.render.markdown import block, code, escaped, escaped_around_code, links, table_lines
from conformance.render.reasons import explanation
from conformance.render.tables import tables
from conformance.results.model import GREEN, RED, Outcome, Report

# GitHub drops a summary of over 1 MiB.
_MOST_FAILURES, _MOST_ROWS, _LONGEST_REASON, _LONGEST_CELL = 25, 100, 3000, 300


def summary(report: Report) -> str:
    written = f" Written {escaped(report.written)}." if report.written else ""
    lines = (*advice.to_do(report), *advice.faked(report))
    parts = [
        f"## Kubernetes {escaped(report.release_name)}: {report.result}",
        f"**{report.tally}.**{written}",
        "\n".join(f"- {escaped_around_code(line)}" for line in lines),
        *_by_version(report),
        *_failures(report),
    ]
    for table in tables(report):
        rows = [[code(name), *cells] for name, *cells in table.lines]
        parts += [f"### {escaped(table.title)}", table.note, *_table(table.head, rows)]
    parts += [*_passed_both_ways(report), *_defects(report)]
    rows = [
        [code(case.id), code(case.version), _cell(case.headline, case.links)]
        for case in sorted(report.scenarios, key=lambda case: case.id)
        if case.outcome == Outcome.FIXED
    ]
    parts += _folded(f"fixed: {count_of(len(rows))}", ["Case", "Version", "Bug"], rows)
    skips = advice.by_reason(report, Outcome.SKIPPED)
    rows = [[str(len(cases)), _cell(cases[0].headline)] for cases in skips]
    parts += _folded(f"skipped: {count_of(report.counts[Outcome.SKIPPED])}", ["Cases", "Reason"], rows)
    for field, title in advice.SETTINGS_TITLES.items():
        rows = [[code(line[:_LONGEST_CELL])] for line in report.configured(field)]
        parts += _folded(f"{title}: {len(rows)}", ["Setting"], rows)
    return "\n\n".join(parts) + "\n"


def _by_version(report: Report) -> list[str]:
    counts = Counter((case.version, case.outcome) for case in report.scenarios)
    outcomes = [outcome for outcome in Outcome if report.counts[outcome]]
    rows = [[code(each), *(str(counts[each, outcome]) for outcome in outcomes)] for each in report.versions]
    return _table(["Version", *outcomes], rows) if len(rows) > 1 else []


def _failures(report: Report) -> Iterator[str]:
    groups = advice.by_reason(report, *RED)
    for case, *others in groups[:_MOST_FAILURES]:
        more = f" and {count_of(len(others))} more" if others else ""
        yield f"### {case.outcome}: {code(case.id)} on {code(case.version)}{more}"
        yield block(explanation(replace(case, reason=case.reason[:_LONGEST_REASON])))
    if left := groups[_MOST_FAILURES:]:
        yield f"report.html has {count_of(sum(map(len, left)))} more that went wrong."


def _passed_both_ways(report: Report) -> list[str]:
    """List the cases that passed with the gate of --flip-gate both off and on."""
    pairs = {(pair.case, pair.version) for pair in flip_pairs(report) if {pair.off, pair.on} <= GREEN}
    meanings = {}
    for case in report.scenarios:
        if case.flip and (case.flip["case"], case.version) in pairs:
            meanings[case.flip["case"], case.version] = case.meaning
        elif case.is_live_flip and case.outcome in GREEN and report.flipped_gate:
            meanings[case.id, case.version] = case.meaning
    rows = [[code(id), code(version), _cell(meaning)] for (id, version), meaning in sorted(meanings.items())]
    return _folded(f"passed off and on: {count_of(len(rows))}", ["Case", "Version", "Meaning"], rows)


def _defects(report: Report) -> list[str]:
    rows = [
        [
            _cell(defect.severity),
            _cell(defect.summary, [defect.upstream]),
            escaped(defect.advice),
            f"{code(case.id)} on {code(case.version)}" + (f" and {len(others)} more" if others else ""),
        ]
        for defect, (case, *others) in advice.by_defect(report)
    ]
    title = f"known-defect: {count_of(report.counts[Outcome.KNOWN_DEFECT])}"
    return _folded(title, ["Severity", "Defect", "What it means", "Shown by"], rows)


def _folded(title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *_table(head, rows), "</details>"] if rows else []


def _cell(text: str, addresses: Sequence[str] = ()) -> str:
    return " ".join([escaped(text[:_LONGEST_CELL]), *links(addresses)])


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the paragraphs that show a table. A table with no rows has none."""
    paragraphs = ["\n".join(table_lines(head, rows[:_MOST_ROWS]))] if rows else []
    if len(rows) > _MOST_ROWS:
        paragraphs.append(f"report.html has {len(rows) - _MOST_ROWS} more.")
    return paragraphs
