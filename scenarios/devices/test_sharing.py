"""Devices that are divided: into partitions that share counters, or by capacity."""

from typing import Any

import pytest

from conformance import Ability, Devices, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
PULL = "https://github.com/kubernetes/kubernetes/pull/"
FRACTIONS = "kube-scheduler:DRAFractionalCapacityRange"
PARTITIONS = {"DRAPartitionableDevices": True}
HALF = Devices.consuming(cores="1")
WHOLE = Devices.consuming(cores="2")
# More than 64 bits hold, and with too many digits for an exponent.
HUGE = 10**19 + 1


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
    devices.publish(partitioned, *[HALF] * 3, counters={"cores": "2"})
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


@scenario(
    "devices.huge-amounts-add-up", since="1.36", needs=NEEDS, upstream=[f"{PULL}140518", f"{PULL}140702"]
)
@pytest.mark.parametrize("of", ["counters", "capacity"])
def test_amounts_beyond_64_bits(world: World, of: str) -> None:
    """Counters and capacities that 64 bits cannot hold are given out exactly."""
    (node,) = world.nodes(1)
    devices = world.devices()
    if of == "counters":
        devices.publish(node, *[Devices.consuming(cores=str(HUGE))] * 4, counters={"cores": str(3 * HUGE)})
        expect_room_for(world, 3, devices)
    else:
        devices.publish(node, shared(str(4 * HUGE), {"default": "1", "validRange": {"min": "1"}}))
        expect_room_for(world, 2, devices, taking(str(HUGE)), taking(str(HUGE)))


def expect_error_for(world: World, amount: int, policy: dict[str, Any] | None = None) -> None:
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node, shared("4", policy))
    impossible, plain = devices.claim(taking(str(amount))), devices.claim(taking("4"))

    world.pod("greedy", device_claims=[impossible]).wait_attempt_failed()

    world.pod("modest", device_claims=[plain]).wait_accepted(node)


@scenario("devices.huge-amount-does-not-wrap", since="1.36", needs=NEEDS, upstream=[f"{PULL}140442"])
def test_request_too_large_to_round(world: World) -> None:
    """A request too large to be rounded to a step causes an error for its own pod, and affects no other."""
    expect_error_for(world, 2**64 + 1, {"default": "1", "validRange": {"min": "1", "step": "1"}})


@scenario(
    "devices.negative-amount-is-an-error", since="1.36", until="1.37", needs=NEEDS, upstream=[f"{PULL}140442"]
)
def test_negative_request(world: World) -> None:
    """A negative request causes an error only for its own pod. From 1.38 the API server refuses it."""
    expect_error_for(world, -1)


@scenario("devices.shared-partition-counts-once", since="1.36", needs=NEEDS, upstream=[f"{PULL}140437"])
def test_second_share_takes_no_counters(world: World) -> None:
    """A partition that has taken all of its pool's counters can still be shared."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node, {"allowMultipleAllocations": True, **WHOLE}, counters={"cores": "2"})
    first, second = devices.claim(), devices.claim()
    world.pod("first", device_claims=[first]).wait_accepted(node)

    world.pod("second", device_claims=[second]).wait_accepted(node)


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
    """A restarted scheduler remembers a share of a device, and sends a conflicting claim to another node."""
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


@scenario(
    "devices.rejected-partition-returns-its-counters",
    since="1.34",
    gates=PARTITIONS,
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/issues/140436"],
)
@pytest.mark.parametrize("racks", ["x-y-x", "x-x-y"])
def test_search_gives_counters_back(world: World, racks: str) -> None:
    """A partition that the search rejects for a constraint leaves its counters to the next partition."""
    _, node = world.nodes(2)
    devices = world.devices()
    partitions = [HALF | Devices.having(rack=rack) for rack in racks.split("-")]
    devices.publish(node, *partitions, counters={"cores": "2"})
    claim = devices.claim({"count": 2}, constraints=[{"matchAttribute": "acme.test/rack"}])

    world.pod(device_claims=[claim]).wait_accepted(node)

    claim.wait_allocated("device-1", "device-3" if racks == "x-y-x" else "device-2")


@scenario(
    "devices.all-partitions-are-allocated",
    since="1.34",
    gates=PARTITIONS,
    needs=[*NEEDS, Ability.OWN_CLUSTER],
    upstream=[f"{PULL}138885"],
)
def test_request_for_all_meets_counters(world: World) -> None:
    """A request for all devices gets all the partitions of a pool whose counters suffice for them."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node, HALF, HALF, counters={"cores": "2"})
    claim = devices.claim({"allocationMode": "All"})

    world.pod(device_claims=[claim]).wait_accepted(node)

    claim.wait_allocated("device-1", "device-2")
