"""`conformance explore --snapshot`: asks on which nodes the next pod of each workload fits."""

import time
from collections.abc import Iterator, Sequence

from conformance.base.errors import UsageError
from conformance.base.options import Values, from_values
from conformance.base.text import printable
from conformance.binaries.cache import Say
from conformance.explore.findings import WorkloadAnswer, WorkloadChange
from conformance.explore.options import ExploreOptions
from conformance.explore.search import SearchStats
from conformance.explore.setting import Setting
from conformance.explore.snapshot.asking import SideAnswers, ask_side
from conformance.explore.snapshot.loading import to_load
from conformance.results.model import ExitCode
from conformance.steps.asking import as_text
from conformance.workloads.gaps import Cause, Gap, gaps_of
from conformance.workloads.grouping import NextPod, workloads_of
from conformance.workloads.reading import read_snapshot, refusing_malformed

_MOST_LINES_SHOWN = 20
_MOST_NODES_SHOWN = 4


def ask_about(values: Values, say: Say) -> ExitCode:
    began, file = time.monotonic(), from_values(ExploreOptions, values).snapshot
    assert file
    snapshot = read_snapshot(file)
    with refusing_malformed(file):
        workloads = workloads_of(snapshot)
        items, gaps = to_load(snapshot, workloads), gaps_of(snapshot)
    if not workloads:
        raise UsageError(
            f"{file} has no pods and no workloads, so there is nothing to ask. Export those too."
        )
    setting = Setting(values, None, say)
    setting.folder.begin()
    sides = [ask_side(each, items, workloads, say) for each in setting.sides]
    answers, *others = ([_answer(each.name, side, sides) for each in workloads] for side in sides)
    pairs = list(zip(others[0], answers, strict=True)) if others else []
    changed = [
        WorkloadChange(name=after.name, before=before.nodes, after=after.nodes)
        for before, after in pairs
        if before.nodes != after.nodes
    ]
    unplaced = [after for before, after in pairs if not (before.nodes or after.nodes)]
    gaps += _unanswered(unplaced, workloads)
    gaps += (gap for side in sides for gap in side.refusals)
    stats = SearchStats(1, len(workloads), seconds=time.monotonic() - began, cluster=sides[0].cluster)
    stats.against = sides[1].cluster if others else None
    of_snapshot = {
        "workloads": changed,
        "compared": len(pairs) - len(unplaced),
        "answers": answers,
        "gaps": gaps,
        "not_checked": [each.summary for each in gaps],
    }
    setting.folder.write(stats, True, of_snapshot)
    if others:
        new, old = setting.sides
        lines = [f"From {old.name} to {new.name}, {_describe_change(each)}." for each in changed]
        outcome = f"{len(changed)} may go elsewhere, and {len(unplaced)} fit nowhere on both sides"
    else:
        lines = [_describe_answer(each) for each in sorted(answers, key=lambda each: len(each.nodes))]
        outcome = f"{sum(not each.nodes for each in answers)} fit nowhere"
    for line in _first_lines(lines) + _first_lines([f"Not checked: {each.summary}" for each in gaps]):
        say(printable(line))
    say(f"{stats.seconds:.0f} s: of {len(workloads)} workloads, {outcome}. Nodes were fake.")
    say(f"Findings: {setting.folder.path}")
    if changed:
        return ExitCode.FAILED
    return ExitCode.SETUP if gaps else ExitCode.OK


def _answer(name: str, side: SideAnswers, sides: Sequence[SideAnswers]) -> WorkloadAnswer:
    """Return one side's answer. That for a replacement is used only if every side has one to compare."""
    replaces = all(name in each.for_replacement for each in sides)
    answer = side.for_replacement[name] if replaces else side.for_one_more[name]
    nodes, reasons = answer.get("nodes", []), answer.get("reasons", {})
    return WorkloadAnswer(name=name, nodes=nodes, reasons=reasons, replaces=replaces)


def _unanswered(unplaced: Sequence[WorkloadAnswer], workloads: Sequence[NextPod]) -> Iterator[Gap]:
    for answer in unplaced:
        summary = f"{answer.name} fits nowhere on both sides: {as_text(answer.reasons)}."
        yield Gap(Cause.FITS_NOWHERE, answer.name, summary)
    for each in workloads:
        if each.pod["spec"].get("resourceClaims"):
            yield Gap(Cause.DEVICES, each.name, f"{each.name} was asked about without its device claims.")


def _describe_answer(answer: WorkloadAnswer) -> str:
    subject = f"A replacement for a pod of {answer.name}" if answer.replaces else answer.name
    if answer.nodes:
        return f"{subject} may go to {_first_nodes(answer.nodes)}."
    return f"{subject} fits nowhere: {as_text(answer.reasons)}."


def _describe_change(change: WorkloadChange) -> str:
    parts = []
    if lost := sorted(set(change.before) - set(change.after)):
        parts.append(f"loses {_first_nodes(lost)}")
    if gained := sorted(set(change.after) - set(change.before)):
        parts.append(f"gains {_first_nodes(gained)}")
    return f"{change.name} {' and '.join(parts)}"


def _first_lines(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES_SHOWN
    return [*lines[:_MOST_LINES_SHOWN], f"... and {rest} more."] if rest > 0 else lines


def _first_nodes(nodes: Sequence[str]) -> str:
    shown, rest = ", ".join(nodes[:_MOST_NODES_SHOWN]), len(nodes) - _MOST_NODES_SHOWN
    return f"{shown} and {rest} more" if rest > 0 else shown
