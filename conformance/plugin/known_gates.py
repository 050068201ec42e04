"""Tells a misspelt feature gate from one that this release merely lacks."""

from collections.abc import Iterable, Sequence

from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.plugin.case import Case
from conformance.providers.provider import Provider


def check_gates_exist(cases: Iterable[Case], providers: Sequence[Provider]) -> None:
    known = set(cluster_data("gates")["names"])
    for scenario in (case.scenario for case in cases):
        # A scenario about other releases may name a gate that only those have.
        if any(scenario.describes(provider.version) for provider in providers):
            for gate in scenario.gate_names:
                if gate not in known and not any(provider.has_gate(gate) for provider in providers):
                    raise UsageError(
                        f"{scenario.call.place}: {scenario.id} names the feature gate {gate}, which neither "
                        f"a known release nor the programs under test have.{did_you_mean(gate, known)} "
                        "If it is of a later release, say so with since=."
                    )
