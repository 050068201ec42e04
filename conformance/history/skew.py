"""Finds how unevenly a set of pods was ever spread over zones."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.watch import DELETED
from conformance.history import format as entries
from conformance.history.format import Entry


@dataclass(frozen=True)
class Spread:
    t: float
    pods_by_zone: Mapping[str, int]

    @property
    def skew(self) -> int:
        return max(self.pods_by_zone.values(), default=0) - min(self.pods_by_zone.values(), default=0)


def worst_spread(
    history: Iterable[Entry], is_own: Callable[[Object], bool], zone_of: Mapping[str, str]
) -> Spread:
    """Return the first moment of greatest skew. As in the scheduler, terminating pods do not count."""
    residents: dict[str, set[str]] = {zone: set() for zone in sorted(zone_of.values())}
    worst = Spread(0, dict.fromkeys(residents, 0))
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
        now = Spread(entry["t"], {zone: len(pods) for zone, pods in residents.items()})
        if now.skew > worst.skew:
            worst = now
    return worst
