"""The grid of report.html, with a row for each scenario and a column for each version and gate state."""

import re
from collections import defaultdict

from conformance.base.ids import split_point
from conformance.results.model import RED, CaseResult, Outcome, Report

STATES = DEFAULT, ON, OFF, MIXED = "gates at default", "gate on", "gate off", "gates on and off"
WORST_FIRST: tuple[str, ...] = (*RED, Outcome.KNOWN_DEFECT, Outcome.FIXED, Outcome.PASSED, Outcome.SKIPPED)


def rows(report: Report) -> dict[str, list[CaseResult]]:
    """Return the cases of each scenario. Among scenarios and among their cases, the worst come first."""
    cases = defaultdict(list)
    for case in sorted(report.scenarios, key=lambda case: (WORST_FIRST.index(case.outcome), case.id)):
        cases[split_point(case.id)[0].partition("[")[0]].append(case)
    return cases


def columns(report: Report) -> list[tuple[str, str]]:
    """Return each version and gate state that some case has, the oldest version first."""
    used = {(case.version, gate_state(case)) for case in report.scenarios}
    versions = sorted(report.versions, key=lambda text: list(map(int, re.findall("[0-9]{1,9}", text))))
    return [(version, state) for version in versions for state in STATES if (version, state) in used]


def cell(cases: list[CaseResult], version: str, state: str) -> list[CaseResult]:
    found = (case for case in cases if case.version == version and gate_state(case) == state)
    return sorted(found, key=lambda case: case.id)


def gate_state(case: CaseResult) -> str:
    values = {case.flip["on"]} if case.flip else set(case.gates.values())
    if len(values) == 1:
        return ON if True in values else OFF
    return MIXED if values else DEFAULT


def label(case: CaseResult) -> str:
    """Return the parameters and the fault point that tell the case from the others in its cell."""
    undisturbed, point = split_point(case.id)
    return " ".join(filter(None, [undisturbed.partition("[")[2].removesuffix("]"), point]))


def anchor(case: CaseResult) -> str:
    """Return an HTML id for the case. It is the same in every run, so that a link can be shared."""
    return re.sub(r"[^A-Za-z0-9.=,\[\]-]", lambda each: f"_{ord(each[0]):x}_", f"{case.id}-{case.version}")
