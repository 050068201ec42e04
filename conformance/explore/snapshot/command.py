"""`conformance explore --snapshot`: where each workload's next pod may go, on one side or on two."""

import time
from collections.abc import Iterator, Sequence

from conformance.api.kinds import Object
from conformance.base.errors import UsageError
from conformance.base.options import Values, from_values
from conformance.base.text import printable
from conformance.binaries.cache import Say
from conformance.explore.options import ExploreOptions
from conformance.explore.search import SearchStats
from conformance.explore.setting import Setting
from conformance.explore.snapshot.asking import Answered, ask_side
from conformance.explore.snapshot.loading import to_load
from conformance.explore.trial import Target
from conformance.results.model import ExitCode
from conformance.steps.asking import spelt
from conformance.workloads.gaps import Cause, Gap, gaps_of
from conformance.workloads.grouping import NextPod, workloads_of
from conformance.workloads.pruning import MALFORMED
from conformance.workloads.reading import read_snapshot

_MOST_SHOWN = 20
_MOST_NODES_SHOWN = 4


def ask_about(values: Values, say: Say) -> ExitCode:
    began, file = time.monotonic(), from_values(ExploreOptions, values).snapshot
    assert file
    snapshot = read_snapshot(file)
    try:
        workloads = workloads_of(snapshot)
        items, gaps = to_load(snapshot, workloads), gaps_of(snapshot)
    except MALFORMED:
        raise UsageError(
            f"{file} has a pod or a workload that Kubernetes would not store. Export it again."
        ) from None
    if not workloads:
        raise UsageError(
            f"{file} has no pods and no workloads, so there is nothing to ask. Export those too."
        )
    setting = Setting(values, None, say)
    setting.folder.begin()
    sides = [ask_side(each, items, workloads, say) for each in setting.targets]
    answers, *others = ([_answer(each.name, side, sides) for each in workloads] for side in sides)
    pairs = [pair for there in others for pair in zip(there, answers, strict=True)]
    changed = [
        {"name": after["name"], "before": before["nodes"], "after": after["nodes"]}
        for before, after in pairs
        if before["nodes"] != after["nodes"]
    ]
    unplaced = [after for before, after in pairs if not (before["nodes"] or after["nodes"])]
    gaps += (*map(_fits_nowhere, unplaced), *_with_devices(workloads))
    gaps += (gap for side in sides for gap in side.refusals)
    stats = SearchStats(1, len(workloads), seconds=time.monotonic() - began, cluster=sides[0].cluster)
    stats.against = sides[1].cluster if others else None
    written = {
        "workloads": changed,
        "compared": len(pairs) - len(unplaced),
        "answers": answers,
        "gaps": [{"cause": each.cause, "subject": each.subject, "summary": each.summary} for each in gaps],
        "not_checked": [each.summary for each in gaps],
    }
    setting.folder.write(stats, True, written)
    if others:
        lines = [_change_in_words(each, setting.targets) for each in changed]
        outcome = f"{len(changed)} may go elsewhere, and {len(unplaced)} fit nowhere on both sides"
    else:
        lines = list(map(_in_words, sorted(answers, key=lambda each: len(each["nodes"]))))
        outcome = f"{sum(not each['nodes'] for each in answers)} fit nowhere"
    for line in (*_first(lines), *_first([f"Not checked: {each.summary}" for each in gaps])):
        say(printable(line))
    say(f"{stats.seconds:.0f} s: of {len(workloads)} workloads, {outcome}. Nodes were fake.")
    say(f"Findings: {setting.folder.path}")
    return ExitCode.FAILED if changed else ExitCode.SETUP if gaps else ExitCode.OK


def _answer(name: str, side: Answered, sides: Sequence[Answered]) -> Object:
    """The answer for a replacement counts only if every side has one, so that like is compared with like."""
    replaces = all(name in each.for_replacement for each in sides)
    answer = (side.for_replacement if replaces else side.for_one_more)[name]
    nodes, reasons = answer.get("nodes", []), answer.get("reasons", {})
    return {"name": name, "nodes": nodes, "reasons": reasons, "replaces": replaces}


def _fits_nowhere(answer: Object) -> Gap:
    summary = f"{answer['name']} fits nowhere on both sides: {spelt(answer['reasons'])}."
    return Gap(Cause.FITS_NOWHERE, answer["name"], summary)


def _with_devices(workloads: Sequence[NextPod]) -> Iterator[Gap]:
    for each in workloads:
        if each.pod["spec"].get("resourceClaims"):
            yield Gap(Cause.DEVICES, each.name, f"{each.name} was asked about without its device claims.")


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_SHOWN
    return [*lines[:_MOST_SHOWN], f"... and {rest} more."] if rest > 0 else lines


def _in_words(answer: Object) -> str:
    subject = f"A replacement for a pod of {answer['name']}" if answer["replaces"] else answer["name"]
    if answer["nodes"]:
        return f"{subject} may go to {_some(answer['nodes'])}."
    return f"{subject} fits nowhere: {spelt(answer['reasons'])}."


def _change_in_words(change: Object, targets: Sequence[Target]) -> str:
    before, after = set(change["before"]), set(change["after"])
    parts = [
        f"{verb} {_some(sorted(nodes))}"
        for verb, nodes in (("loses", before - after), ("gains", after - before))
        if nodes
    ]
    return f"From {targets[1].name} to {targets[0].name}, {change['name']} {' and '.join(parts)}."


def _some(nodes: Sequence[str]) -> str:
    rest = len(nodes) - _MOST_NODES_SHOWN
    return ", ".join(nodes[:_MOST_NODES_SHOWN]) + f" and {rest} more" * (rest > 0)
