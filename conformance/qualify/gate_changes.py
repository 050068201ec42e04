"""How the feature gates of two builds differ, as their programs tell it."""

from collections.abc import Iterator, Sequence

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.data import cluster_data
from conformance.base.gates import format_gates
from conformance.base.text import count_of
from conformance.binaries.programs import Programs
from conformance.qualify.builds import Build
from conformance.qualify.model import Item
from conformance.results.defects import Defect

_STATES = {True: "on", False: "off"}


def defaults_of(programs: Programs) -> dict[str, bool]:
    """Of the gates that are alpha or beta, and not locked."""
    return {gate: on for name in KUBE_COMPONENTS for gate, on in programs[name].gate_defaults.items()}


def is_in_scope(gate: str) -> bool:
    """One that is newer than the suite's list may be about anything."""
    known = cluster_data("gates")
    return gate in known["in_scope"] or gate not in known["names"]


def gate_changes(old: Build, new: Build) -> Iterator[Item]:
    before, after = defaults_of(old.programs), defaults_of(new.programs)
    for gate in sorted({*before, *after}):
        if gate not in after:
            change, words = _fate(gate, new)
        elif after[gate] != (before[gate] if gate in before else _is_stable(gate, old)):
            change, words = f"default-{_STATES[after[gate]]}", f"is now {_STATES[after[gate]]} by default"
        else:
            continue
        was = f" It was {_STATES[before[gate]]} by default." if gate in before and gate not in after else ""
        yield Item(gate, f"{gate} {words}.{was}", facts={"change": change}, is_minor=not is_in_scope(gate))


def lost_cures(defects: Sequence[Defect], old: Build, new: Build) -> Iterator[Item]:
    """Settings that avoid a defect of the new build, and that only the old one takes."""
    cured: dict[str, dict[str, Defect]] = {}
    for each in defects:
        if each.cure and each.affects(new.version):
            cured.setdefault(format_gates(each.cure), {})[each.summary or each.scenario] = each
    for cure, own in cured.items():
        gates = next(iter(own.values())).cure
        if old.provider.takes(gates) and not new.provider.takes(gates):
            summary = (
                f"{new.version} refuses {cure}, which avoids {count_of(len(own), 'defect')} that it has."
            )
            yield Item(cure, summary, " ".join(f"{each}." for each in own), facts={"defects": list(own)})


def _is_stable(gate: str, build: Build) -> bool:
    return build.programs[KUBE_COMPONENTS[0]].is_stable_and_on(gate)


def _fate(gate: str, new: Build) -> tuple[str, str]:
    match [on for on in _STATES if new.provider.takes({gate: on})]:
        case []:
            return "removed", "is removed, and a program that is given it does not start"
        case [on]:
            return f"locked-{_STATES[on]}", f"is now locked {_STATES[on]}"
    if _is_stable(gate, new):
        return "stable", "is now stable and on by default, and can still be turned off"
    return "deprecated", "is now deprecated, and can still be set"
