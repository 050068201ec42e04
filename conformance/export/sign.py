"""The state of one object by which a script can tell that the bug has shown."""

import re
from typing import NamedTuple

from conformance.api import kinds
from conformance.export.record import NotExportable, Record, Ref, Sighting

# How a failure reads, the states of its pod that it is about, and whether such a state has to last.
_READINGS = (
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
    """The resource version at which it came."""
    has_to_last: bool
    """If so, the later writes should have ended it."""

    def __str__(self) -> str:
        return f"pod {self.ref.name} {'stays' if self.has_to_last else 'comes to be'} {self.state}"


def sign_of(failure: str, record: Record) -> Sign:
    pods = [each for each in record.sightings if each.ref.kind == kinds.POD.name]
    if record.has_crashed and (untried := [each for each in _latest(pods) if each.state == "untried"]):
        return Sign(untried[-1].ref, untried[-1].state, untried[-1].version, has_to_last=True)
    if "(invariant " in failure:
        raise NotExportable("an invariant is about the order of changes, and not about one state.")
    refs = {each.ref.name: each.ref for each in pods}
    ref = next((refs[word] for word in re.findall(r"[\w-]+", failure) if word in refs), None)
    own = [each for each in pods if each.ref == ref]
    for reading, states, has_to_last in _READINGS:
        seen = [each for each in (own[-1:] if has_to_last else own) if re.fullmatch(states, each.state)]
        if seen and re.search(reading, failure):
            return Sign(seen[0].ref, seen[0].state, seen[0].version, has_to_last)
    raise NotExportable("its failure is not about where a pod goes.")


def _latest(sightings: list[Sighting]) -> list[Sighting]:
    return list({each.ref: each for each in sightings}.values())
