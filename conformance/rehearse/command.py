"""`conformance rehearse`: upgrades a copy of the user's cluster, and says what would break."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from conformance.api import kinds
from conformance.base.errors import UsageError
from conformance.base.options import Values, from_values
from conformance.binaries.cache import Say
from conformance.plugin.config import RunConfig
from conformance.providers.options import Place
from conformance.rehearse import steps
from conformance.rehearse.blueprint import Blueprint
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.folder import conclude, write_rehearsal
from conformance.rehearse.options import RehearseOptions
from conformance.rehearse.progress import Progress
from conformance.rehearse.rehearser import Rehearser
from conformance.rehearse.runs import StepRuns
from conformance.rehearse.zone_loss import nodes_with
from conformance.results.model import ExitCode
from conformance.results.rehearsal import Rehearsal, RehearsalStep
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
        blueprint, gaps = Blueprint(snapshot, for_steps=True), gaps_for_rehearsal(snapshot)
        faked = sorted({blueprint.workload_of(pod) for own in blueprint.faked_pods.values() for pod in own})
    if not blueprint.pods:
        raise UsageError(f"{options.snapshot} has no pods to move. Make it with `conformance snapshot`.")
    for workload in sorted(set(map(blueprint.workload_of, blueprint.without_node))):
        summary = f"A pod of {workload} was left out, since its node is not in the snapshot."
        gaps.append(Gap(Cause.LEFT_OUT, f"{workload}@no-node", summary, "rehearsal"))
    if blueprint.is_large:
        summary = "The cluster is large, so no volume was attached. A pod that waits for one is not found."
        gaps.append(Gap(Cause.LEFT_OUT, "attachments", summary, "rehearsal"))
    nodes = blueprint.items[kinds.NODE]
    for label in options.lose:
        if not nodes_with(label, nodes):
            raise UsageError(
                f"--lose {label} matches no node of {options.snapshot}. Check the label and its value."
            )

    def side_at(place: Place, option: str) -> Side:
        found = Side.of(without_settings(config, place, option, say), say).place
        return Side.of(at(config, found), say).named_as(place)

    old, new = side_at(options.old, "--from") if options.old else None, side_at(options.new, "--to")
    sizes = len(nodes), len(blueprint.pods)
    blank = Rehearsal(
        options.snapshot.name,
        old.name if old else None,
        new.name,
        *sizes,
        plan,
        list(options.steps),
        gaps=gaps,
        faked=faked,
    )
    write_rehearsal(config.out, blank)
    located = replace(plan, command=tuple(new.provider.tools.drain_command))
    actions: dict[RehearsalStep, Callable[[StepRuns], None]] = {
        RehearsalStep.CONTROL_PLANE: steps.control_plane,
        RehearsalStep.DRAIN: partial(steps.drain, plan=located),
        RehearsalStep.ROLLOUT: steps.restart_workloads,
        RehearsalStep.ZONE_LOSS: partial(steps.lose_zones, labels=options.lose),
    }
    rehearser = Rehearser(blank, actions, partial(write_rehearsal, config.out), progress)
    return conclude(config.out, rehearser.run(partial(ClusterCopy, blueprint, new, old, progress)), say)
