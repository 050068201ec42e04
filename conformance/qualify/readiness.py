"""Gathers the evidence for `qualify --gate NAME`, as a production readiness review asks for it.

The core profile and the cost step run with the gate off and on, and are judged like the two sides of an
upgrade. The lifecycle cases flip the gate under traffic, and `scale.gate-cost` measures the latency and the
API calls that it adds. A snapshot and manifests serve only to match the triggers of known defects.
"""

from collections.abc import Iterator
from dataclasses import replace

from conformance.base.gates import gate_name
from conformance.binaries.cache import Say
from conformance.qualify.costing import measure_cost
from conformance.qualify.inputs import Inputs
from conformance.qualify.options import refuse_steps
from conformance.qualify.preflight import deliberate_costs
from conformance.qualify.preflight_step import PreflightStep
from conformance.results.model import Report
from conformance.runner.commands import Commands
from conformance.runner.repeating import repeat_suspects
from conformance.runner.side import Side, with_gates
from conformance.verdict.evidence import NOT_REACHED, OF_A_GATE, Evidence, NotRun, QualifyStep
from conformance.verdict.judging import suspects


class ReadinessCheck:
    """Checks one feature gate. The constructor downloads the release but starts no cluster."""

    def __init__(self, inputs: Inputs, gate: str, say: Say) -> None:
        self._inputs, self._gate, config = inputs, gate_name(gate), inputs.config
        flipping = replace(config.cluster, flip_gate=gate)
        flipping.check()
        self._flipping = Side.of(replace(config, cluster=flipping), say)
        # Repeats pin the gate instead, since --flip-gate would add the slow lifecycle.gate-flip case to each.
        flipping_config = self._flipping.for_scenarios.config
        pinned = replace(flipping_config, cluster=replace(flipping_config.cluster, flip_gate=None))
        self._off = Side.of(with_gates(pinned, {gate: False}), say, f"{self._flipping.name} with it off")
        self._on = Side.of(with_gates(pinned, {gate: True}), say, f"{self._flipping.name} with it on")
        blank = Evidence(self._off.name, self._on.name, self._gate, inputs.options.steps)
        if config.cluster.scheduler_command:
            refuse_steps(inputs.options, "does not support --scheduler-command", QualifyStep.COST)
        self.blank = replace(
            blank,
            later_patches=inputs.later_patches(self._on),
            cost=inputs.blank_cost,
            deliberate_changes=deliberate_costs(inputs.deliberate_changes, self._gate),
        )

    def steps(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        """Yield the evidence so far after each step, so that an interruption loses only one step."""
        if evidence.asks_for(QualifyStep.PREFLIGHT):
            yield (evidence := replace(evidence, preflight=NOT_REACHED))
            for so_far in PreflightStep(self._inputs, self._off, self._on, commands).run(evidence):
                yield (evidence := so_far)
        if evidence.refusal:
            return
        if evidence.asks_for(QualifyStep.UPGRADE):
            arguments = [*self._flipping.for_scenarios.arguments, *(f"--only={each}" for each in OF_A_GATE)]
            report = commands.run("gate", "Flipping the gate, upgrading and measuring its cost", arguments)
            yield (evidence := replace(evidence, lifecycle=report))
        if evidence.cost == NOT_REACHED:
            yield (
                evidence := replace(evidence, cost=measure_cost(commands, self._inputs, self._off, self._on))
            )
        if not evidence.asks_for(QualifyStep.SCENARIOS):
            return
        arguments = [*self._flipping.for_scenarios.arguments, *self._inputs.selection]
        report = commands.run("cases", "Running the core profile off and on", arguments)
        if isinstance(report, NotRun):
            yield replace(evidence, before=report, after=report)
            return
        yield (
            evidence := replace(evidence, before=self._half(report, False), after=self._half(report, True))
        )
        yield (
            evidence := replace(evidence, defects=self._inputs.listed_defects(evidence, self._off, self._on))
        )
        off, on = self._off.for_scenarios, self._on.for_scenarios
        yield replace(evidence, repeats=repeat_suspects(commands, off, on, suspects(evidence)))

    def _half(self, report: Report, on: bool) -> Report:
        """Return the cases that ran with the gate set to `on`, under their ids without --flip-gate."""
        cases = []
        for case in report.scenarios:
            if not case.is_live_flip and case.gates.get(self._gate, on) == on:
                id = case.flip["case"] if case.flip and case.id not in self._inputs.cases else case.id
                cases.append(replace(case, id=id))
        return replace(report, scenarios=cases)
