"""`conformance qualify`: runs each check, stores the results (the evidence), and prints the verdict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import SetupError, UsageError
from conformance.base.ids import is_match
from conformance.base.options import Values
from conformance.base.text import one_line
from conformance.binaries.cache import Say
from conformance.output.folder import point_latest_at, timestamp
from conformance.plugin.config import RunConfig
from conformance.providers.options import KIND, OWN
from conformance.qualify.folder import Stored, conclude, remove_earlier_runs, write_qualification
from conformance.qualify.hops import HopsCheck, route
from conformance.qualify.inputs import Inputs
from conformance.qualify.options import (
    MINUTES,
    MINUTES_FOR_A_GATE,
    MINUTES_TO_REHEARSE,
    OF_A_GATE_ALONE,
    TIMES_ON_KIND,
    TIMES_UNDER_STOCK,
    QualifyOptions,
)
from conformance.qualify.readiness import ReadinessCheck
from conformance.qualify.upgrade import UpgradeCheck
from conformance.results.model import ExitCode
from conformance.runner.commands import Commands
from conformance.verdict.evidence import Evidence, FailOn, NotRun, Why


def qualify(options: QualifyOptions, values: Values, unused_settings: Sequence[str], say: Say) -> ExitCode:
    config = RunConfig.from_options(values if options.gate else {**values, **dict.fromkeys(OF_A_GATE_ALONE)})
    if config.cluster.provider not in OWN:
        raise UsageError("qualify starts its own clusters. Name local or kind as the provider.")
    if len(config.cluster.versions) > 1:
        raise UsageError("qualify takes one --kube-version. Run it once for each.")
    inputs, is_on_kind = Inputs(config, options), config.cluster.provider == KIND
    for gap in inputs.workloads.gaps:
        if not any(is_match(gap.id, pattern) for pattern in inputs.accepted):
            say(one_line(f"Warning: {gap.summary} [{gap.id}]"))
    check = _check_for(inputs, say)

    def described(blank: Evidence) -> Evidence:
        return replace(
            blank,
            only=config.only,
            cost_only=options.cost_only,
            is_tuned=not config.cluster.configuration.is_stock,
            is_on_kind=is_on_kind,
            unused_settings=tuple(unused_settings),
            listed_ids=inputs.listed_ids,
            fail_on=options.fail_on or FailOn.BLOCKER,
            hops=list(map(described, blank.hops)),
        )

    evidence = replace(described(check.blank), began=timestamp(), inputs=_names_of_files(inputs))
    evidence = replace(evidence, cluster_version=inputs.read.version)
    remove_earlier_runs(config.out)
    write_qualification(config.out, Stored(evidence, inputs.workloads, inputs.accepted))
    if config.out_is_default:
        point_latest_at(config.out)
    of_a_hop = MINUTES + (MINUTES_TO_REHEARSE if options.snapshot else 0)
    usual = MINUTES_FOR_A_GATE if options.gate else of_a_hop * (len(evidence.hops) or 1)
    times = (TIMES_ON_KIND if is_on_kind else 1) * (1 if evidence.is_tuned else TIMES_UNDER_STOCK)
    minutes = options.minutes or usual * times
    commands, early_end = Commands(config.out, 60 * minutes, values["workers"], say), None
    try:
        for so_far in check.steps(commands, evidence):
            evidence = so_far
    except (KeyboardInterrupt, SetupError) as error:
        early_end = NotRun(Why.UNFINISHED, str(error) or "It was interrupted.")
    evidence = replace(evidence, early_end=early_end, seconds=commands.spent_s)
    return conclude(config.out, Stored(evidence, inputs.workloads, inputs.accepted), say)


def _names_of_files(inputs: Inputs) -> dict[str, str]:
    """Return the last part of each input's path, since the page is handed on to others."""
    cluster = inputs.config.cluster
    files = {
        "snapshot": inputs.options.snapshot,
        "manifests": inputs.options.manifests,
        "cluster-config": cluster.cluster_config.origin if cluster.cluster_config else None,
        "scheduler-config": cluster.scheduler_config.origin if cluster.scheduler_config else None,
    }
    return {kind: Path(file).name for kind, file in files.items() if file}


def _check_for(inputs: Inputs, say: Say) -> ReadinessCheck | UpgradeCheck | HopsCheck:
    if inputs.options.gate:
        return ReadinessCheck(inputs, inputs.options.gate, say)
    old, *between, new = route(inputs, say)
    if between:
        return HopsCheck(inputs, [old, *between, new], say)
    return UpgradeCheck(inputs, old, new, inputs.options.baseline, say)
