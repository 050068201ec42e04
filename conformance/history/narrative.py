"""Describes objects and histories in words."""

from collections.abc import Iterable, Iterator

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.watch import DELETED
from conformance.history import format as entries
from conformance.history.format import Entry

_NOUNS = {
    kinds.CLAIM.name: "claim",
    kinds.VOLUME.name: "volume",
    kinds.ATTACHMENT.name: "attachment",
    kinds.CAPACITY.name: "capacity",
    kinds.DEVICE_CLAIM.name: "device claim",
    kinds.BUDGET.name: "budget",
}


def noun(kind_name: str) -> str:
    return _NOUNS.get(kind_name, kind_name.lower())


def state_of(kind_name: str, item: Object, gone: bool = False) -> str:
    """Return the object's state as a phrase that follows "it was"."""
    if gone:
        return "gone"
    describe = _DESCRIBERS.get(kind_name, lambda _: ["present"])
    return ", ".join([*describe(item), *(["terminating"] if objects.is_terminating(item) else [])])


def event_line(event: Object) -> str:
    about = event["involvedObject"]
    return f"{event.get('reason')} on {noun(about['kind'])} {about['name']}: {event.get('message', '')}"


def timeline(history: Iterable[Entry]) -> Iterator[str]:
    """Yield a line for each entry, except for a change that reads the same as the object's last one."""
    last_lines: dict[str, str] = {}
    for entry in history:
        line = _line(entry)
        if entry["type"] == entries.CHANGE:
            key = objects.uid(entry["object"])
            if last_lines.get(key) == line:
                continue
            last_lines[key] = line
        if line:
            yield f"{entry['t']:8.3f}s  {line}"


def _line(entry: Entry) -> str:
    match entry["type"]:
        case entries.CHANGE if entry["kind"] == kinds.EVENT.name:
            return f"event {event_line(entry['object'])}"
        case entries.CHANGE:
            state = state_of(entry["kind"], entry["object"], entry["change"] == DELETED)
            return f"{noun(entry['kind'])} {objects.name(entry['object'])}: {state}"
        case entries.ACTION:
            return f"[{entry['actor']}] {entry['text']}"
        case entries.COMPONENT if entry["state"] == entries.RUNNING:
            emulating = f", emulating {minor}" if (minor := entry.get("emulated_version")) else ""
            return f"{entry['name']}: running {entry['version']}{emulating}"
        case entries.COMPONENT:
            return f"{entry['name']}: {entry['state']}"
        case entries.DRAINED:
            return f"[drainer] has drained {entry['node']}"
        case entries.CALL | entries.ANSWER:
            state = "called" if entry["type"] == entries.CALL else entry["error"] or "done"
            return f"[storage] {entry['operation']} {entry['volume']} on {entry['node']}: {state}"
        case entries.UNMET:
            return f"[scenario] {entry['text']}"
        case entries.GAP:
            return f"gap in the record of {entry['kind']}: {entry['reason']}"
    return ""


def _pod(pod: Object) -> list[str]:
    node, nominee = objects.bound_node(pod), objects.nominated_node(pod)
    parts = [f"bound to {node}" if node else "unbound"]
    parts.append(f"nominated to {nominee}" if nominee else "not nominated")
    if reason := objects.unscheduled_reason(pod):
        parts.append(f"reported {reason}")
    if node:
        parts.append(objects.phase(pod) or "Pending")
    return parts


def _claim(claim: Object) -> list[str]:
    volume, named = objects.bound_volume(claim), claim["spec"].get("volumeName")
    node = objects.selected_node(claim)
    return [
        f"bound to {volume}" if volume else f"unbound but naming {named}" if named else "unbound",
        f"selected for {node}" if node else "with no selected node",
    ]


def _volume(volume: Object) -> list[str]:
    claim = objects.reserved_for(volume)
    return [objects.phase(volume) or "Pending", f"reserved for {claim}" if claim else "not reserved"]


def _node(node: Object) -> list[str]:
    ready = (objects.condition(node, "Ready") or {}).get("status") == "True"
    parts = ["Ready" if ready else "not Ready", *(["cordoned"] if node["spec"].get("unschedulable") else [])]
    for verb, volumes in (
        ("listing", objects.volumes_attached(node)),
        ("using", objects.volumes_in_use(node)),
    ):
        if volumes:
            parts.append(f"{verb} {' and '.join(sorted(each.rpartition('^')[2] for each in volumes))}")
    return parts


def _attachment(attachment: Object) -> list[str]:
    spec = attachment["spec"]
    verb = "attached" if objects.is_attached(attachment) else "requested"
    errors = [f"with {key}" for key in ("attachError", "detachError") if key in attachment.get("status", {})]
    return [f"{verb} for {spec['source'].get('persistentVolumeName')} on {spec['nodeName']}", *errors]


def _device_claim(claim: Object) -> list[str]:
    return ["allocated" if "allocation" in claim.get("status", {}) else "not allocated"]


def _job(job: Object) -> list[str]:
    return [f"{job.get('status', {}).get(state, 0)} {state}" for state in ("active", "succeeded", "failed")]


def _budget(budget: Object) -> list[str]:
    status = budget.get("status", {})
    return [
        f"allowing {status.get('disruptionsAllowed', 0)} of {status.get('currentHealthy', 0)} healthy pods"
    ]


def _capacity(capacity: Object) -> list[str]:
    where = ", ".join(capacity.get("nodeTopology", {}).get("matchLabels", {}).values())
    return [f"offering {capacity.get('capacity', 'nothing')}" + (f" on {where}" if where else "")]


_DESCRIBERS = {
    kinds.POD.name: _pod,
    kinds.CLAIM.name: _claim,
    kinds.VOLUME.name: _volume,
    kinds.NODE.name: _node,
    kinds.CAPACITY.name: _capacity,
    kinds.ATTACHMENT.name: _attachment,
    kinds.DEVICE_CLAIM.name: _device_claim,
    kinds.JOB.name: _job,
    kinds.BUDGET.name: _budget,
}
