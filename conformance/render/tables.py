"""The tables that the terminal, summary.md and report.html all show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from conformance.base.text import count_of
from conformance.compare.flips import flip_differences, flip_pairs
from conformance.results.model import CaseResult, Report


class Table(NamedTuple):
    """A table of results. Only its title and first column can hold the user's text, and so need escaping."""

    title: str
    note: str
    head: list[str]
    lines: list[list[str]]
    cases: Sequence[CaseResult] = ()
    """The cases whose charts report.html draws below the table."""


# A case that has the measurement in the key gets a row. Each value has the title, the note and the columns.
_MEASURED = {
    "pods_per_s": (
        "Scale",
        "Seconds run from the first creation to the last binding. "
        "Slowdown compares with the same number of pods without volumes.",
        {
            "pods": "Pods",
            "bound": "Bound",
            "rejections": "Rejections",
            "wall_s": "Seconds",
            "to_99_percent_s": "To 99 %",
            "pods_per_s": "Pods/s",
            "slowdown": "Slowdown",
        },
    ),
    "peak_unavailable": (
        "Rollouts",
        "These are rollouts of nodes. The first three figures are peaks. Calls go to the fake storage API.",
        {
            "peak_unavailable": "Unavailable",
            "peak_detaches": "Detaching",
            "peak_calls": "Calls/s",
            "retries": "Retries",
            "throttled": "Throttled",
            "rollout_s": "Seconds",
        },
    ),
    "linear_rounds": (
        "Scale-ups",
        "The last column is for the same number of pods that lack CPU, which the autoscaler models linearly.",
        {"nodes_added": "Nodes added", "rounds": "Rounds", "linear_rounds": "With a linear model"},
    ),
}


def case_name(id: str, version: str, in_matrix: bool) -> str:
    return f"{id} on {version}" if in_matrix else id


def tables(report: Report) -> Iterator[Table]:
    in_matrix = len(report.versions) > 1
    ordered = sorted(report.scenarios, key=lambda case: (case.version, case.figures.get("pods", 0), case.id))
    for key, (title, note, columns) in _MEASURED.items():
        if cases := [case for case in ordered if key in case.figures]:
            lines = []
            for case in cases:
                cells = (f"{case.figures[name]:.10g}" if name in case.figures else "-" for name in columns)
                lines.append([case_name(case.id, case.version, in_matrix), *cells])
            yield Table(title, note, ["Case", *columns.values()], lines, cases)
    if report.flipped_gate:
        differences = flip_differences(report)
        lines = [[case_name(id, version, in_matrix), off, on] for id, version, off, on in differences]
        note = f"{count_of(len(flip_pairs(report)))} ran both ways. Outcomes differ in {len(lines)}."
        yield Table(f"{report.flipped_gate} off and on", note, ["Case", "Off", "On"], lines)
