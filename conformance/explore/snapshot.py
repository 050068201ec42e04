"""`conformance explore --snapshot`: asks on which nodes the next pod of each workload fits.

Only the filters are asked, and no controller runs. Priorities, nominations, Pending pods and device claims
are left out, so a pod that fits nowhere might still preempt. Each pod goes to the scheduler under test,
whatever its schedulerName. If an answer differs between two sides, both are loaded again and asked with a
stored pod.

A workload's own pods can be in the way of one more: by a host port, by anti-affinity or by the room that they
take. If the next pod fits nowhere, the newest running pod is therefore taken away, and the question is where
its replacement may go, with the same claims. For a DaemonSet, all of its pods are taken away.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import orjson

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.errors import UsageError
from conformance.base.options import Values, from_values
from conformance.base.text import count_of, printable
from conformance.binaries.cache import Say
from conformance.explore.findings import WorkloadAnswer, WorkloadChange
from conformance.explore.options import ExploreOptions
from conformance.explore.search import SearchStats
from conformance.explore.setting import Setting
from conformance.providers.cluster import ClusterFacts
from conformance.rehearse.blueprint import DEVICE_KINDS, Blueprint
from conformance.rehearse.copy import ClusterCopy
from conformance.rehearse.pods import as_question
from conformance.rehearse.progress import Progress
from conformance.results.model import ExitCode
from conformance.runner.side import Side
from conformance.steps.asking import as_text
from conformance.workloads.gaps import Cause, Gap, gaps_of
from conformance.workloads.grouping import NextPod, is_running, workloads_of
from conformance.workloads.reading import CONTROLLERS, read_snapshot, refusing_malformed
from conformance.world import Answer, Questions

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
        gaps = gaps_of(snapshot)
        # The scheduler would bind Pending pods, each side to other nodes.
        snapshot[kinds.POD.name] = list(filter(is_running, snapshot[kinds.POD.name]))
        snapshot[kinds.CLAIM.name] += (claim for each in workloads for claim in each.claims)
        # No filter reads these for a test pod, and an older side may not serve them.
        for name in (
            CONTROLLERS,
            kinds.BUDGET.name,
            kinds.SERVICE.name,
            *(each.name for each in DEVICE_KINDS),
        ):
            snapshot[name] = []
        blueprint = Blueprint(snapshot, tuple(each.pod for each in workloads))
    if not workloads:
        raise UsageError(f"{file} has no pods and no workloads to check. Add them to your `kubectl get`.")
    setting = Setting(values, None, say)
    setting.folder.begin()
    sides = [_ask_side(each, blueprint, workloads, say, is_relayed=True) for each in setting.sides]
    if moved := [
        each
        for each in workloads
        if len({tuple(_answer(each.name, side, sides).nodes) for side in sides}) > 1
    ]:
        say(f"Confirming {count_of(len(moved), 'change')} with stored pods.")
        for side, first in zip(setting.sides, sides, strict=True):
            again = _ask_side(side, blueprint, moved, say, is_relayed=False)
            first.for_one_more.update(again.for_one_more)
            first.for_replacement.update(again.for_replacement)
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
    side: Side, blueprint: Blueprint, workloads: Sequence[NextPod], say: Say, is_relayed: bool
) -> SideAnswers:
    with (
        closing(ClusterCopy(blueprint, side, None, Progress(say), is_relayed)) as copy,
        copy.session(records_pods=False) as session,
    ):
        world, questions = session.world, session.world.questions()
        world.scheduler.start()
        answers = _asked_once_each(questions, {each.name: as_question(each.pod) for each in workloads})
        for_replacement = {}
        for each in workloads:
            if each.replacement and _may_be_in_its_own_way(each, answers[each.name]):
                # Delete the workload's own pods, as a rolling update or a drain does. Restore them later.
                copy.loader.remove(kinds.POD, each.replaced)
                # A barrier: this returns once the scheduler has heard of the pod, and so of every earlier
                # change to a bound pod. Its node does not exist, so it takes no room.
                world.pod(on=world.name("no-node"))
                for_replacement[each.name] = questions.ask_stored(as_question(each.replacement))
                copy.loader.create(kinds.POD, each.replaced)
        refusals = copy.refusals + [
            Gap(Cause.REFUSED, name, f"On {side.name}: The next pod of {name} was refused.")
            for name, answer in answers.items()
            if not answer["admitted"]
        ]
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
