"""The scale profile's cases side by side."""

from conformance.report.model import UNJUDGED, CaseResult, Report

COLUMNS = {
    "pods": "Pods",
    "bound": "Bound",
    "rejections": "Rejections",
    "wall_s": "Seconds",
    "to_99_percent_s": "To 99 %",
    "pods_per_s": "Pods/s",
    "slowdown": "Slowdown",
}

_FILL, _NO_VOLUMES = "scale.fill[", "scale.no-volumes["


def add_slowdowns(report: Report) -> None:
    """How many times faster as many pods without volumes were bound, where the run has that case too."""
    plain = {_setting(case): case.figures["pods_per_s"] for case in _timed(report, _NO_VOLUMES)}
    for case in _timed(report, _FILL):
        if rate := plain.get(_setting(case)):
            case.measurements["slowdown"] = round(rate / case.figures["pods_per_s"], 2)


def contrast(report: Report) -> list[list[str]]:
    """A line for each case that timed its pods: its name, then the columns."""
    in_matrix = len(report.versions) > 1
    return [
        [
            f"{case.id} on {case.version}" if in_matrix else case.id,
            *(f"{case.figures[name]:.10g}" if name in case.figures else "-" for name in COLUMNS),
        ]
        for case in sorted(
            report.scenarios, key=lambda case: (case.version, case.figures.get("pods", 0), case.id)
        )
        if case.chart
    ]


def _timed(report: Report, prefix: str) -> list[CaseResult]:
    return [
        case
        for case in report.scenarios
        if case.id.startswith(prefix) and case.outcome not in UNJUDGED and case.figures.get("pods_per_s")
    ]


def _setting(case: CaseResult) -> tuple[object, ...]:
    return (case.version, case.figures["nodes"], case.figures["pods"], case.flip and case.flip["on"])
