"""`conformance explore --snapshot`: asks on which nodes the next pod of each workload fits."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import orjson

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.base.errors import UsageError
from conformance.base.options import Values, from_values
from conformance.base.text import printable
from conformance.binaries.cache import Say
from conformance.explore.findings import WorkloadAnswer, WorkloadChange
from conformance.explore.options import ExploreOptions
from conformance.explore.search import SearchStats
from conformance.explore.setting import Setting
from conformance.explore.snapshot_objects import as_created, load, remove, to_load
from conformance.providers.abilities import Ability
from conformance.providers.cluster import ClusterFacts
from conformance.results.model import ExitCode
from conformance.runner.side import Side
from conformance.steps.asking import as_text
from conformance.workloads.gaps import Cause, Gap, gaps_of
from conformance.workloads.grouping import NextPod, workloads_of
from conformance.workloads.reading import read_snapshot, refusing_malformed
from conformance.world import Answer, Questions
from conformance.world.session import WorldSession

_MOST_LINES_SHOWN = 20
_MOST_NODES_SHOWN = 4
_BATCH = 500


class SideAnswers(NamedTuple):
    for_one_more: dict[str, Answer]
    """The nodes that fit one additional pod of each workload."""
    for_replacement: dict[str, Answer]
    """The nodes that fit a replacement for a running pod, if the workload's own pods may be in the way."""
    refusals: list[Gap]
    cluster: ClusterFacts


def ask_about(values: Values, say: Say) -> ExitCode:
    began, file = time.monotonic(), from_values(ExploreOptions, values).snapshot
    assert file
    snapshot = read_snapshot(file)
    with refusing_malformed(file):
        workloads = workloads_of(snapshot)
        items, gaps = to_load(snapshot, workloads), gaps_of(snapshot)
    if not workloads:
        raise UsageError(f"{file} has no pods and no workloads to check. Add them to your `kubectl get`.")
    setting = Setting(values, None, say)
    setting.folder.begin()
    sides = [_ask_side(each, items, workloads, say) for each in setting.sides]
    answers, *others = ([_answer(each.name, side, sides) for each in workloads] for side in sides)
    pairs = list(zip(others[0], answers, strict=True)) if others else []
    changed = [
        WorkloadChange(name=after.name, before=before.nodes, after=after.nodes)
        for before, after in pairs
        if before.nodes != after.nodes
    ]
    unplaced = [after for before, after in pairs if not (before.nodes or after.nodes)]
    for answer in unplaced:
        summary = f"{answer.name} fits nowhere on both sides: {as_text(answer.reasons)}."
        gaps.append(Gap(Cause.FITS_NOWHERE, answer.name, summary))
    gaps += (
        Gap(Cause.DEVICES, each.name, f"{each.name} was checked without its ResourceClaims.")
        for each in workloads
        if each.pod["spec"].get("resourceClaims")
    )
    gaps += (gap for side in sides for gap in side.refusals)
    stats = SearchStats(1, len(workloads), seconds=time.monotonic() - began, cluster=sides[0].cluster)
    stats.against = sides[1].cluster if others else None
    compared, not_checked = len(pairs) - len(unplaced), [each.summary for each in gaps]
    setting.folder.write(
        stats, True, workloads=changed, compared=compared, answers=answers, gaps=gaps, not_checked=not_checked
    )
    if others:
        new, old = setting.sides
        lines = [f"From {old.name} to {new.name}, {_describe_change(each)}." for each in changed]
        outcome = f"{len(changed)} may go elsewhere, and {len(unplaced)} fit nowhere on both sides"
    else:
        lines = [_describe_answer(each) for each in sorted(answers, key=lambda each: len(each.nodes))]
        outcome = f"{sum(not each.nodes for each in answers)} fit nowhere"
    for line in _first_lines(lines) + _first_lines([f"Not checked: {each}" for each in not_checked]):
        say(printable(line))
    say(f"{stats.seconds:.0f} s: of {len(workloads)} workloads, {outcome}. Nodes were fake.")
    say(f"Findings: {setting.folder.path}")
    if changed:
        return ExitCode.FAILED
    return ExitCode.SETUP if gaps else ExitCode.OK


def _answer(name: str, side: SideAnswers, sides: Sequence[SideAnswers]) -> WorkloadAnswer:
    """Return the nodes that fit a workload on one side: for a replacement pod if every side tried one."""
    replaces = all(name in each.for_replacement for each in sides)
    answer = side.for_replacement[name] if replaces else side.for_one_more[name]
    nodes, reasons = answer.get("nodes", []), answer.get("reasons", {})
    return WorkloadAnswer(name=name, nodes=nodes, reasons=reasons, replaces=replaces)


