"""Invariants about what a bound pod holds until it ends: host ports, disks, claims and attach slots."""

from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.watch import DELETED
from conformance.history.invariants.base import Binding, BindingInvariant

_EVERY_ADDRESS = "0.0.0.0"


class HoldingInvariant(BindingInvariant):
    """Notes when pods take and give up something, so that `turns` can replay it once all kinds are read."""

    def __init__(self) -> None:
        super().__init__()
        self._turns: list[tuple[str, bool]] = []
        self._holding: set[str] = set()

    def is_holder(self, pod: Object) -> bool:
        """Return whether this invariant is about the pod. By default it is about pods with claims."""
        return bool(objects.claim_names(pod))

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        uid = objects.uid(item)
        was_bound = uid in self.bindings
        super().on_change(kind, change, item)
        if uid not in self.bindings:
            return
        if not was_bound and self.is_holder(item):
            self._holding.add(uid)
            self._turns.append((uid, True))
        if uid in self._holding and (change == DELETED or objects.has_ended(item)):
            self._holding.remove(uid)
            self._turns.append((uid, False))

    def turns(self) -> Iterator[tuple[str, Binding, bool]]:
        """Yield a pod's uid and binding with True when it is bound, and with False when it ends or goes."""
        return ((uid, self.bindings[uid], takes) for uid, takes in self._turns)


class Use(NamedTuple):
    """A pod's use of something that a node has once."""

    what: str
    address: str = _EVERY_ADDRESS
    is_shared: bool = False

    def excludes(self, other: "Use") -> bool:
        overlaps = self.address == other.address or _EVERY_ADDRESS in (self.address, other.address)
        return self.what == other.what and overlaps and not (self.is_shared and other.is_shared)


class OncePerNodeInvariant(HoldingInvariant):
    """The scheduler never binds a pod beside one whose `uses` exclude its own."""

    reads: ClassVar[tuple[Kind, ...]] = (kinds.POD,)

    def __init__(self) -> None:
        super().__init__()
        self._uses: dict[str, list[Use]] = {}

    def uses(self, spec: Object) -> Iterator[Use]:
        raise NotImplementedError

    def is_holder(self, pod: Object) -> bool:
        if uses := list(self.uses(pod["spec"])):
            self._uses[objects.uid(pod)] = uses
        return bool(uses)

    def violations(self) -> Iterator[str]:
        residents: dict[str, dict[str, Binding]] = defaultdict(dict)
        for uid, binding, takes in self.turns():
            if not takes:
                del residents[binding.node][uid]
                continue
            for other, holder in residents[binding.node].items() if binding.by_scheduler else ():
                taken = (use for use in self._uses[uid] if any(map(use.excludes, self._uses[other])))
                if holder.is_known_to(binding) and (use := next(taken, None)):
                    yield (
                        f"Expected {use.what} on {binding.node} {self.demand}, "
                        f"but pod {binding.pod} was bound there while pod {holder.pod} had it."
                    )
                    break
            residents[binding.node][uid] = binding


class HostPortGivenOnce(OncePerNodeInvariant):
    """No two pods of a node have the same host port and protocol on overlapping addresses.

    The ports of sidecars count, and those of other init containers do not.
    """

    name = "host-port-given-once"
    demand = "to be opened by one pod"

    def uses(self, spec: Object) -> Iterator[Use]:
        # Any other init container has ended by the time that the pod runs.
        sidecars = [
            each for each in spec.get("initContainers") or [] if each.get("restartPolicy") == "Always"
        ]
        for container in (*sidecars, *spec["containers"]):
            for port in container.get("ports") or []:
                if number := port.get("hostPort"):
                    what = f"host port {number}/{port.get('protocol', 'TCP')}"
                    yield Use(what, port.get("hostIP") or _EVERY_ADDRESS)


class InlineDiskGivenOnce(OncePerNodeInvariant):
    """No two pods of a node have the same in-tree disk in their specs.

    They may share a GCE, iSCSI or RBD disk if both only read it, but never an EBS volume.
    """

    name = "inline-disk-given-once"
    demand = "to be mounted by one pod"

    def uses(self, spec: Object) -> Iterator[Use]:
        for volume in spec.get("volumes") or []:
            if disk := volume.get("awsElasticBlockStore"):
                yield Use(f"EBS volume {disk['volumeID']}")
            elif disk := volume.get("gcePersistentDisk"):
                yield Use(f"GCE disk {disk['pdName']}", is_shared=disk.get("readOnly", False))
            elif disk := volume.get("iscsi"):
                yield Use(f"iSCSI target {disk['iqn']}", is_shared=disk.get("readOnly", False))
            elif disk := volume.get("rbd"):
                what = f"RBD image {disk.get('pool', 'rbd')}/{disk['image']}"
                yield from (Use(what, monitor, disk.get("readOnly", False)) for monitor in disk["monitors"])


