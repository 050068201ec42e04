"""Reduces a case's history to the timeline in report.html: one row (lane) per object, and the steps."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.watch import DELETED
from conformance.base.components import SCHEDULER
from conformance.base.text import printable
from conformance.history import format as entries
from conformance.history import narrative
from conformance.history.format import Entry
from conformance.results.model import Lane, Span, Timeline, TimelineStep, Unmet

_MOST_ENTRIES = 20_000
_MOST_LANES = 14
_MOST_SPANS = 40
_MOST_STEPS = 60
_COMPONENT = "component"
_ORDER = (kinds.POD.name, kinds.CLAIM.name, kinds.ATTACHMENT.name, kinds.NODE.name, _COMPONENT)

State = tuple[str, str]
"""A span's phase and text."""


def timeline_of(history: Iterable[Entry], failure: str) -> Timeline:
    """Return the timeline of a case. `failure` is its message, or "" if it passed."""
    lanes: dict[tuple[str, str], list[Span]] = {}
    titles: dict[str, str] = {}
    steps: list[TimelineStep] = []
    unmet: list[Entry] = []
    seconds, is_cut = 0.0, False
    for count, entry in enumerate(history):
        if is_cut := count >= _MOST_ENTRIES:
            break
        seconds = entry["t"]
        if entry["type"] == entries.CHANGE and (describe := _STATES.get(entry["kind"])):
            name = objects.name(entry["object"])
            if entry["kind"] == kinds.ATTACHMENT.name:
                # A VolumeAttachment's own name is a hash, so it is named after its volume.
                titles[name] = f"of {entry['object']['spec']['source'].get('persistentVolumeName', name)}"
            state = None if entry["change"] == DELETED else describe(entry["object"])
            if state and describe in (_pod, _claim) and objects.is_terminating(entry["object"]):
                state = state[0], f"{state[1]}, terminating"
            _enter(lanes.setdefault((entry["kind"], name), []), seconds, state)
        elif entry["type"] == entries.COMPONENT:
            _enter(lanes.setdefault((_COMPONENT, entry["name"]), []), seconds, _component(entry))
        elif entry["type"] == entries.ACTION and entry["actor"] == "scenario":
            steps.append(TimelineStep(t=seconds, text=printable(entry["text"])))
        elif entry["type"] == entries.UNMET:
            unmet.append(entry)
    marked = _failed_expectation(unmet, failure, seconds) if failure else None
    shown = _lanes_to_show(lanes, titles, marked["text"] if marked else "")
    if marked:
        steps = [step for step in steps if step["t"] <= marked["until"]]
        # An expectation begins just after its own step is recorded. A bare assert has no step.
        earlier = [step for step in steps if step["t"] <= marked["since"]]
        if earlier and marked["since"] < seconds:
            earlier[-1]["has_failed"] = True
    is_cut |= len(shown) > _MOST_LANES or len(steps) > _MOST_STEPS
    is_cut |= any(len(spans) > _MOST_SPANS for spans in lanes.values())
    return Timeline(
        seconds=seconds, lanes=shown[:_MOST_LANES], steps=steps[-_MOST_STEPS:], unmet=marked, is_cut=is_cut
    )


def _enter(spans: list[Span], t: float, state: State | None) -> None:
    if state:
        state = state[0], printable(state[1])
    if spans and spans[-1]["until"] is None:
        if state == (spans[-1]["phase"], spans[-1]["text"]):
            return
        spans[-1]["until"] = t
    if state:
        spans.append(Span(since=t, until=None, phase=state[0], text=state[1]))


def _failed_expectation(unmet: list[Entry], failure: str, seconds: float) -> Unmet:
    """Return the unmet expectation that failed the case, since a scenario may have caught earlier ones.

    A bare assert or a broken invariant has no such entry, and is marked at the end.
    """
    for entry in unmet:
        if entry["text"] in failure:
            return Unmet(since=entry["since"], until=entry["t"], text=printable(entry["text"]))
    return Unmet(since=seconds, until=seconds, text=printable(failure.partition("\n")[0]))


def _lanes_to_show(
    lanes: dict[tuple[str, str], list[Span]], titles: dict[str, str], failure: str
) -> list[Lane]:
    """Leave out nodes and components that never change. The objects that the failure names come first."""
    named = set(re.findall(r"\w+(?:[.-]\w+)*", failure))
    pods = (spans for (kind, _), spans in lanes.items() if spans and kind == kinds.POD.name)
    first_pod = min((spans[0]["since"] for spans in pods), default=0)

    def is_of_interest(kind: str, name: str, spans: list[Span]) -> bool:
        has_changed = len(spans) > 1 or spans[0]["until"] is not None
        if kind == kinds.NODE.name:
            return has_changed or spans[0]["since"] > first_pod
        return kind != _COMPONENT or has_changed or name == SCHEDULER

    chosen = [key for key, spans in lanes.items() if spans and is_of_interest(*key, spans)]
    # Round-robin over the kinds, so that many pods do not leave out every claim.
    turns = defaultdict[str, Iterator[int]](itertools.count)
    turn = {key: next(turns[key[0]]) for key in chosen}
    chosen.sort(key=lambda key: (key[1] not in named, key[0] != _COMPONENT, turn[key]))
    chosen[:_MOST_LANES] = sorted(chosen[:_MOST_LANES], key=lambda key: _ORDER.index(key[0]))
    shown = []
    for kind, name in chosen:
        title = name if kind == _COMPONENT else f"{narrative.noun(kind)} {titles.get(name, name)}"
        spans = lanes[kind, name][-_MOST_SPANS:]
        shown.append(Lane(name=printable(title), is_named=name in named, spans=spans))
    return shown


def _pod(pod: Object) -> State:
    node, nominee = objects.bound_node(pod), objects.nominated_node(pod)
    if node:
        return "bound", f"bound to {node}, nominated to {nominee}" if nominee else f"bound to {node}"
    if nominee:
        return "nominated", f"nominated to {nominee}"
    reason = objects.unscheduled_reason(pod) or "pending"
    return "waiting", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", reason).lower()


def _claim(claim: Object) -> State:
    if volume := objects.bound_volume(claim):
        return "volume", f"has volume {volume}"
    if node := objects.selected_node(claim):
        return "selected", f"selected {node}"
    return "waiting", "unbound"


def _attachment(attachment: Object) -> State:
    node = attachment["spec"]["nodeName"]
    if objects.is_terminating(attachment):
        return "waiting", f"detaching from {node}"
    if objects.is_attached(attachment):
        return "volume", f"attached to {node}"
    return "waiting", f"attaching to {node}"


def _node(node: Object) -> State:
    # A fake node has no conditions for an instant after it is made.
    if (objects.condition(node, "Ready") or {}).get("status", "True") != "True":
        return "down", "not ready"
    return ("waiting", "cordoned") if node["spec"].get("unschedulable") else ("up", "ready")


def _component(entry: Entry) -> State:
    if entry["state"] == entries.RUNNING:
        return "up", f"running {entry['version']}"
    return "down", entry["state"]


_STATES = {
    kinds.POD.name: _pod,
    kinds.CLAIM.name: _claim,
    kinds.ATTACHMENT.name: _attachment,
    kinds.NODE.name: _node,
}
