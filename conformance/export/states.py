"""An object's state in words that kubectl can print too: `state` in reproduce.sh is the twin of this."""

from conformance.api import kinds, objects
from conformance.api.kinds import Object

GONE = "gone"
AWAITED = {each.name: each for each in (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.ATTACHMENT)}


def state_of(kind: str, item: Object) -> str:
    if kind == kinds.POD.name:
        node, nominee = objects.bound_node(item), objects.nominated_node(item)
        reason = (objects.condition(item, "PodScheduled") or {}).get("reason", "untried")
        state = f"bound to {node}" if node else reason + (f", nominated to {nominee}" if nominee else "")
    elif kind == kinds.ATTACHMENT.name:
        state = "present"
    else:
        selected = objects.selected_node(item)
        state = (objects.phase(item) or "Pending") + (f", selected for {selected}" if selected else "")
    return state + ", terminating" * objects.is_terminating(item)
