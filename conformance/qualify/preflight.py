"""Lists what differs between two releases without running a case: gates, workarounds, intended changes.

The removal of a gate that the old release had already locked is not noticed.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.data import cluster_data
from conformance.base.gates import format_gates, gate_name
from conformance.binaries.programs import Programs
from conformance.results.defects import UNREPORTED, Defect
from conformance.runner.side import Side
from conformance.verdict.evidence import DeliberateChange, GateChange, LostWorkaround


def defaults_of(programs: Programs) -> dict[str, bool]:
    """Return the default of each gate that is alpha or beta, and not locked."""
    return {gate: on for name in KUBE_COMPONENTS for gate, on in programs[name].gate_defaults.items()}


def is_in_scope(gate: str) -> bool:
    """Return whether the gate is about scheduling or storage. One that gates.yaml lacks counts as such."""
    known = cluster_data("gates")
    return gate in known["in_scope"] or gate not in known["names"]


def gate_changes(old: Side, new: Side) -> list[GateChange]:
    before, after = defaults_of(old.programs), defaults_of(new.programs)
    users = set(map(gate_name, old.spec.run_gates))

    def change_of(gate: str) -> GateChange | None:
        matters = is_in_scope(gate) or gate in users
        if gate not in after:
            return GateChange(gate, _after_beta(gate, new), before[gate], matters)
        if after[gate] != (before[gate] if gate in before else _is_stable(gate, old)):
            return GateChange(gate, "default-on" if after[gate] else "default-off", None, matters)
        return None

    # A gate that only one side lists takes several runs of the programs.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(filter(None, pool.map(change_of, sorted({*before, *after}))))


def lost_workarounds(defects: Sequence[Defect], old: Side, new: Side) -> Iterator[LostWorkaround]:
    """Yield the gate settings that avoid a defect of the new release, but that only the old one accepts."""
    avoided: dict[str, dict[str, Defect]] = {}
    for each in defects:
        if each.cure and each.affects(new.stands_for):
            avoided.setdefault(format_gates(each.cure), {})[each.id] = each
    for setting, own in avoided.items():
        gates = next(iter(own.values())).cure
        if old.provider.takes(gates) and not new.provider.takes(gates):
            yield LostWorkaround(setting, [each.summary or each.scenario for each in own.values()])


def deliberate_changes(changes: Sequence[Defect], old: Side, new: Side) -> Iterator[DeliberateChange]:
    for each in changes:
        if each.affects(old.stands_for) != each.affects(new.stands_for):
            yield _as_evidence(each, is_undone=each.affects(old.stands_for))


def deliberate_costs(changes: Sequence[Defect], gate: str) -> list[DeliberateChange]:
    """Return the rises in cost that the gate is meant to bring."""
    return [_as_evidence(each, False) for each in changes if each.up_to and gate_name(each.gate) == gate]


def _as_evidence(change: Defect, is_undone: bool) -> DeliberateChange:
    upstream = "" if change.upstream == UNREPORTED else change.upstream
    costs = change.found_as if change.up_to else ()
    return DeliberateChange(change.scenario, change.summary, upstream, is_undone, costs, change.up_to)


def _is_stable(gate: str, side: Side) -> bool:
    return side.programs[KUBE_COMPONENTS[0]].is_stable_and_on(gate)


def _after_beta(gate: str, new: Side) -> str:
    """Return what has become of a gate that the new release no longer lists as alpha or beta."""
    match [on for on in (True, False) if new.provider.takes({gate: on})]:
        case []:
            return "removed"
        case [on]:
            return "locked-on" if on else "locked-off"
    return "stable" if _is_stable(gate, new) else "deprecated"
