"""`conformance qualify`: runs each check, stores the results (the evidence), and prints the verdict."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.base.errors import SetupError, UsageError
from conformance.base.ids import is_match
from conformance.base.options import Values
from conformance.base.text import one_line
from conformance.binaries.cache import Say
from conformance.output.folder import remove_parts
from conformance.plugin.config import RunConfig
from conformance.qualify.folder import QUALIFICATION_PARTS, Stored, conclude, write_qualification
from conformance.qualify.inputs import Inputs
from conformance.qualify.options import MINUTES, MINUTES_FOR_A_GATE, OF_A_GATE_ALONE, QualifyOptions
from conformance.qualify.readiness import ReadinessCheck
from conformance.qualify.upgrade import UpgradeCheck
from conformance.results.model import ExitCode
from conformance.runner.commands import Commands
from conformance.verdict.evidence import FailOn, NotRun, Why


def qualify(options: QualifyOptions, values: Values, unused_settings: Sequence[str], say: Say) -> ExitCode:
    config = RunConfig.from_options(values if options.gate else {**values, **dict.fromkeys(OF_A_GATE_ALONE)})
    if len(config.cluster.versions) > 1:
        raise UsageError("qualify takes one --kube-version. Run it once for each.")
    inputs = Inputs(config, options)
    for gap in inputs.workloads.gaps:
        if not any(is_match(gap.id, pattern) for pattern in inputs.accepted):
            say(one_line(f"Warning: {gap.summary} [{gap.id}]"))
    check: UpgradeCheck | ReadinessCheck
    if options.old and options.new:
        check = UpgradeCheck(inputs, options.old, options.new, say)
    else:
        check = ReadinessCheck(inputs, str(options.gate), say)
    evidence = replace(
        check.blank,
        only=config.only,
        is_tuned=not config.cluster.configuration.is_stock,
        unused_settings=tuple(unused_settings),
        listed_ids=inputs.listed_ids,
        fail_on=options.fail_on or FailOn.BLOCKER,
    )
    remove_parts(config.out, QUALIFICATION_PARTS)
    write_qualification(config.out, Stored(evidence, inputs.workloads, inputs.accepted))
    minutes = options.minutes or (MINUTES_FOR_A_GATE if options.gate else MINUTES)
    commands, early_end = Commands(config.out, 60 * minutes, values["workers"], say), None
    try:
        for so_far in check.steps(commands, evidence):
            evidence = so_far
    except (KeyboardInterrupt, SetupError) as error:
        early_end = NotRun(Why.UNFINISHED, str(error) or "It was interrupted.")
    evidence = replace(evidence, early_end=early_end, seconds=commands.spent_s)
    return conclude(config.out, Stored(evidence, inputs.workloads, inputs.accepted), say)
