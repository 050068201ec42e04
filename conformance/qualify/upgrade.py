"""Gathers the evidence for `qualify --from A --to B`."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.binaries.cache import Say
from conformance.qualify import preflight
from conformance.qualify.costing import measure_cost
from conformance.qualify.disturbing import disturb
from conformance.qualify.inputs import Inputs
from conformance.qualify.options import refuse_steps
from conformance.qualify.overlapping import Run, side_by_side
from conformance.qualify.preflight_step import PreflightStep
from conformance.qualify.rehearsing import rehearse
from conformance.qualify.scenarios_step import ScenariosStep
from conformance.qualify.searching import ask_about_snapshot, search
from conformance.results.model import Report
from conformance.runner.commands import Commands
from conformance.runner.repeating import repeat_suspects
from conformance.runner.side import Side, at, names_of
from conformance.verdict.cases import disturbed_pair, suspected_failures
from conformance.verdict.evidence import (
    KUBEADM,
    NOT_REACHED,
    SKEW,
    UPGRADE,
    Evidence,
    NotRun,
    QualifyStep,
    UsedRelease,
    Why,
)

_NEED_KUBE_SCHEDULER = (QualifyStep.REHEARSAL, QualifyStep.COST, QualifyStep.SEARCH, QualifyStep.DISTURB)


class UpgradeCheck:
    """Checks one hop. The constructor gives both sides the user's settings, but starts no cluster."""

    def __init__(self, inputs: Inputs, old: Side, new: Side, baseline_folder: Path | None, say: Say) -> None:
        self._inputs, config = inputs, inputs.config
        self._old = Side.of(at(config, old.place), say).named_as(old.vendors_version)
        self._new, refusal = new, ""
        try:
            self._new = Side.of(at(config, new.place), say).named_as(new.vendors_version)
        except UsageError as error:
            refusal = str(error)
        options = inputs.options
        if config.cluster.scheduler_command:
            refuse_steps(options, "does not support --scheduler-command", *_NEED_KUBE_SCHEDULER)
        if self._new.has_programs_of(self._old):
            refuse_steps(options, "needs other programs in --to than in --from", QualifyStep.UPGRADE)
        blank = Evidence(*names_of(self._old, self._new), steps=options.steps, refusal=refusal)
        of_snapshot = NOT_REACHED if options.snapshot and blank.asks_for(QualifyStep.REHEARSAL) else None
        self.blank = replace(
            blank,
            releases=[
                UsedRelease(str(each.version), each.source, str(each.vendors_version or ""))
                for each in (old, new)
            ],
            preflight=NOT_REACHED if blank.asks_for(QualifyStep.PREFLIGHT) else None,
            snapshot=of_snapshot,
            rehearsal=of_snapshot,
            cost=inputs.blank_cost,
            later_patches=inputs.later_patches(self._new),
            search=NOT_REACHED if blank.asks_for(QualifyStep.SEARCH) else None,
        )
        self._scenarios = None
        if blank.asks_for(QualifyStep.SCENARIOS):
            self._scenarios = ScenariosStep(
                inputs, self._old.for_scenarios, self._new.for_scenarios, baseline_folder, say
            )

    def steps(
        self, commands: Commands, evidence: Evidence, among: Collection[QualifyStep] = tuple(QualifyStep)
    ) -> Iterator[Evidence]:
        """Yield the evidence so far after each step, so that an interruption loses only one step."""
        inputs, old, new = self._inputs, self._old, self._new
        asked = [step for step in among if evidence.asks_for(step)]
        if QualifyStep.PREFLIGHT in asked:
            for so_far in PreflightStep(inputs, old, new, commands).run(evidence):
                yield (evidence := so_far)
        evidence = replace(
            evidence,
            gates=preflight.gate_changes(old, new),
            lost_workarounds=list(preflight.lost_workarounds(inputs.defects, old, new)),
            deliberate_changes=list(preflight.deliberate_changes(inputs.deliberate_changes, old, new)),
        )
        yield evidence
        if evidence.refusal:
            return
        on_new, on_old = (self._scenarios.on_new, self._scenarios.on_old) if self._scenarios else (None, None)
        # In each pair, one step mostly waits. The last three need idle cores, so each runs alone.
        rounds: list[Mapping[QualifyStep, Run | None]] = [
            {QualifyStep.SCENARIOS: on_new, QualifyStep.UPGRADE: self._lifecycle},
            {QualifyStep.SCENARIOS: on_old, QualifyStep.REHEARSAL: self._rehearsal},
            {QualifyStep.COST: self._cost},
            {QualifyStep.SEARCH: self._search},
            {QualifyStep.DISTURB: self._disturb},
        ]
        if evidence.is_on_kind:
            # On kind no step mostly waits, and a cluster may not start beside another step.
            rounds = [{step: run} for each in rounds for step, run in each.items()]
        for each in rounds:
            runs = [run for step, run in each.items() if run and step in asked]
            for so_far in side_by_side(runs, commands, evidence):
                yield (evidence := so_far)

    def _lifecycle(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        yield replace(evidence, lifecycle=self._upgrade(commands))

    def _rehearsal(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        if not (file := self._inputs.options.snapshot):
            return
        yield (evidence := replace(evidence, rehearsal=rehearse(commands, self._old, self._new, file)))
        if self._inputs.config.cluster.scheduler_command:
            yield replace(evidence, snapshot=NotRun(Why.OWN_SCHEDULER))
        else:
            yield replace(evidence, snapshot=ask_about_snapshot(commands, self._old, self._new, file))

    def _cost(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        if evidence.cost == NOT_REACHED:
            yield replace(evidence, cost=measure_cost(commands, self._inputs, self._old, self._new))

    def _search(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        if self._inputs.config.cluster.scheduler_command:
            yield replace(evidence, search=NotRun(Why.OWN_SCHEDULER))
        else:
            spare_s = 0 if evidence.only else self._spare_s(commands)
            yield replace(evidence, search=search(commands, self._old, self._new, spare_s))

    def _disturb(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        if self._inputs.config.cluster.scheduler_command:
            return
        old, new = self._old, self._new
        disturbed = disturb(commands, new, evidence, self._inputs.cases, self._spare_s(commands))
        yield (evidence := replace(evidence, disturbed=disturbed))
        repeats = repeat_suspects(commands, old, new, suspected_failures(disturbed_pair(evidence)))
        yield replace(evidence, repeats=evidence.repeats | repeats)

    def _spare_s(self, commands: Commands) -> float | None:
        """Return the time that is left of --minutes, if the user gave that option."""
        return commands.left_s if self._inputs.options.minutes else None

    def _upgrade(self, commands: Commands) -> Report | NotRun:
        earlier, later = sorted((self._old, self._new), key=lambda side: side.version.rank)
        if later.has_programs_of(earlier):
            return NotRun(Why.SAME_PROGRAMS)
        arguments = [
            *later.for_scenarios.arguments,
            f"--upgrade-from={earlier.place}",
            f"--only={UPGRADE}",
            f"--only={SKEW}",
        ]
        if later.kind_config:
            arguments.append(f"--only={KUBEADM}")
        return commands.run("upgrade", "Upgrading, rolling back and upgrading again", arguments)
