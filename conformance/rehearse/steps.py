"""The four steps of a rehearsal: which runs each is made of.

Above blueprint.MOST_NODES nodes or MOST_PODS pods, the copy attaches no volumes and the steps take shortcuts:
the drain and the rollout take a sample, and a lost zone's Node objects are deleted at once. The result names
each shortcut under `not_checked`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.providers.spec import Release
from conformance.rehearse import rollout, zone_loss
from conformance.rehearse.blueprint import MOST_PODS
from conformance.rehearse.control_plane import upgrade_and_roll_back
from conformance.rehearse.drain import NodeReplacement, unready_nodes
from conformance.rehearse.machines import pool_of
from conformance.rehearse.runs import Findings, StepRuns
from conformance.results.rehearsal import DrainPlan, Harm
from conformance.workloads.gaps import Cause


def control_plane(runs: StepRuns) -> None:
    old, new = runs.copy.old, runs.copy.new
    if old and abs(old.version.minor - new.version.minor) > 1:
        summary = (
            "The control plane was not upgraded, since Kubernetes supports one minor release at a time. "
            f"Rehearse each upgrade between {old.version} and {new.version} by itself."
        )
        runs.leave_out(summary, cause=Cause.NOT_ADJACENT)
        return
    if not old:
        runs.leave_out("The control plane was only restarted. To upgrade it, give --from.")
    runs.say("Upgrading it, and rolling it back." if old else "Restarting it.")
    with runs.from_snapshot(runs.copy.first_release) as live:
        runs.add([replace(each, is_new=True if old else None) for each in upgrade_and_roll_back(live)])


def drain(runs: StepRuns, plan: DrainPlan) -> None:
    every_node = nodes = runs.copy.blueprint.items[kinds.NODE]

    def replace_nodes(plan: DrainPlan, only: Sequence[Object] | None, release: Release) -> Findings:
        nonlocal nodes
        with runs.from_snapshot(release) as live:
            replacement = NodeReplacement(live, plan)
            if runs.is_first_run:
                runs.drains = replacement.drains
                if live.blueprint.is_large:
                    nodes = replacement.sample()
            return replacement.run(only or nodes)

    runs.say("Draining the nodes.")
    runs.gaps += unready_nodes(nodes)
    found = runs.judge(partial(replace_nodes, plan, None))
    if len(nodes) < len(every_node):
        runs.leave_out(
            f"Only {len(nodes)} of {len(every_node):,} nodes were drained: one of each pool, zone and size, "
            "and those with a bare pod, a local volume or a budget that allows nothing."
        )
    mendable = [each for each in found if each.kind != Harm.UNMANAGED]
    if mendable and not plan.surge:
        runs.say("Draining those pools again, with one surge node.")
        names = {name for each in mendable for name in each.nodes}
        pools = {pool_of(each) for each in nodes if objects.name(each) in names}
        surging = DrainPlan(surge=1, max_unavailable=0, command=plan.command)
        again = replace_nodes(surging, [each for each in nodes if pool_of(each) in pools], Release.CURRENT)
        harmed = {each.workload for each in again}
        runs.add([replace(each, surge_mends=each.workload not in harmed) for each in mendable])


def restart_workloads(runs: StepRuns) -> None:
    workloads = every_workload = rollout.restartables(runs.copy.blueprint)
    runs.gaps += rollout.left_out(workloads)
    if runs.copy.blueprint.is_large:
        workloads = rollout.one_of_each_shape(workloads, MOST_PODS)
    if len(workloads) < len(every_workload):
        runs.leave_out(
            f"Only {len(workloads):,} of {len(every_workload):,} workloads were restarted: one of each shape."
        )

    def restart_all(release: Release) -> Findings:
        groups, found = rollout.in_groups(workloads), []
        while groups:
            # A rollout that is stuck may hold room, so the next one starts from the snapshot again.
            with runs.from_snapshot(release) as live:
                restarts = rollout.Restarts(live)
                while groups and not (stuck := restarts.restart(group := groups.pop(0))):
                    runs.copy.progress.now_and_then(f"{len(groups):,} rollouts are left.")
                restarts.finish(stuck)
                if len(group) > 1:
                    groups += ([each] for each in stuck)
                found += restarts.findings
        return found

    runs.say(f"Restarting {len(workloads):,} workloads.")
    runs.judge(restart_all)


def lose_zones(runs: StepRuns, labels: Sequence[str]) -> None:
    at_once = runs.copy.blueprint.is_large

    def lose(label: str, release: Release) -> Findings:
        with runs.from_snapshot(release, label) as live:
            return zone_loss.lose(live, label, at_once)

    zones = zone_loss.zones_of(runs.copy.blueprint.items[kinds.NODE])
    if not labels and len(zones) < 2:
        runs.leave_out(f"No zone was lost, since the nodes lack two values of {objects.ZONE}. Give --lose.")
        return
    if at_once:
        runs.leave_out(
            "The lost nodes were deleted at once, so pods that are Pending until then are not named."
        )
    for label in labels or zones:
        runs.say(f"Losing the nodes with {label}.")
        runs.judge(partial(lose, label))
