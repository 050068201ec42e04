"""Taints on devices, from their driver or from a rule."""

import pytest

from conformance import Ability, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
PULL = "https://github.com/kubernetes/kubernetes/pull/"
RULES = "kube-scheduler:DRADeviceTaintRules"
CONTROLLERS = ["resource-claim-controller", "device-taint-eviction-controller"]
KEY = "acme.test/broken"


@scenario(
    "devices.tainted-device-is-avoided",
    since="1.36",
    # From 1.38 the rules cannot be turned off, and they depend on this gate.
    until="1.37",
    gates={RULES: False},
    vary={"gate": "kube-scheduler:DRADeviceTaints"},
    needs=NEEDS,
)
def test_drivers_taint(world: World, gate: bool) -> None:
    """A device that its driver has tainted is not allocated, unless the gate is off."""
    other, tainted = world.nodes(2)
    devices = world.devices()
    devices.publish(other)
    devices.publish(tainted, {"taints": [{"key": KEY, "effect": "NoSchedule"}]})
    first, second = devices.claim(), devices.claim()

    world.pod(device_claims=[first], rules=[prefers(tainted)]).wait_accepted(other if gate else tainted)

    if gate:
        world.pod(device_claims=[second]).wait_refused()


@scenario(
    "devices.rule-taints-a-pool",
    since="1.36",
    # In 1.36 the rules are a beta API.
    gates={"kube-apiserver:DRADeviceTaintRules": True},
    vary={"gate": RULES},
    needs=[*NEEDS, Ability.SERVE_ALL_APIS],
)
def test_rule(world: World, gate: bool) -> None:
    """The devices that a taint rule selects are not allocated, unless the gate is off."""
    first, expected = world.nodes(2)
    tainted = first if gate else expected
    devices = world.devices()
    for node in (first, expected):
        devices.publish(node)
    devices.taint("NoSchedule", {"pool": tainted.name})

    pod = world.pod(device_claims=[devices.claim()], rules=[prefers(tainted)])

    pod.wait_accepted(expected)


@scenario(
    "devices.rule-without-selector-taints-nothing", since="1.37", needs=NEEDS, upstream=[f"{PULL}141648"]
)
def test_rule_without_selector(world: World) -> None:
    """A taint rule that has no selector matches no device."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node)
    devices.taint("NoSchedule", None)

    world.pod(device_claims=[devices.claim()]).wait_accepted(node)


@scenario(
    "devices.taint-evicts-unless-tolerated",
    gates={"DRADeviceTaints": True},
    since="1.36",
    controllers=CONTROLLERS,
    needs=NEEDS,
    upstream=[f"{PULL}134479", f"{PULL}143376"],
)
@pytest.mark.parametrize("tolerates", ["no-execute", "any-effect"])
def test_eviction(world: World, tolerates: str) -> None:
    """A NoExecute taint evicts the pod that has the device, but not a pod whose claim tolerates it."""
    first, second = world.nodes(2)
    devices = world.devices()
    for node in (first, second):
        devices.publish(node)
    toleration = {
        "key": KEY,
        "operator": "Exists",
        "effect": "NoExecute" if tolerates == "no-execute" else "",
    }
    claims = [devices.claim({"tolerations": [toleration]}), devices.claim()]
    tolerant = world.pod("tolerant", device_claims=claims[:1], rules=[prefers(first)])
    tolerant.wait_bound(first)
    victim = world.pod("victim", device_claims=claims[1:])
    victim.wait_bound(second)

    for node in (first, second):
        devices.slice_on(node).republish({"taints": [{"key": KEY, "effect": "NoExecute"}]})

    victim.wait_evicted()
    claims[1].wait_deallocated()
    tolerant.expect_never_evicted()


@scenario(
    "devices.rule-evicts-from-extended-resource",
    since="1.37",
    controllers=CONTROLLERS,
    needs=NEEDS,
    upstream=[f"{PULL}142289"],
)
def test_eviction_of_extended_resource(world: World) -> None:
    """A NoExecute rule also evicts a pod that got its device as an extended resource."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node)
    pod = world.pod(requests={f"deviceclass.resource.kubernetes.io/{devices.name}": "1"})
    pod.wait_bound(node)

    devices.taint("NoExecute", {})

    pod.wait_evicted()
