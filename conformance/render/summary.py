"""summary.md, for the page of a CI job."""

from collections import Counter
from collections.abc import Iterator, Sequence

from conformance.base.text import count_of, without_links
from conformance.render import advice
from conformance.render.markdown import block, code, escaped, links, table_lines
from conformance.render.tables import tables
from conformance.results.defect_notes import SEVERITIES, UNRATED
from conformance.results.model import GREEN, CaseResult, Outcome, Report

# GitHub drops a summary of over 1 MiB.
_MOST_FAILURES, _MOST_ROWS, _LONGEST_REASON, _LONGEST_CELL = 25, 100, 3000, 300


def summary(report: Report) -> str:
    parts = [
        f"## Kubernetes {escaped(report.release_name)}: {report.result}",
        f"**{report.tally}.** Written {escaped(report.written)}."
        if report.written
        else f"**{report.tally}.**",
        "\n".join(f"- {_with_code(line)}" for line in (*advice.to_do(report), *advice.faked(report))),
        *_by_version(report),
        *_failures(advice.red_groups(report)),
        *_flips(report),
    ]
    for table in tables(report):
        rows = [[code(name), *cells] for name, *cells in table.lines]
        parts += [f"### {table.title}", _table(table.head, rows)]
    rows = [
        [
            defect["severity"] if defect["severity"] in SEVERITIES else UNRATED,
            " ".join([_cell(defect["summary"]), *links([defect["upstream"]])]),
            escaped(defect["advice"]),
            f"{code(case.id)} on {code(case.version)}" + f" and {len(others)} more" * bool(others),
        ]
        for defect, (case, *others) in advice.by_defect(report)
    ]
    title = f"{Outcome.KNOWN_DEFECT}: {count_of(report.counts[Outcome.KNOWN_DEFECT])}"
    parts += _folded(title, ["Severity", "Defect", "What it means", "Shown by"], rows)
    rows = [
        [
            code(case.id),
            code(case.version),
            " ".join([_cell(without_links(case.headline)), *links(case.links)]),
        ]
        for case in sorted(report.scenarios, key=lambda case: case.id)
        if case.outcome == Outcome.FIXED
    ]
    parts += _folded(f"{Outcome.FIXED}: {count_of(len(rows))}", ["Case", "Version", "Bug"], rows)
    rows = [
        [str(len(cases)), _cell(cases[0].headline)] for cases in advice.by_reason(report, Outcome.SKIPPED)
    ]
    parts += _folded(f"skipped: {count_of(report.counts[Outcome.SKIPPED])}", ["Cases", "Reason"], rows)
    for field in ("taken", "replaced"):
        rows = [[code(line[:_LONGEST_CELL])] for line in report.configured(field)]
        parts += _folded(f"{field}: {count_of(len(rows), 'setting')} of yours", ["Setting"], rows)
    return "\n\n".join(parts) + "\n"


def _with_code(line: str) -> str:
    """Advice has commands in backticks."""
    return "".join(code(part) if i % 2 else _spaced(part) for i, part in enumerate(line.split("`")))


def _spaced(text: str) -> str:
    return " " * text.startswith(" ") + escaped(text) + " " * text.endswith(" ")


def _by_version(report: Report) -> Iterator[str]:
    if len(report.versions) > 1:
        counts = Counter((case.version, case.outcome) for case in report.scenarios)
        outcomes = [outcome for outcome in Outcome if report.counts[outcome]]
        rows = [
            [code(each), *(str(counts[each, outcome]) for outcome in outcomes)] for each in report.versions
        ]
        yield _table(["Version", *outcomes], rows)


def _failures(groups: Sequence[Sequence[CaseResult]]) -> Iterator[str]:
    for case, *others in groups[:_MOST_FAILURES]:
        more = f" and {count_of(len(others))} more" if others else ""
        yield f"### {case.outcome}: {code(case.id)} on {code(case.version)}{more}"
        bundle = f"\nBundle: {case.bundle}" if case.bundle else ""
        yield block(f"{case.reason[:_LONGEST_REASON]}\n\nRerun: {case.rerun}{bundle}")
    if left := groups[_MOST_FAILURES:]:
        yield f"report.html has {count_of(sum(map(len, left)))} more that went wrong."


def _flips(report: Report) -> Iterator[str]:
    if report.flipped_gate:
        yield f"### {code(report.flipped_gate)} off and on"
        differences = report.flip_differences
        yield f"{count_of(len(report.flip_pairs))} ran both ways. Outcomes differ in {len(differences)}."
        if differences:
            rows = [[code(pair.case), code(pair.version), pair.off, pair.on] for pair in differences]
            yield _table(["Case", "Version", "Off", "On"], rows)
        both_ways = {(pair.case, pair.version) for pair in report.flip_pairs if {pair.off, pair.on} <= GREEN}
        passed = {
            (case.flip["case"] if case.flip else case.id, case.version): case.meaning
            for case in report.scenarios
            if ((case.flip["case"], case.version) in both_ways if case.flip else case.is_live_flip)
            and case.outcome in GREEN
        }
        rows = [
            [code(id), code(version), _cell(meaning)] for (id, version), meaning in sorted(passed.items())
        ]
        yield from _folded(f"passed off and on: {count_of(len(rows))}", ["Case", "Version", "Meaning"], rows)


def _folded(title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"<details><summary>{title}</summary>", _table(head, rows), "</details>"] if rows else []


def _cell(text: str) -> str:
    return escaped(text[:_LONGEST_CELL])


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    more = ["", f"report.html has {len(rows) - _MOST_ROWS} more."] * (len(rows) > _MOST_ROWS)
    return "\n".join(table_lines(head, rows[:_MOST_ROWS]) + more)
