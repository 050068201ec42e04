"""Cases that measure the same things, side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from conformance.results.model import CaseResult, Report


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    head: list[str]
    lines: list[list[str]]
    cases: list[CaseResult]


@dataclass(frozen=True)
class _Layout:
    title: str
    note: str
    key: str
    """A case belongs here if it has this measurement."""
    columns: Mapping[str, str]


_LAYOUTS = (
    _Layout(
        "Scale",
        "Seconds run from the first creation to the last binding. "
        "Slowdown is against as many pods without volumes.",
        "pods_per_s",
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
    _Layout(
        "Rollouts",
        "The first three columns are peaks. Calls are those to the fake storage API.",
        "peak_unavailable",
        {
            "peak_unavailable": "Unavailable",
            "peak_detaches": "Detaching",
            "peak_calls": "Calls/s",
            "retries": "Retries",
            "throttled": "Throttled",
            "rollout_s": "Seconds",
        },
    ),
    _Layout(
        "Scale-ups",
        "The last column is for as many pods that lack CPU, of which the autoscaler has a linear model.",
        "linear_rounds",
        {"nodes_added": "Nodes added", "rounds": "Rounds", "linear_rounds": "With a linear model"},
    ),
)


def tables(report: Report) -> Iterator[Table]:
    in_matrix = len(report.versions) > 1
    ordered = sorted(report.scenarios, key=lambda case: (case.version, case.figures.get("pods", 0), case.id))
    for layout in _LAYOUTS:
        cases = [case for case in ordered if layout.key in case.figures]
        lines = [
            [
                f"{case.id} on {case.version}" if in_matrix else case.id,
                *(f"{case.figures[name]:.10g}" if name in case.figures else "-" for name in layout.columns),
            ]
            for case in cases
        ]
        if cases:
            yield Table(layout.title, layout.note, ["Case", *layout.columns.values()], lines, cases)
