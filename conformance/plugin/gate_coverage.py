"""Finds which of a release's feature gates the scenarios set, and to which values."""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.base.components import SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.gates import gate_name
from conformance.base.versions import Version
from conformance.binaries.programs import Program, Programs
from conformance.plugin.case import Case, spelled


@dataclass(frozen=True)
class GateCoverage:
    name: str
    stage: str
    """The stage is alpha, beta, stable or locked."""
    default: bool | None
    """A program reports the default only for alpha and beta gates."""
    in_scope: bool
    """This is False for a gate that is newer than the suite's list, and so may be unrelated to scheduling."""
    scenarios: list[str]
    """The scenarios that set the gate on this release. Those that run with both values come first."""
    untested: list[str]
    """The values, `on` or `off`, that the gate can have and that no case gives it."""


def gate_coverage(programs: Programs, cases: Sequence[Case]) -> tuple[Version, list[GateCoverage]]:
    scheduler, known = programs[SCHEDULER], cluster_data("gates")
    cases = [case for case in cases if case.scenario.describes(scheduler.version)]
    names = {*known["in_scope"], *(scheduler.gate_defaults.keys() - set(known["names"]))}
    found = (_coverage(name, scheduler, cases, name in known["in_scope"]) for name in sorted(names))
    return scheduler.version, [gate for gate in found if gate]


def _coverage(name: str, program: Program, cases: Sequence[Case], in_scope: bool) -> GateCoverage | None:
    """Return the gate's coverage, or None if the release lacks the gate."""
    possible = [on for on in (True, False) if not program.refusal(name, on)]
    if not possible:
        return None
    setting = [
        (case.scenario, on)
        for case in cases
        for gate, on in case.gates.items()
        if gate_name(gate) == name and on in possible
    ]
    setting.sort(key=lambda each: (name not in map(gate_name, each[0].vary.values()), each[0].id))
    return GateCoverage(
        name,
        program.gate_stages.get(name, "stable" if len(possible) > 1 else "locked"),
        program.gate_defaults.get(name),
        in_scope,
        list(dict.fromkeys(scenario.id for scenario, _ in setting)),
        [spelled(on) for on in possible if on not in (value for _, value in setting)],
    )
