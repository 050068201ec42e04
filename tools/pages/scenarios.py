"""Makes the page that lists every scenario, from their declarations."""

from collections.abc import Sequence
from itertools import groupby

from conformance.base.gates import gate_name
from conformance.base.text import count_of
from conformance.plugin.case import Case, spelled
from conformance.plugin.config import PROFILES, RunConfig
from conformance.render.markdown import links
from conformance.runner import driver
from tools.pages.writing import table

_INTRODUCTION = """# Scenarios

`make docs` writes this page from the scenarios' declarations. Do not edit it.

A scenario has a case for each of its parameters, such as a gate on and off. It is skipped outside its
releases, and where [the provider](../reference.md#providers) lacks something that it needs.
`conformance list` shows both. [The matrix](matrix.md) has their outcomes by release.
"""


def page() -> str:
    cases = driver.collect([], RunConfig(named_profiles=("all",)))[0]
    parts = [_INTRODUCTION]
    for profile in PROFILES:
        own = sorted(
            (case for case in cases if case.scenario.profile == profile), key=lambda c: c.scenario.id
        )
        scenarios = [list(group) for _, group in groupby(own, lambda case: case.scenario.id)]
        parts += [
            f"## Profile {profile}\n",
            f"{count_of(len(scenarios), 'scenario')}, {count_of(len(own))}.\n",
        ]
        for area, rows in groupby(scenarios, lambda group: group[0].id.partition(".")[0]):
            if area != profile:
                parts.append(f"### {area}\n")
            parts.append(table(["Scenario", "What must hold", "Releases", "Gates"], map(_row, rows)))
    return "\n".join(parts)


def _row(cases: Sequence[Case]) -> list[str]:
    scenario = cases[0].scenario
    bounds = [
        f"{word} {bound}" for word, bound in (("from", scenario.since), ("to", scenario.until)) if bound
    ]
    gates = [f"{gate_name(gate)} {spelled(on)}" for gate, on in scenario.gates.items()]
    gates += [f"{gate_name(gate)} on and off" for gate in scenario.vary.values()]
    meaning = " ".join([scenario.meaning, *links(scenario.upstream)])
    return [f"`{scenario.id}`", meaning, " ".join(bounds) or "all", ", ".join(gates)]
