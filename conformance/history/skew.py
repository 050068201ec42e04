"""Finds the greatest skew between zones that a set of pods had at any time in a history."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.watch import DELETED
from conformance.history import format as entries
from conformance.history.format import Entry


class Spread(NamedTuple):
    skew: int
    t: float
    pods_by_zone: Mapping[str, int]


def worst_spread(
    history: Iterable[Entry], is_own: Callable[[Object], bool], zone_of: Mapping[str, str]
) -> Spread:
    """Return the first moment of greatest skew. As in the scheduler, terminating pods do not count."""
    residents: dict[str, set[str]] = {zone: set() for zone in sorted(zone_of.values())}
    worst = Spread(0, 0, dict.fromkeys(residents, 0))
    for entry in history:
        if entry["type"] != entries.CHANGE or entry["kind"] != kinds.POD.name:
            continue
        pod = entry["object"]
        if not (zone := zone_of.get(objects.bound_node(pod) or "")):
            continue
        is_leaving = entry["change"] == DELETED or objects.is_terminating(pod) or objects.has_ended(pod)
        if is_leaving or not is_own(pod):
            residents[zone].discard(objects.uid(pod))
        else:
            residents[zone].add(objects.uid(pod))
        counts = {zone: len(pods) for zone, pods in residents.items()}
        if (skew := max(counts.values()) - min(counts.values())) > worst.skew:
            worst = Spread(skew, entry["t"], counts)
    return worst
