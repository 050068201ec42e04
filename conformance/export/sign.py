"""Finds the state of a pod by which an exported script can tell that the bug has shown."""

import re
from typing import NamedTuple

from conformance.api import kinds
from conformance.base.errors import Failure
from conformance.export.record import NotExportable, Record, Ref

# Like `fails:` patterns, these match a scenario's own assertion. Each row also has the states of the pod
# that show such a failure, and whether the state has to last.
_PATTERNS = (
    (
        r"it stalled|stuck for good|it was refused|it chose no node|Only after a scheduler restart",
        r"Unschedulable.*",
        True,
    ),
    (
        r"Expected the nomination of .*, but it was \S+\.$|to preempt on .*, but it chose node-",
        r".*nominated to.*",
        False,
    ),
    (r"but it was bound|never to be bound", r"bound to .*", False),
    (r"but .*reported SchedulerError", r"SchedulerError.*", False),
    (r"but the scheduler said", r"(Unschedulable|SchedulerError).*", True),
)


class Sign(NamedTuple):
    ref: Ref
    state: str
    version: int
    """The resource version at which the pod reached the state."""
    has_to_last: bool
    """Whether the bug is that the pod stays in this state, although later writes should end it."""

    def __str__(self) -> str:
        return f"pod {self.ref.name} {'stays' if self.has_to_last else 'becomes'} {self.state}"


def sign_of(failure: Failure, record: Record) -> Sign:
    pods = [each for each in record.sightings if each.ref.kind == kinds.POD.name]
    latest = {each.ref: each for each in pods}.values()
    if record.has_crashed and (untried := [each for each in latest if each.state == "untried"]):
        return Sign(untried[-1].ref, untried[-1].state, untried[-1].version, has_to_last=True)
    if failure.invariant:
        raise NotExportable("an invariant is about the order of changes, and not about one state.")
    headline = failure.message.partition("\n")[0]
    refs = {each.ref.name: each.ref for each in pods}
    ref = next((refs[word] for word in re.findall(r"[\w-]+", headline) if word in refs), None)
    own = [each for each in pods if each.ref == ref]
    for pattern, states, has_to_last in _PATTERNS:
        seen = [each for each in (own[-1:] if has_to_last else own) if re.fullmatch(states, each.state)]
        if seen and re.search(pattern, headline):
            return Sign(seen[0].ref, seen[0].state, seen[0].version, has_to_last)
    raise NotExportable("its failure is not about where a pod goes.")
