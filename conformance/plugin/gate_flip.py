"""Applies --flip-gate to a selection.

Each case runs with the gate off and on, unless its scenario sets that gate. A scenario that declares `flips`
runs once and is given the gate. The suite's own live flip is added to every run.
"""

from collections.abc import Sequence
from pathlib import Path

from conformance.base.data import SCENARIOS
from conformance.plugin.declaration import Scenario

FLIPPED = "flipped"
"""The parameter of a scenario that flips a gate itself."""
SIDE = "flip_gate"
"""The parameter that is off in one run of any other case, and on in the other."""
COST = "scale.gate-cost"
"""This scenario takes minutes and the whole machine, so it runs only if the user selects it."""
_FILE = SCENARIOS / "lifecycle/test_any_gate.py"


def added_files(gate: str | None, named: Sequence[Path]) -> list[Path]:
    return [_FILE] if gate and not any(_FILE.is_relative_to(path) for path in named) else []


def selects(gate: str | None, scenario: Scenario) -> bool:
    return bool(gate and scenario.flips) and scenario.id != COST


def parameters(gate: str | None, scenario: Scenario) -> dict[str, tuple[object, ...]]:
    if scenario.flips:
        return {FLIPPED: (gate or scenario.flips,)}
    return {SIDE: (False, True)} if gate and not scenario.sets(gate) else {}
