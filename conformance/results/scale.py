"""What the scale profile measures across its cases."""

from conformance.results.model import UNJUDGED, CaseResult, Report

_FILL, _NO_VOLUMES = "scale.fill[", "scale.no-volumes["


def add_slowdowns(report: Report) -> None:
    """How many times faster as many pods without volumes were bound, where the run has that case too."""
    plain = {_setting(case): case.figures["pods_per_s"] for case in _timed(report, _NO_VOLUMES)}
    for case in _timed(report, _FILL):
        if rate := plain.get(_setting(case)):
            case.measurements["slowdown"] = round(rate / case.figures["pods_per_s"], 2)


def _timed(report: Report, prefix: str) -> list[CaseResult]:
    judged = (case for case in report.scenarios if case.outcome not in UNJUDGED)
    return [case for case in judged if case.id.startswith(prefix) and case.figures.get("pods_per_s")]


def _setting(case: CaseResult) -> tuple[object, ...]:
    return (case.version, case.figures["nodes"], case.figures["pods"], case.flip and case.flip["on"])
