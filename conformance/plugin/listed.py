"""Finds the known defects that are listed for a case, and the gates and controllers that each needs."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.base.components import API_SERVER, SCHEDULER
from conformance.base.data import KNOWN_DEFECTS, cluster_data
from conformance.base.errors import UsageError
from conformance.base.gates import gates_of
from conformance.base.ids import split_point
from conformance.plugin.case import Case
from conformance.plugin.config import RunConfig
from conformance.plugin.selection import suggestion
from conformance.results.defects import Defect
from conformance.results.defects_file import read_defects


class ListedDefects:
    def __init__(self, run_config: RunConfig) -> None:
        self._users = read_defects(*run_config.defects_files)
        self._all = read_defects(*run_config.defects_files, KNOWN_DEFECTS)

    def of(self, case: Case) -> list[Defect]:
        """Return the known defects that are listed for the case, whichever releases they affect."""
        listed = [with_needs(defect, case) for defect in self._all if case.matches(defect.scenario)]
        # A defect's pattern covers many injected faults, so a pass with one of them does not show a fix.
        return [replace(each, intermittent=True) for each in listed] if case.point else listed

    def remarks(self, cases: Sequence[Case], is_whole_suite: bool) -> list[str]:
        """Return a warning for each --known-defects entry that matches no collected case.

        Raise UsageError instead if the whole suite is loaded and has the entry's area (an id's first part).
        """
        areas = {case.id.partition(".")[0] for case in cases}
        remarks = []
        for defect in self._users:
            pattern, _ = split_point(defect.scenario)
            if not any(case.matches(pattern) for case in cases):
                hint = suggestion(pattern, cases)
                remarks.append(f"{defect.place}: {defect.scenario} matches no scenario of this run.{hint}")
                if is_whole_suite and defect.scenario.partition(".")[0] in areas:
                    raise UsageError(remarks[-1])
        return remarks


def with_needs(defect: Defect, case: Case | None) -> Defect:
    """Return the defect with the gates and controllers that its `triggers` and a matching `case` require.

    A gate is written as `component:Name` if it is known in which component it has to be on.
    """
    gates, controllers = list(defect.gates), defect.controllers
    for trigger in defect.triggers:
        if gate := cluster_data("defect-terms")["triggers"][trigger].get("gate"):
            # If the gate is off in the API server, it drops the trigger's field.
            gates += [gate, f"{API_SERVER}:{gate}"]
    # A pattern may cover scenarios with different needs.
    if case and split_point(defect.scenario)[0].partition("[")[0] == case.scenario.id:
        # A varied gate is needed if the entry does not match the case that has it off.
        own = dict(case.scenario.gates)
        for parameter, gate in case.scenario.vary.items():
            with_it_off = replace(case, parameters={**case.parameters, parameter: False})
            own[gate] = not with_it_off.matches(defect.scenario)
        gates += [name for name, on in gates_of(defect.component or SCHEDULER, own).items() if on]
        controllers = case.scenario.controllers
    addressed = dict.fromkeys(_addressed(gate, defect.component) for gate in gates)
    return replace(defect, gates=tuple(addressed), controllers=controllers)


def _addressed(gate: str, component: str) -> str:
    if ":" in gate:
        return gate
    known = cluster_data("gates")
    if not component and gate in known["in_scope"] and gate not in known["of_volume_controllers"]:
        component = SCHEDULER
    return f"{component}:{gate}" if component else gate
