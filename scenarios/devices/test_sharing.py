"""Devices that are divided: into partitions that share counters, or by capacity."""

from typing import Any

import pytest

from conformance import Ability, Devices, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
PULL = "https://github.com/kubernetes/kubernetes/pull/"
FRACTIONS = "kube-scheduler:DRAFractionalCapacityRange"
WHOLE = Devices.consuming(cores="2")


def shared(memory: str, policy: dict[str, Any] | None = None) -> dict[str, Any]:
    capacity = {"memory": {"value": memory, "requestPolicy": policy}}
    return {"allowMultipleAllocations": True, "capacity": capacity}


def taking(amount: str, name: str = "memory") -> dict[str, Any]:
    return {"capacity": {"requests": {name: amount}}}


def expect_room_for(world: World, count: int, devices: Devices, *requests: dict[str, Any]) -> None:
    """So many pods with such a claim are bound, and the next is refused."""
    *fitting, surplus = (devices.claim(*requests) for _ in range(count + 1))
    for claim in fitting:
        world.pod(device_claims=[claim]).wait_accepted()
    world.pod("surplus", device_claims=[surplus]).wait_refused()


@scenario(
    "devices.partitions-share-counters",
    since="1.36",
    vary={"gate": "kube-scheduler:DRAPartitionableDevices"},
    needs=NEEDS,
)
def test_partitions(world: World, gate: bool) -> None:
    """Partitions are given out until their counters run out. With the gate off, only plain devices are."""
    partitioned, plain = world.nodes(2)
    devices = world.devices()
    devices.publish(partitioned, *[Devices.consuming(cores="1")] * 3, counters={"cores": "2"})
    devices.publish(plain)

    expect_room_for(world, 3 if gate else 1, devices)


@scenario(
    "devices.capacity-is-shared-out",
    since="1.36",
    gates={FRACTIONS: False},
    vary={"gate": "kube-scheduler:DRAConsumableCapacity"},
    needs=NEEDS,
    upstream=[f"{PULL}133706"],
)
def test_consumable_capacity(world: World, gate: bool) -> None:
    """Claims share a device until its capacity is used up. With the gate off, the first has it alone."""
    (node,) = world.nodes(1)
    devices = world.devices()
    devices.publish(node, shared("2Gi", {"default": "1Gi"}))

    expect_room_for(world, 2 if gate else 1, devices)


@scenario(
    "devices.capacity-rounds-to-fractions",
    since="1.37",
    gates={"kube-apiserver:DRAFractionalCapacityRange": True},
    vary={"gate": FRACTIONS},
    needs=NEEDS,
)
def test_fractional_steps(world: World, gate: bool) -> None:
    """A request is rounded up to a fractional step, or with the gate off to a whole number."""
    (node,) = world.nodes(1)
    devices = world.devices()
    devices.publish(node, shared("1", {"default": "1", "validRange": {"min": "200m", "step": "200m"}}))

    expect_room_for(world, 2 if gate else 1, devices, taking("300m"))


@scenario("devices.capacity-by-full-name", since="1.36", needs=NEEDS, upstream=[f"{PULL}142202"])
def test_qualified_capacity(world: World) -> None:
    """A capacity that its driver publishes by a short name can be asked for by its full name."""
    (node,) = world.nodes(1)
    devices = world.devices()
    devices.publish(node, shared("2Gi"))

    expect_room_for(world, 2, devices, taking("1Gi", f"{devices.driver}/memory"))


@scenario(
    "devices.share-blocks-conflicting-claim",
    since="1.36",
    needs=[*NEEDS, Ability.RESTART_COMPONENT],
    upstream=[f"{PULL}{number}" for number in (136734, 139040, 140769, 140798)],
)
@pytest.mark.parametrize("conflict", ["overlapping-partition", "all-devices", "device-made-exclusive"])
def test_shares_are_remembered(world: World, conflict: str) -> None:
    """A new scheduler counts a share of a device against a claim that cannot be met beside it."""
    node, other = world.nodes(2)
    devices = world.devices()
    device = shared("1Gi") | (WHOLE if conflict == "overlapping-partition" else {})
    pair = [device] if conflict == "device-made-exclusive" else [device, device]
    devices.publish(node, *pair, counters={"cores": "2"})
    world.pod("holder", device_claims=[devices.claim(taking("1Gi"))]).wait_bound(node)

    with world.scheduler.stopped():
        if conflict == "device-made-exclusive":
            devices.slice_on(node).republish({})
        devices.publish(other, shared("1Gi"))
        claim = devices.claim({"allocationMode": "All"} if conflict == "all-devices" else {})

    world.pod("later", device_claims=[claim], rules=[prefers(node)]).wait_accepted(other)


@scenario("devices.drivers-have-their-own-counters", since="1.36", needs=NEEDS, upstream=[f"{PULL}140435"])
def test_pools_of_one_name(world: World) -> None:
    """Two drivers whose pools have one name do not draw on each other's counters."""
    _, node = world.nodes(2)
    kinds = [world.devices(), world.devices()]
    for devices in kinds:
        devices.publish(node, WHOLE, counters={"cores": "2"})

    world.pod(device_claims=[devices.claim() for devices in kinds]).wait_accepted(node)
