"""Invariants about the DRA devices that ResourceClaims are allocated."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import ClassVar, NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.watch import ADDED, DELETED
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants.base import Invariant


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class Grant(NamedTuple):
    """One device, or one share of a device, in a claim's allocation."""

    uid: str
    claim: str
    device: DeviceId
    is_share: bool
    capacity: dict[str, str]
    is_witnessed: bool
    """False if the claim was already allocated when it was first recorded."""


class AllocationInvariant(Invariant):
    """Notes when claims take and give up devices. Admin access takes nothing, so it is left out."""

    reads: ClassVar[tuple[Kind, ...]] = (kinds.DEVICE_CLAIM,)
    needs_every_kind = False

    def __init__(self) -> None:
        super().__init__()
        self._by_hand: set[str] = set()
        self._allocated: dict[str, tuple[list[Object], list[Grant]]] = {}
        self._turns: list[tuple[Grant, bool]] = []

    def on_entry(self, entry: Entry) -> None:
        is_write = entry["type"] == entries.WRITE and entry["answer"]["kind"] == kinds.DEVICE_CLAIM.name
        if is_write and entry["path"].endswith("/status") and _results(entry["body"]):
            self._by_hand.add(objects.uid(entry["answer"]))

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        uid, results = objects.uid(item), [] if change == DELETED else _results(item)
        earlier, returned = self._allocated.get(uid, ([], []))
        if results == earlier:
            return
        grants = [
            Grant(
                uid,
                objects.name(item),
                DeviceId(each["driver"], each["pool"], each["device"]),
                is_share="shareID" in each,
                capacity=each.get("consumedCapacity", {}),
                is_witnessed=change != ADDED,
            )
            for each in results
            if not each.get("adminAccess")
        ]
        self._allocated[uid] = results, grants
        self._turns += [(each, False) for each in returned] + [(each, True) for each in grants]

    def turns(self) -> Iterator[tuple[Grant, bool]]:
        """Yield each grant of the scheduler's with True when it is made, and with False when it ends."""
        return (turn for turn in self._turns if turn[0].uid not in self._by_hand)


def _results(claim: Object) -> list[Object]:
    allocation = (claim.get("status") or {}).get("allocation") or {}
    return allocation.get("devices", {}).get("results") or []


class DeviceGivenOnce(AllocationInvariant):
    """No device is in two allocations at a time, unless both are shares of it or one is admin access."""

    name = "device-given-once"
    demand = "to be allocated once"

    def violations(self) -> Iterator[str]:
        # The names of the claims that have each device whole, and of those that have a share, by grant.
        holders: dict[tuple[DeviceId, bool], dict[int, str]] = defaultdict(dict)
        for grant, takes in self.turns():
            if not takes:
                del holders[grant.device, grant.is_share][id(grant)]
                continue
            rivals = holders[grant.device, False] or ({} if grant.is_share else holders[grant.device, True])
            if rivals and grant.is_witnessed:
                yield (
                    f"Expected device {grant.device} {self.demand}, "
                    f"but claim {grant.claim} got it while claim {next(iter(rivals.values()))} had it."
                )
            holders[grant.device, grant.is_share][id(grant)] = grant.claim


class DevicesNotOverdrawn(AllocationInvariant):
    """Shares never add up to more than a device's capacity, nor partitions to more than a pool's counters.

    A pool whose ResourceSlices have changed is left out, since the scheduler may have seen either version.
    """

    name = "devices-not-overdrawn"
    demand = "to be drawn on for at most"
    reads = (kinds.DEVICE_CLAIM, kinds.DEVICE_SLICE)

    def __init__(self) -> None:
        super().__init__()
        self._generations: dict[tuple[str, str], int] = {}
        self._changed: set[tuple[str, str]] = set()
        # Both have a capacity or a counter by the words for it in a message.
        self._supplies: dict[str, Decimal] = {}
        self._counters_of: dict[DeviceId, dict[str, Decimal]] = {}

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        if kind == kinds.DEVICE_CLAIM:
            super().on_change(kind, change, item)
            return
        spec = item["spec"]
        pool, generation = (spec["driver"], spec["pool"]["name"]), spec["pool"].get("generation", 0)
        if change != ADDED or self._generations.setdefault(pool, generation) != generation:
            self._changed.add(pool)
        for counters in spec.get("sharedCounters") or []:
            self._supplies |= _counters(pool, counters["name"], counters)
        for each in spec.get("devices") or []:
            device = DeviceId(*pool, each["name"])
            amounts = {name: capacity["value"] for name, capacity in each.get("capacity", {}).items()}
            self._supplies |= _capacities(device, amounts)
            self._counters_of[device] = {}
            for counters in each.get("consumesCounters") or []:
                self._counters_of[device] |= _counters(pool, counters["counterSet"], counters)

    def violations(self) -> Iterator[str]:
        drawn: dict[str, Decimal] = defaultdict(Decimal)
        grants: dict[DeviceId, int] = defaultdict(int)
        for grant, takes in self.turns():
            device, step = grant.device, 1 if takes else -1
            amounts = _capacities(device, grant.capacity)
            # A partition takes its counters once, however many shares it has.
            if grants[device] == (0 if takes else 1):
                amounts |= self._counters_of.get(device, {})
            grants[device] += step
            is_judged = takes and grant.is_witnessed and (device.driver, device.pool) not in self._changed
            for what, amount in amounts.items():
                drawn[what] += step * amount
                if is_judged and amount > 0 and drawn[what] > (most := self._supplies.get(what, drawn[what])):
                    yield (
                        f"Expected {what} {self.demand} {most.normalize():f}, "
                        f"but claim {grant.claim} took it to {drawn[what].normalize():f}."
                    )


def _capacities(device: DeviceId, amounts: dict[str, str]) -> dict[str, Decimal]:
    # A name with no domain is in the driver's.
    return {
        f"capacity {name.removeprefix(f'{device.driver}/')} of device {device}": objects.quantity(amount)
        for name, amount in amounts.items()
    }


def _counters(pool: tuple[str, str], counter_set: str, holder: Object) -> dict[str, Decimal]:
    return {
        f"counter {counter_set}/{name} of pool {'/'.join(pool)}": objects.quantity(counter["value"])
        for name, counter in holder.get("counters", {}).items()
    }
