"""Scenarios against versions and gate states."""

import re
from collections import defaultdict
from dataclasses import dataclass

from conformance.base.ids import split_point
from conformance.results.model import RED, CaseResult, Outcome, Report

DEFAULT, ON, OFF, MIXED = "gates at default", "gate on", "gate off", "gates on and off"
WORST_FIRST = (*RED, Outcome.KNOWN_DEFECT, Outcome.FIXED, Outcome.PASSED, Outcome.SKIPPED)

_STATES = (DEFAULT, ON, OFF, MIXED)

Column = tuple[str, str]
"""A version and a gate state."""


@dataclass(frozen=True)
class Cell:
    case: CaseResult
    anchor: str
    state: str
    label: str
    """What tells it from the others in its place."""


@dataclass(frozen=True)
class GridRow:
    scenario: str
    cells: dict[Column, list[Cell]]

    @property
    def all(self) -> list[Cell]:
        return sorted((cell for cells in self.cells.values() for cell in cells), key=lambda c: _rank(c.case))

    @property
    def gates(self) -> list[str]:
        return sorted({gate for cell in self.all for gate in cell.case.gates})


@dataclass(frozen=True)
class Grid:
    states: dict[str, list[str]]
    """Those that occur, by version."""
    rows: list[GridRow]

    @property
    def columns(self) -> list[Column]:
        return [(version, state) for version, states in self.states.items() for state in states]

    @property
    def all_states(self) -> list[str]:
        return sorted({state for _, state in self.columns}, key=_STATES.index)


def grid_of(report: Report) -> Grid:
    places: dict[str, dict[Column, list[CaseResult]]] = defaultdict(lambda: defaultdict(list))
    for case in sorted(report.scenarios, key=lambda case: case.id):
        places[split_point(case.id)[0].partition("[")[0]][case.version, _state(case)].append(case)
    rows = [
        GridRow(scenario, {column: _cells(cases, column[1]) for column, cases in columns.items()})
        for scenario, columns in places.items()
    ]
    used = {column for row in rows for column in row.cells}
    versions = sorted(
        report.versions, key=lambda text: [int(each) for each in re.findall("[0-9]{1,9}", text)]
    )
    return Grid(
        {version: [state for state in _STATES if (version, state) in used] for version in versions},
        sorted(rows, key=lambda row: _rank(row.all[0].case)),
    )


def anchor(case: CaseResult) -> str:
    """The same from run to run, so that a link to a case can be shared."""
    return re.sub(r"[^A-Za-z0-9.=,\[\]-]", lambda each: f"_{ord(each[0]):x}_", f"{case.id}-{case.version}")


def _cells(cases: list[CaseResult], state: str) -> list[Cell]:
    return [Cell(case, anchor(case), state, _label(case) if len(cases) > 1 else "") for case in cases]


def _label(case: CaseResult) -> str:
    undisturbed, point = split_point(case.id)
    return " ".join(filter(None, [undisturbed.partition("[")[2].removesuffix("]"), point]))


def _state(case: CaseResult) -> str:
    values = {case.flip["on"]} if case.flip else set(case.gates.values())
    if len(values) == 1:
        return ON if True in values else OFF
    return MIXED if values else DEFAULT


def _rank(case: CaseResult) -> int:
    return WORST_FIRST.index(Outcome(case.outcome))
