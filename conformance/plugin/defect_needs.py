"""Works out which feature gates and controllers a known defect needs."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.base.components import API_SERVER, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.gates import gates_of
from conformance.base.ids import split_point
from conformance.plugin.case import Case
from conformance.results.defects import Defect


def with_needs(defect: Defect, case: Case | None) -> Defect:
    """Return the entry with what its triggers and `case`, one of the cases that it matches, add to its needs.

    Each gate is addressed to the component in which it has to be on, where that is known.
    """
    gates, controllers = list(defect.gates), defect.controllers
    for trigger in defect.triggers:
        if gate := cluster_data("defect-terms")["triggers"][trigger].get("gate"):
            # If the gate is off in the API server, it drops the trigger's field.
            gates += [gate, f"{API_SERVER}:{gate}"]
    # A pattern may cover scenarios with different needs.
    if case and split_point(defect.scenario)[0].partition("[")[0] == case.scenario.id:
        gates += _turned_on(defect, case)
        controllers = case.scenario.controllers
    addressed = dict.fromkeys(_addressed(gate, defect.component) for gate in gates)
    return replace(defect, gates=tuple(addressed), controllers=controllers)


def _turned_on(defect: Defect, case: Case) -> Iterator[str]:
    """Yield the gates that are on, in the defect's component, in every case that the entry matches."""
    gates = dict(case.scenario.gates)
    for parameter, gate in case.scenario.vary.items():
        with_it_off = replace(case, parameters={**case.parameters, parameter: False})
        gates[gate] = not with_it_off.matches(defect.scenario)
    yield from (name for name, on in gates_of(defect.component or SCHEDULER, gates).items() if on)


def _addressed(gate: str, component: str) -> str:
    if ":" in gate:
        return gate
    known = cluster_data("gates")
    if not component and gate in known["in_scope"] and gate not in known["of_volume_controllers"]:
        component = SCHEDULER
    return f"{component}:{gate}" if component else gate
