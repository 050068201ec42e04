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
    """Describe the object's status in a phrase that can follow "it was", such as "Ready, cordoned"."""
    if gone:
        return "gone"
    return ", ".join(_facts(kind_name, item)) + (", terminating" if objects.is_terminating(item) else "")


def event_line(event: Object) -> str:
    about = event["involvedObject"]
    return f"{event.get('reason')} on {noun(about['kind'])} {about['name']}: {event.get('message', '')}"


def timeline(history: Iterable[Entry]) -> Iterator[str]:
    """Yield a line for each history entry. Skip a change whose line equals that object's previous line."""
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


def _facts(kind_name: str, item: Object) -> Iterator[str]:
    status = item.get("status") or {}
    match kind_name:
        case kinds.POD.name:
            node, nominee = objects.bound_node(item), objects.nominated_node(item)
            yield f"bound to {node}" if node else "unbound"
            yield f"nominated to {nominee}" if nominee else "not nominated"
            if reason := objects.unscheduled_reason(item):
                yield f"reported {reason}"
            if node:
                yield objects.phase(item) or "Pending"
        case kinds.CLAIM.name:
            volume, named = objects.bound_volume(item), item["spec"].get("volumeName")
            yield f"bound to {volume}" if volume else f"unbound but naming {named}" if named else "unbound"
            node = objects.selected_node(item)
            yield f"selected for {node}" if node else "with no selected node"
        case kinds.VOLUME.name:
            yield objects.phase(item) or "Pending"
            claim = objects.reserved_for(item)
            yield f"reserved for {claim}" if claim else "not reserved"
        case kinds.NODE.name:
            yield "Ready" if objects.holds(item, "Ready") else "not Ready"
            if item["spec"].get("unschedulable"):
                yield "cordoned"
            for verb, read in (("listing", objects.volumes_attached), ("using", objects.volumes_in_use)):
                if handles := sorted(each.rpartition("^")[2] for each in read(item)):
                    yield f"{verb} {' and '.join(handles)}"
        case kinds.ATTACHMENT.name:
            verb, spec = "attached" if objects.is_attached(item) else "requested", item["spec"]
            yield f"{verb} for {spec['source'].get('persistentVolumeName')} on {spec['nodeName']}"
            yield from (f"with {key}" for key in ("attachError", "detachError") if key in status)
        case kinds.CAPACITY.name:
            where = ", ".join(item.get("nodeTopology", {}).get("matchLabels", {}).values())
            yield f"offering {item.get('capacity', 'nothing')}" + (f" on {where}" if where else "")
        case kinds.DEVICE_CLAIM.name:
            yield "allocated" if "allocation" in status else "not allocated"
        case kinds.JOB.name:
            yield from (f"{status.get(state, 0)} {state}" for state in ("active", "succeeded", "failed"))
        case kinds.BUDGET.name:
            allowed, healthy = status.get("disruptionsAllowed", 0), status.get("currentHealthy", 0)
            yield f"allowing {allowed} of {healthy} healthy pods"
        case _:
            yield "present"
