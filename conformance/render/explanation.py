"""Puts the answer of `conformance explain` into words, or into JSON."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

from conformance.base.text import count_of, inert, some_of
from conformance.results.explanation import PodExplanation, SchedulerAnswer

_MOST_SHOWN = 10


def explanation_json(found: PodExplanation) -> str:
    """Return the one object that `explain --json` prints.

    The object goes to standard output, and progress goes to standard error.

    - `pod`, `release`: The pod as NAMESPACE/POD, and the release whose scheduler answered.
    - `fits`: The nodes on which the pod fits.
    - `nodes`: Every other node, with a list of reasons in the scheduler's words. They are from the first
      filter that refuses the node, so a later filter may refuse it too.
    - `preemption`: Its `nodes` maps each node on which preemption would make room to the `pods` to evict and
      the number of `budget_violations`. If there is no such node, `why_not` has the scheduler's words.
    - `defects`: If the pod is Pending although it fits, the known defects that could strand it. Each has the
      keys of `scenarios[].defect` in report.json.
    - `bound_to`, `gates`: The pod's node or null, and its scheduling gates.
    - `not_checked`: What the snapshot lacks, and what the copy refused or left out.
    """
    answer = found.answer
    document = {
        "pod": found.pod,
        "fits": answer.fits,
        "nodes": answer.nodes,
        "defects": list(map(asdict, found.defects)),
        "release": found.release,
        "bound_to": found.bound_to,
        "gates": found.gates,
        "preemption": {
            "nodes": {node: asdict(each) for node, each in answer.victims.items()},
            "why_not": answer.preemption,
        },
        "not_checked": [each.summary for each in found.gaps],
    }
    return json.dumps(document, indent=2)


def explanation_text(found: PodExplanation) -> str:
    gaps = (f"Not checked: {each.summary}" for each in found.gaps)
    parts = (_summary(found), _refusals(found.answer), _preemption(found.answer), _defects(found), gaps)
    return "\n\n".join(filter(None, ("\n".join(map(inert, lines)) for lines in parts)))


def _summary(found: PodExplanation) -> Iterator[str]:
    fits, total = found.answer.fits, count_of(len(found.answer.fits) + len(found.answer.nodes), "node")
    where = f"{len(fits)} of {total}: {some_of(fits, _MOST_SHOWN)}" if fits else f"none of {total}"
    if found.gates:
        gates = ", ".join(found.gates)
        yield f"{found.pod} is not scheduled until these scheduling gates are removed: {gates}."
        yield f"Without them, it fits on {where}."
    else:
        yield f"{found.pod} fits on {where}."
    if found.bound_to:
        yield f"It is bound to {found.bound_to}, and is explained as if it had just been taken off that node."
    elif found.nominated_to:
        yield f"It is nominated to {found.nominated_to}, where it may be waiting for victims or for a volume."
    origin = f" The snapshot is from {found.cluster_release}." if found.cluster_release else ""
    yield f"The real kube-scheduler {found.release} answered, in a copy of the cluster.{origin}"


def _refusals(answer: SchedulerAnswer) -> Iterator[str]:
    groups = defaultdict(list)
    for node, reasons in answer.nodes.items():
        groups[tuple(reasons)].append(node)
    # The nodes that only just refuse the pod are usually few, and are the ones to read about.
    for shared, nodes in sorted(groups.items(), key=lambda each: (len(each[1]), each[0])):
        yield f"Refused by {count_of(len(nodes), 'node')}: {'; '.join(shared)}"
        yield f"  {some_of(nodes, _MOST_SHOWN)}"


def _preemption(answer: SchedulerAnswer) -> Iterator[str]:
    if answer.victims:
        yield f"Preemption would help on {count_of(len(answer.victims), 'node')}, by evicting these pods:"
        for node, victims in list(answer.victims.items())[:_MOST_SHOWN]:
            breach = " That violates a PodDisruptionBudget." if victims.budget_violations else ""
            yield f"  {node}: {some_of(victims.pods, _MOST_SHOWN)}.{breach}"
        if len(answer.victims) > _MOST_SHOWN:
            yield "  --json lists the other nodes."
    elif not answer.fits:
        yield f"Preemption would not help: {answer.preemption or 'the scheduler did not try it.'}"


def _defects(found: PodExplanation) -> Iterator[str]:
    if not found.is_stranded:
        return
    yield "The pod is Pending in the snapshot although it fits. If it was new then, it may be bound by now."
    if not found.defects:
        yield f"No known defect of {found.release} could strand it."
        return
    yield f"These known defects of {found.release} could strand it, the most specific first:"
    for note in found.defects:
        yield f"- {note.summary} ({', '.join(filter(None, [note.id, note.upstream]))})"
        yield f"  {note.advice}"
