"""Writes a finding as a scenario that `conformance run` can run."""

import json
from collections.abc import Mapping

from conformance.base.text import printable
from conformance.explore.options import DIFFERS, STALE, STRANDED, UNSETTLED
from conformance.explore.triage import Finding
from conformance.steps.model import Step

_SCENARIO = """from conformance import {imports}StepRunner, World, scenario


@scenario("explored.{id}", needs={needs}{gates})
def test_finding(world: World) -> None:
    {meaning}
{body}
"""
_ENDINGS = {
    STRANDED: "runner.expect_nobody_stranded()",
    STALE: "runner.expect_nothing_stale()",
    UNSETTLED: "runner.expect_settled()",
    DIFFERS: "runner.answers()",
}


def scenario_file(finding: Finding, gates: Mapping[str, bool]) -> str:
    symptom, case = finding.symptom, finding.trial.case
    oracle = symptom.kind if symptom.kind in _ENDINGS else case.oracles[0]
    ending = _ENDINGS[oracle]
    if symptom.kind == DIFFERS and (difference := symptom.difference):
        ending = f"runner.expect_answer({difference.name!r}, {difference.part!r}, {difference.there!r})"
    body = ["runner = StepRunner(world, asks=True)" if case.asks else "runner = StepRunner(world)"]
    if oracle == STALE:
        body.append("world.scheduler.start()")
    body += [*map(_call, case.steps), ending]
    needs = "StepRunner.NEEDS_TO_ASK" if case.asks else "StepRunner.NEEDS"
    return _SCENARIO.format(
        imports="Ability, " if case.attaches else "",
        id=finding.id,
        needs=f"[*{needs}, Ability.SCRIPT_ATTACHER]" if case.attaches else needs,
        gates=f", gates={dict(gates)!r}" if gates else "",
        meaning=json.dumps(f"This must not happen: {printable(symptom.summary)}"),
        body="\n".join(f"    {line}" for line in body),
    )


def _call(step: Step) -> str:
    def literal(value: object) -> str:
        return json.dumps(value) if isinstance(value, str | tuple) else repr(value)

    arguments = [literal(step.name), *(f"{key}={literal(value)}" for key, value in step.items)]
    return f"runner.{step.verb}({', '.join(arguments)})"
