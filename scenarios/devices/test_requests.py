"""What a claim asks for decides the node. In every row, node-1 is preferred and falls short."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pytest

from conformance import Ability, Devices, World, prefers, scenario

Object = dict[str, Any]
NEEDS = [Ability.INSTALL_DRIVER]
PULL = "https://github.com/kubernetes/kubernetes/pull/"
having, selecting = Devices.having, Devices.selecting
SMALL, LARGE = having(size="small"), having(size="large")
ALL = {"allocationMode": "All"}
TAINT = {"key": "acme.test/broken", "effect": "NoSchedule"}
WORN = TAINT | {"key": "acme.test/worn"}


class Row(NamedTuple):
    requests: Sequence[Object]
    short: Sequence[Object]
    enough: Sequence[Object]
    chosen: Sequence[int]
    constraints: Sequence[Object] = ()


def shared(memory: str) -> Object:
    return {"allowMultipleAllocations": True, "capacity": {"memory": {"value": memory}}}


def on_bus(size: str) -> Object:
    return having(bus="a", size=size)


def versioned(version: str) -> Object:
    return {"attributes": {"acme.test/firmware": {"version": version}}}


ROWS = {
    "selector": Row([selecting(size="large")], [SMALL], [SMALL, LARGE], [2]),
    "second-selector": Row(
        [selecting(bus="a", size="large")], [on_bus("small")], [on_bus("small"), on_bus("large")], [2]
    ),
    "second-request-one-short": Row([{}, {"count": 2}], [{}] * 2, [{}] * 3, [1, 2, 3]),
    "second-constraint": Row(
        [{}, {}],
        [on_bus("small"), on_bus("large")],
        [on_bus("small"), on_bus("large"), on_bus("large")],
        [2, 3],
        [{"matchAttribute": "acme.test/bus"}, {"matchAttribute": "acme.test/size"}],
    ),
    "32-devices": Row([{"count": 32}], [{}], [{}] * 32, range(1, 33)),
    "all-that-match": Row([ALL | selecting(size="large")], [SMALL], [LARGE, SMALL, LARGE], [1, 3]),
    "same-attribute": Row(
        [{}, {}], [SMALL, LARGE], [SMALL, LARGE, LARGE], [2, 3], [{"matchAttribute": "acme.test/size"}]
    ),
    "same-version-of-two-builds": Row(
        [{}, {}],
        [versioned("1.0.0"), versioned("1.0.1")],
        [versioned("1.0.0+a"), versioned("1.0.0+b")],
        [1, 2],
        [{"matchAttribute": "acme.test/firmware"}],
    ),
    "all-as-second-choice": Row(
        [{"firstAvailable": [{"count": 3}, ALL | selecting(size="large")]}], [SMALL], [LARGE, LARGE], [1, 2]
    ),
    "choice-after-all": Row(
        [{"firstAvailable": [ALL, selecting(size="large")]}, selecting(size="small")],
        [SMALL],
        [LARGE, SMALL],
        [1, 2],
    ),
}
NEWER_ROWS = {
    "distinct-attribute": Row(
        [{"count": 2}], [SMALL, SMALL], [SMALL, LARGE], [1, 2], [{"distinctAttribute": "acme.test/size"}]
    ),
    "capacity": Row(
        [{"capacity": {"requests": {"memory": "2Gi"}}}], [shared(str(2**31 - 1))], [shared("2Gi")], [1]
    ),
    "toleration": Row(
        [{"tolerations": [WORN, {**TAINT, "value": "slightly"}]}],
        [{"taints": [WORN, {**TAINT, "value": "badly"}]}],
        [{"taints": [WORN, {**TAINT, "value": "slightly"}]}],
        [1],
    ),
}


def expect_second_node(world: World, row: Row) -> None:
    wrong, right = world.nodes(2)
    devices = world.devices()
    devices.publish(wrong, *row.short)
    devices.publish(right, *row.enough)
    claim = devices.claim(*row.requests, constraints=row.constraints)

    world.pod(device_claims=[claim], rules=[prefers(wrong)]).wait_accepted(right)

    claim.wait_allocated(*(f"device-{number}" for number in row.chosen))


@scenario(
    "devices.request-decides-node",
    since="1.34",
    needs=NEEDS,
    upstream=[f"{PULL}{number}" for number in (131660, 131662, 137347, 142406)],
)
@pytest.mark.parametrize("asks", ROWS)
def test_requests(world: World, asks: str) -> None:
    """A pod goes to the node whose devices meet its claim's selectors, counts and constraints."""
    expect_second_node(world, ROWS[asks])


@scenario("devices.newer-request-decides-node", since="1.36", needs=NEEDS)
@pytest.mark.parametrize("asks", NEWER_ROWS)
def test_newer_requests(world: World, asks: str) -> None:
    """A pod goes to the node whose devices have distinct attributes, room, and only tolerated taints."""
    expect_second_node(world, NEWER_ROWS[asks])


@scenario("devices.all-of-a-pool", since="1.34", needs=NEEDS, upstream=[f"{PULL}134466", f"{PULL}141898"])
@pytest.mark.parametrize("pool", ["spans-nodes", "incomplete-elsewhere"])
def test_all_devices_of_one_node(world: World, pool: str) -> None:
    """A claim for all of a node's devices is met whatever the slices of another node are like."""
    other, node = world.nodes(2)
    devices = world.devices()
    of_two = {"pool": {"name": "pool", "resourceSliceCount": 2}}
    devices.publish(other, {"name": "elsewhere", **SMALL}, spec=of_two)
    devices.publish(node, LARGE, LARGE, spec=of_two if pool == "spans-nodes" else {})
    claim = devices.claim(ALL | selecting(size="large"))

    pod = world.pod(device_claims=[claim], rules=[prefers(other)])

    pod.wait_attempted()
    world.expect(
        pod.is_bound, f"{pod} to be bound at once", f"the scheduler said: {pod.scheduler_said}", about=pod
    )
    pod.wait_bound(node)
    claim.wait_allocated("device-1", "device-2")


@scenario(
    "devices.huge-counts-are-an-error",
    since="1.34",
    needs=[*NEEDS, Ability.OWN_CLUSTER],
    upstream=[f"{PULL}141307"],
)
def test_counts_that_overflow(world: World) -> None:
    """A claim whose counts overflow 64 bits causes an error for its own pod, and affects no other."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node)
    huge, plain = devices.claim(*[{"count": 2**63 - 1}] * 2), devices.claim()

    world.pod("greedy", device_claims=[huge]).wait_attempt_failed()

    world.pod("modest", device_claims=[plain]).wait_accepted(node)
