"""Parses feature gates. `Name` sets a gate in every component, and `component:Name` sets it in one."""

import re
from collections.abc import Iterable, Mapping

from conformance.base.components import API_SERVER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.errors import UsageError, did_you_mean

# Kubernetes accepts these spellings, except `on` and `off`. Those are added because case ids use them.
_TRUTHS = dict.fromkeys(("true", "t", "1", "on"), True) | dict.fromkeys(("false", "f", "0", "off"), False)

NOMINATE = f"{SCHEDULER}:NominatedNodeNameForExpectation"
CLEAR = f"{API_SERVER}:ClearingNominatedNodeNameAfterBinding"

Gates = Mapping[str, bool]


def gate_name(gate: str) -> str:
    return gate.rpartition(":")[2]


def gate_components(gate: str) -> tuple[str, ...]:
    component, separator, name = gate.rpartition(":")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", name):
        raise UsageError(f"{gate!r} is not a feature gate. Write Name, or {SCHEDULER}:Name.")
    if not separator:
        return KUBE_COMPONENTS
    if component not in KUBE_COMPONENTS:
        raise UsageError(
            f"Feature gate {gate} names an unknown component.{did_you_mean(component, KUBE_COMPONENTS)}"
        )
    return (component,)


def gates_of(component: str, gates: Gates) -> dict[str, bool]:
    """Return one component's gates, without prefixes. `component:Name` takes precedence over `Name`."""
    general_first = sorted(gates, key=lambda gate: ":" in gate)
    return {gate_name(gate): gates[gate] for gate in general_first if component in gate_components(gate)}


def of_kubelets(gates: Gates) -> dict[str, bool]:
    """Return the gates that also go to kubelets, which are those that name no component."""
    return {gate: on for gate, on in gates.items() if gate == gate_name(gate)}


def parse_gates(lists: Iterable[str]) -> dict[str, bool]:
    """Parse lists like `A=true,B=false`. White space also separates entries, and may surround an `=`."""
    gates: dict[str, bool] = {}
    tight = ("=".join(part.strip() for part in text.split("=")) for text in lists)
    for entry in (entry for text in tight for entry in text.replace(",", " ").split()):
        gate, _, word = entry.partition("=")
        gate_components(gate)
        if (on := _TRUTHS.get(word.lower())) is None:
            raise UsageError(f"Feature gate {entry!r} needs a value: {gate}=true or {gate}=false.")
        if gates.setdefault(gate, on) != on:
            raise UsageError(f"Feature gate {gate} is given as both true and false. Keep one.")
    return gates


def gates_in(arguments: Iterable[str]) -> dict[str, bool]:
    """Return the gates that a command line sets."""
    return parse_gates(each.partition("=")[2] for each in arguments if each.startswith("--feature-gates="))


def format_gates(gates: Gates) -> str:
    return ",".join(f"{gate}={str(on).lower()}" for gate, on in sorted(gates.items()))