class SinglePodClaimGivenOnce(HoldingInvariant):
    """The scheduler never binds a pod whose ReadWriteOncePod claim another pod is using.

    A pod whose node is gone does not count.
    """

    name = "single-pod-claim-given-once"
    demand = "to be used by one pod"
    reads = (kinds.POD, kinds.CLAIM, kinds.NODE)

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        if kind == kinds.POD:
            super().on_change(kind, change, item)
        elif kind == kinds.NODE:
            self.remember(kind, item, change != DELETED)
        else:
            self.remember(kind, item, "ReadWriteOncePod" in item["spec"].get("accessModes", ()))

    def violations(self) -> Iterator[str]:
        users: dict[tuple[str, str], dict[str, Binding]] = defaultdict(dict)
        for uid, binding, takes in self.turns():
            for claim in dict.fromkeys(binding.claims):
                holders = users[binding.namespace, claim]
                if not takes:
                    del holders[uid]
                    continue
                if holders and binding.by_scheduler and (holder := self._rival(binding, claim, holders)):
                    yield (
                        f"Expected ReadWriteOncePod claim {claim} {self.demand}, but pod {binding.pod} "
                        f"was bound to {binding.node} while pod {holder.pod} had it on {holder.node}."
                    )
                holders[uid] = binding

    def _rival(self, binding: Binding, claim: str, holders: dict[str, Binding]) -> Binding | None:
        if set(self.possibly_seen(binding, kinds.CLAIM, claim)) != {True}:
            return None
        # A pod whose node is gone holds nothing.
        known = (each for each in holders.values() if each.is_known_to(binding))
        return next(
            (each for each in known if self.surely_seen(binding, kinds.NODE, each.node) == {True}), None
        )


class CsiVolume(NamedTuple):
    driver: str
    handle: str
    is_provisioned: bool


class VolumeLimitsKept(HoldingInvariant):
    """The scheduler never binds a pod that takes a node's volumes of one driver above its CSINode's count.

    Only the CSI volumes of pods' claims are counted. Whether in-tree volumes and the VolumeAttachments of
    earlier pods count too depends on the release. A static volume that is matched while the pod is being
    scheduled is not counted.
    """

    name = "volume-limits-kept"
    demand = "to stay within its limit of"
    reads = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.CSI_NODE)
    needs_every_kind = False

    def __init__(self) -> None:
        super().__init__()
        self._limited: set[str] = set()

    def on_change(self, kind: Kind, change: str, item: Object) -> None:
        if kind == kinds.CSI_NODE:
            drivers = [] if change == DELETED else item["spec"].get("drivers") or []
            counts = {each["name"]: each.get("allocatable", {}).get("count") for each in drivers}
            limits = frozenset((driver, count) for driver, count in counts.items() if count is not None)
            self.remember(kind, item, limits)
            if limits:
                self._limited.add(objects.name(item))
        elif kind == kinds.VOLUME:
            volume = None
            if change != DELETED and (source := item["spec"].get("csi")):
                is_provisioned = objects.annotations(item).get(objects.PROVISIONED_BY) == source["driver"]
                volume = CsiVolume(source["driver"], source["volumeHandle"], is_provisioned)
            self.remember(kind, item, volume)
        else:
            super().on_change(kind, change, item)

    def violations(self) -> Iterator[str]:
        residents: dict[str, dict[str, Binding]] = defaultdict(dict)
        for uid, binding, takes in self.turns():
            if not takes:
                del residents[binding.node][uid]
                continue
            if binding.by_scheduler and binding.node in self._limited:
                yield from self._excesses(binding, list(residents[binding.node].values()))
            residents[binding.node][uid] = binding

    def _excesses(self, binding: Binding, residents: list[Binding]) -> Iterator[str]:
        offers = [dict(each) for each in self.surely_seen(binding, kinds.CSI_NODE, binding.node)]
        own = self._volumes(binding, binding)
        for driver in sorted({driver for driver, _ in own}):
            if not offers or not all(driver in each for each in offers):
                continue
            most = max(each[driver] for each in offers)
            if sum(len(each.claims) for each in (binding, *residents)) <= most:
                continue
            held = [(each, self._volumes(binding, each)) for each in residents]
            # A pod whose volumes are all there already takes no slot, even on a node that is over its limit.
            new = {each for each in own if each[0] == driver}.difference(*(volumes for _, volumes in held))
            known = new.union(*(volumes for each, volumes in held if each.is_known_to(binding)))
            if new and (count := sum(each[0] == driver for each in known)) > most:
                yield (
                    f"Expected {binding.node} {self.demand} {most} for the volumes of {driver}, "
                    f"but binding pod {binding.pod} took it to {count}."
                )

    def _volumes(self, binding: Binding, user: Binding) -> set[tuple[str, str]]:
        """Return the driver and handle of each volume of `user` that the scheduler knew for `binding`."""
        found = set()
        for claim in user.claims:
            key = f"{user.namespace}/{claim}"
            *earlier, name = self.possibly_seen(binding, kinds.CLAIM, key) or [None]
            sources = set(self.possibly_seen(binding, kinds.VOLUME, name)) if name else set()
            if len(sources) != 1 or any(earlier) or not (volume := sources.pop()):
                continue
            # The scheduler counts an unbound claim for the provisioner of its class, if that has one.
            if volume.is_provisioned or self.surely_seen(binding, kinds.CLAIM, key) == {name}:
                found.add((volume.driver, volume.handle))
        return found