def _describe_answer(answer: WorkloadAnswer) -> str:
    subject = f"A replacement for a pod of {answer.name}" if answer.replaces else answer.name
    if answer.nodes:
        return f"{subject} may go to {_first_nodes(answer.nodes)}."
    return f"{subject} fits nowhere: {as_text(answer.reasons)}."


def _describe_change(change: WorkloadChange) -> str:
    before, after = set(change.before), set(change.after)
    moves = {"loses": before - after, "gains": after - before}
    parts = (f"{verb} {_first_nodes(sorted(nodes))}" for verb, nodes in moves.items() if nodes)
    return f"{change.name} {' and '.join(parts)}"


def _first_lines(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES_SHOWN
    return [*lines[:_MOST_LINES_SHOWN], f"... and {rest} more."] if rest > 0 else lines


def _first_nodes(nodes: Sequence[str]) -> str:
    shown, rest = ", ".join(nodes[:_MOST_NODES_SHOWN]), len(nodes) - _MOST_NODES_SHOWN
    return f"{shown} and {rest} more" if rest > 0 else shown


def _ask_side(
    side: Side, items: dict[Kind, list[Object]], workloads: Sequence[NextPod], say: Say
) -> SideAnswers:
    say(f"Loading {sum(map(len, items.values())):,} objects into {side.name}.")
    needs = {Ability.ASK_SCHEDULER, Ability.BEAR_LOAD}
    spec = side.provider.admit(replace(side.spec, needs=needs, is_compared=True))
    with ExitStack() as stack:
        stack.callback((pool := side.provider.pool("snapshot")).discard)
        session = stack.enter_context(closing(WorldSession(pool.lease(spec), "snapshot")))
        session.open()
        world, questions, client = session.world, session.world.questions(), session.cluster.client
        world.controller_manager.stop()
        refused = load(client, items)
        for kind in items:
            world.history.include(kind)
            world.history.catch_up(kind, world.timeouts.start_s)
        # Record these namespaces only now, so that the history has the test pods but not the loaded pods.
        world.history.namespaces.update(objects.namespace(each.pod) for each in workloads)
        world.scheduler.start()
        answers = _asked_once_each(questions, {each.name: as_created(each.pod) for each in workloads})
        for_replacement = {}
        for each in workloads:
            if each.replacement and _may_be_in_its_own_way(each, answers[each.name]):
                # Delete the workload's own pods, as a rolling update or a drain does. Restore them later.
                remove(client, each.replaced)
                # A barrier: this returns once the scheduler has heard of the pod, and so of every earlier
                # change to a bound pod. Its node does not exist, so it takes no room.
                world.pod(on=world.name("no-node"))
                (for_replacement[each.name],) = questions.ask([as_created(each.replacement)])
                load(client, {kinds.POD: each.replaced})
        summaries = {name: f"{name} was refused: {words}" for name, words in refused.items()}
        for name, answer in answers.items():
            if not answer["admitted"]:
                summaries[name] = f"The next pod of {name} was refused."
        refusals = [Gap(Cause.REFUSED, name, f"On {side.name}: {each}") for name, each in summaries.items()]
        return SideAnswers(answers, for_replacement, refusals, session.facts)


def _asked_once_each(questions: Questions, pods: dict[str, Object]) -> dict[str, Answer]:
    keys = {name: orjson.dumps([pod["metadata"] | {"name": ""}, pod["spec"]]) for name, pod in pods.items()}
    distinct = list({key: pods[name] for name, key in keys.items()}.items())
    said: dict[bytes, Answer] = {}
    for at in range(0, len(distinct), _BATCH):
        batch = dict(distinct[at : at + _BATCH])
        said |= zip(batch, questions.ask(list(batch.values())), strict=True)
    return {name: said[key] for name, key in keys.items()}


def _may_be_in_its_own_way(workload: NextPod, answer: Answer) -> bool:
    """Return whether the next pod fits nowhere, or for a DaemonSet, not on every node that it runs on."""
    if not answer["admitted"]:
        return False
    own_nodes = set(map(objects.bound_node, workload.replaced))
    return not answer["nodes"] or (workload.is_daemon_set and not own_nodes <= set(answer["nodes"]))
