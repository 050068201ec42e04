"""A device that must be made ready before its pod is bound, and a PreBind that fails."""

import pytest

from conformance import NOMINATE, Ability, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
FEATURE = ["https://github.com/kubernetes/enhancements/issues/5007"]
SLOW = {"bindsToNode": True, "bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}


@scenario(
    "devices.binding-waits-for-conditions",
    since="1.36",
    gates={NOMINATE: True},
    vary={"gate": "kube-scheduler:DRADeviceBindingConditions"},
    needs=NEEDS,
    upstream=FEATURE,
    slow=True,
)
def test_pod_is_held_until_the_device_is_ready(world: World, gate: bool) -> None:
    """A pod is bound only once its device's conditions hold. With the gate off, no such device is used."""
    other, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node, SLOW)
    claim = devices.claim()
    pod = world.pod(device_claims=[claim])
    if not gate:
        pod.wait_refused()
        devices.publish(other)
        pod.wait_bound(other)
        return
    pod.wait_nominated(node)
    claim.wait_allocated()
    world.wait_for_sentinel()
    pod.expect_never_bound()

    claim.report("Attached")
    pod.wait_bound(node)
    pod.expect_no_failed_attempt()


@scenario(
    "devices.unready-device-is-given-up",
    gates={"DRAResourceClaimDeviceStatus": True},
    since="1.36",
    needs=[*NEEDS, Ability.CONFIGURE_SCHEDULER],
    upstream=FEATURE,
    slow=True,
)
@pytest.mark.parametrize("device", ["fails", "times-out"])
def test_pod_moves_to_another_device(world: World, device: str) -> None:
    """When a device fails or takes too long to get ready, the claim is allocated anew on another node."""
    if device == "times-out":
        limit = {"name": "DynamicResources", "args": {"bindingTimeout": "2s"}}
        world.scheduler.configure({"profiles": [{"pluginConfig": [limit]}]})
    first, second = world.nodes(2)
    devices = world.devices()
    devices.publish(first, SLOW)
    devices.publish(second, {"name": "spare"})
    claim = devices.claim()
    pod = world.pod(device_claims=[claim], rules=[prefers(first)])
    claim.wait_allocated("device-1")

    devices.slice_on(first).delete()
    if device == "fails":
        claim.report("Failed")

    pod.wait_bound(second)
    claim.wait_until("to have the spare", lambda each: "spare" in str(each["status"].get("allocation")))


@scenario(
    "devices.driver-reports-in-the-claim",
    since="1.36",
    # Both depend on this gate, and from 1.38 the first cannot be turned off.
    until="1.37",
    gates={
        "kube-apiserver:DRADeviceBindingConditions": False,
        "kube-apiserver:DRAResourceClaimGranularStatusAuthorization": False,
    },
    vary={"gate": "kube-apiserver:DRAResourceClaimDeviceStatus"},
    needs=NEEDS,
)
def test_device_status(world: World, gate: bool) -> None:
    """A claim keeps what a driver reports about its device, unless the gate is off."""
    _, node = world.nodes(2)
    claim = world.device_claim(on=node)
    world.pod(device_claims=[claim]).wait_bound(node)
    claim.wait_allocated()

    claim.report("Attached")

    status = claim.latest["status"]
    world.expect(
        ("devices" in status) == gate, f"the report to be {'kept' if gate else 'dropped'}", "it was not"
    )


@scenario(
    "devices.failed-prebind-keeps-its-device",
    since="1.34",
    needs=[*NEEDS, Ability.RESTART_COMPONENT],
    upstream=["https://github.com/kubernetes/kubernetes/pull/143450"],
)
def test_device_is_not_given_twice(world: World) -> None:
    """When PreBind allocates one claim and fails on the next, the first one's device goes to nobody else."""
    (node,) = world.nodes(1)
    devices, denied = world.devices(), world.device_claim(on=node)
    devices.publish(node)
    allocated, wanted = devices.claim(), devices.claim()

    with world.denying("resourceclaims/status", denied.name):
        with world.scheduler.stopped():
            pod = world.pod(device_claims=[allocated, denied], priority=100, preempts=False)
            rival = world.pod("rival", device_claims=[wanted])
        pod.wait_attempt_failed()
        allocated.wait_allocated()
        world.wait_for_sentinel()

    world.wait_until("a pod to be bound", lambda: pod.is_bound or rival.is_bound, lambda: "both waited")
    wanted.expect_never_allocated()
    pod.wait_bound(node)
    rival.wait_refused()
