"""Gathers the evidence for `qualify --from A --to B`."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.base.errors import UsageError
from conformance.binaries.cache import Say
from conformance.output.reports import begin_run
from conformance.providers.options import Place
from conformance.qualify import baseline, preflight
from conformance.qualify.disturbing import disturb
from conformance.qualify.folder import NEW, OLD
from conformance.qualify.inputs import Inputs
from conformance.qualify.rehearsing import rehearse
from conformance.qualify.searching import ask_about_snapshot, search
from conformance.results.model import Report
from conformance.runner.commands import Commands
from conformance.runner.repeating import repeat_suspects
from conformance.runner.side import Side, at, without_settings
from conformance.verdict.cases import disturbed_pair, suspected_failures
from conformance.verdict.evidence import NOT_REACHED, SKEW, UPGRADE, Evidence, NotRun, Why
from conformance.verdict.judging import suspects


class UpgradeCheck:
    """Checks one upgrade. The constructor downloads both releases but starts no cluster."""

    def __init__(self, inputs: Inputs, old: Place, new: Place, say: Say) -> None:
        self._inputs, config = inputs, inputs.config
        old_place = Side.of(without_settings(config, old, "--from", say), say).place
        self._new = Side.of(without_settings(config, new, "--to", say), say)
        self._old, refusal = Side.of(at(config, old_place), say), ""
        try:
            self._new = Side.of(at(config, self._new.place), say)
        except UsageError as error:
            refusal = str(error)
        self._baseline = baseline.reusable(inputs.options.baseline, self._old, config, say)
        self.blank = Evidence(
            self._old.name,
            self._new.name,
            refusal=refusal,
            snapshot=NOT_REACHED if inputs.options.snapshot else None,
            rehearsal=NOT_REACHED if inputs.options.snapshot else None,
            search=NOT_REACHED,
        )

    def steps(self, commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
        """Yield the evidence so far after each step, so that an interruption loses only one step."""
        inputs, old, new = self._inputs, self._old, self._new
        evidence = replace(
            evidence,
            gates=list(preflight.gate_changes(old, new)),
            lost_workarounds=list(preflight.lost_workarounds(inputs.defects, old, new)),
            deliberate_changes=list(preflight.deliberate_changes(inputs.deliberate_changes, old, new)),
        )
        if self._baseline:
            commands.begin_log(OLD, "It is from --baseline.")
            begin_run(commands.out / OLD, self._baseline, link_as_latest=False)
            evidence = replace(evidence, before=self._baseline, has_baseline=True)
        yield evidence
        if evidence.refusal:
            return
        yield (evidence := replace(evidence, after=self._core_profile(commands, NEW, new)))
        yield (evidence := replace(evidence, before=self._baseline or self._core_profile(commands, OLD, old)))
        if isinstance(evidence.after, Report):
            yield (evidence := replace(evidence, defects=inputs.listed_defects(evidence, old, new)))
            repeats = repeat_suspects(commands, old, new, suspects(evidence))
            yield (evidence := replace(evidence, repeats=repeats))
        yield (evidence := replace(evidence, lifecycle=self._upgrade(commands)))
        if file := inputs.options.snapshot:
            yield (evidence := replace(evidence, rehearsal=rehearse(commands, old, new, file)))
        if inputs.config.cluster.scheduler_command:
            skipped = NotRun(Why.OWN_SCHEDULER)
            yield replace(evidence, search=skipped, snapshot=skipped if inputs.options.snapshot else None)
            return
        if file := inputs.options.snapshot:
            yield (evidence := replace(evidence, snapshot=ask_about_snapshot(commands, old, new, file)))
        yield (evidence := replace(evidence, search=search(commands, old, new, is_brief=bool(evidence.only))))
        yield (evidence := replace(evidence, disturbed=disturb(commands, new, evidence)))
        repeats = repeat_suspects(commands, old, new, suspected_failures(disturbed_pair(evidence)))
        yield replace(evidence, repeats=evidence.repeats | repeats)

    def _core_profile(self, commands: Commands, name: str, side: Side) -> Report | NotRun:
        arguments = [*side.arguments, *self._inputs.selection]
        return commands.run(name, f"Running the core profile on {side.name}", arguments)

    def _upgrade(self, commands: Commands) -> Report | NotRun:
        earlier, later = sorted((self._old, self._new), key=lambda side: side.version.rank)
        if later.has_programs_of(earlier):
            return NotRun(Why.SAME_PROGRAMS)
        if later.version.minor - earlier.version.minor > 1:
            return NotRun(Why.NOT_ADJACENT)
        arguments = [
            *later.arguments,
            f"--upgrade-from={earlier.place}",
            f"--only={UPGRADE}",
            f"--only={SKEW}",
        ]
        return commands.run("upgrade", "Upgrading, rolling back and upgrading again", arguments)
