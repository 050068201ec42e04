"""`conformance rehearse`: upgrades a copy of the user's cluster, and says what would break."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from conformance.api import kinds
from conformance.base.errors import SetupError, UsageError
from conformance.base.options import Values, from_values
from conformance.binaries.cache import Say
from conformance.configuration.profiles import DEFAULT_SCHEDULER
from conformance.plugin.config import RunConfig
from conformance.providers.options import Place
from conformance.rehearse.blueprint import Blueprint
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.folder import conclude, write_rehearsal
from conformance.rehearse.options import RehearseOptions
from conformance.rehearse.progress import Progress
from conformance.rehearse.steps import Rehearser
from conformance.rehearse.zone_loss import nodes_with
from conformance.results.model import ExitCode
from conformance.results.rehearsal import Rehearsal
from conformance.runner.side import Side, at, without_settings
from conformance.workloads.gaps import Cause, Gap, gaps_for_rehearsal
from conformance.workloads.reading import read_snapshot, refusing_malformed


def rehearse(values: Values, say: Say) -> ExitCode:
    options, config = from_values(RehearseOptions, values), RunConfig.from_options(values)
    if not (options.snapshot and options.new):
        raise UsageError("Name your cluster in --snapshot FILE, and the release in --to, as in --to 1.34.")
    if config.cluster.scheduler_command:
        raise UsageError(
            "A rehearsal reads the metrics of kube-scheduler, which --scheduler-command replaces. "
            "For your own kube-scheduler, name its folder in --to."
        )
    progress, plan = Progress(say), options.plan(config.cluster.drain_command)
    snapshot = read_snapshot(options.snapshot)
    with refusing_malformed(options.snapshot):
        blueprint, gaps = Blueprint(snapshot), gaps_for_rehearsal(snapshot)
        faked = sorted({blueprint.workload_of(pod) for own in blueprint.faked_pods.values() for pod in own})
    if not blueprint.pods:
        raise UsageError(f"{options.snapshot} has no pods to move. Make it with `conformance snapshot`.")
    nodes = blueprint.items[kinds.NODE]
    for label in options.lose:
        if not nodes_with(label, nodes):
            raise UsageError(
                f"--lose {label} matches no node of {options.snapshot}. Check the label and its value."
            )

    def side_at(place: Place, option: str) -> Side:
        return Side.of(at(config, Side.of(without_settings(config, place, option, say), say).place), say)

    old, new = side_at(options.old, "--from") if options.old else None, side_at(options.new, "--to")
    sizes = len(nodes), len(blueprint.pods)
    result = Rehearsal(
        options.snapshot.name,
        old.name if old else None,
        new.name,
        *sizes,
        plan,
        list(options.steps),
        gaps=gaps,
        faked=faked,
    )
    write_rehearsal(config.out, result)
    try:
        with closing(ClusterCopy(blueprint, new, old, progress)) as copy:
            gaps = [*gaps, *copy.refusals, *_other_schedulers(copy)]
            rehearser = Rehearser(
                copy, replace(plan, command=tuple(new.provider.tools.drain_command)), options.lose
            )
            for step in options.steps:
                try:
                    result.finished.append(rehearser.run(step))
                finally:
                    result = replace(result, findings=rehearser.findings, drains=rehearser.drains)
                    result = replace(result, gaps=[*gaps, *rehearser.gaps], seconds=progress.seconds)
                write_rehearsal(config.out, result)
    except (KeyboardInterrupt, SetupError) as error:
        result = replace(result, error=str(error) or "It was interrupted.")
    return conclude(config.out, replace(result, seconds=round(progress.seconds, 1)), say)


def _other_schedulers(copy: ClusterCopy) -> Iterator[Gap]:
    names = {each["spec"].get("schedulerName", DEFAULT_SCHEDULER) for each in copy.blueprint.pods}
    for name in sorted(names - {DEFAULT_SCHEDULER, *copy.loader.schedulers}):
        summary = (
            f"The pods of the scheduler {name} were placed by kube-scheduler, which may choose otherwise."
        )
        yield Gap(Cause.LEFT_OUT, name, summary, "rehearsal")
