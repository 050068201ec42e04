"""The life of a device claim: made, shared, freed, and waited for."""

from itertools import groupby

import pytest

from conformance import Ability, Devices, Namespace, World, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
CONTROLLERS = ["resource-claim-controller"]
PULL = "https://github.com/kubernetes/kubernetes/pull/"


@scenario(
    "devices.shared-claim-keeps-pods-together",
    since="1.34",
    gates={"DynamicResourceAllocation": True},
    needs=NEEDS,
)
def test_second_pod_follows_the_allocation(world: World) -> None:
    """A second pod of an allocated claim goes to that device's node, although it prefers a free device."""
    other, node = world.nodes(2)
    devices = world.devices()
    for each in (other, node):
        devices.publish(each)
    claim = devices.claim()
    first = world.pod("first", device_claims=[claim], rules=[prefers(node)])
    first.wait_bound(node)

    second = world.pod("second", device_claims=[claim], rules=[prefers(other)])

    second.wait_bound(node)
    claim.wait_reserved(first, second)


@scenario("devices.every-claim-of-a-pod-counts", since="1.34", needs=NEEDS)
def test_second_claim_decides_the_node(world: World) -> None:
    """A pod goes to a node that serves all its claims, whether the deciding one is allocated yet or not."""
    wrong, right = world.nodes(2)
    devices = world.devices()
    small, large = Devices.having(size="small"), Devices.having(size="large")
    devices.publish(wrong, small)
    devices.publish(right, small, small, large)
    one, another, rare = (devices.claim(Devices.selecting(size=each)) for each in ("small", "small", "large"))

    world.pod("by-new", device_claims=[one, rare], rules=[prefers(wrong)]).wait_accepted(right)
    rare.wait_allocated("device-3")
    world.pod("by-allocated", device_claims=[another, rare], rules=[prefers(wrong)]).wait_accepted(right)


@scenario(
    "devices.finished-pod-leaves-a-shared-claim",
    since="1.34",
    controllers=CONTROLLERS,
    needs=[*NEEDS, Ability.END_POD, Ability.SCRIPT_KUBELET],
    upstream=[f"{PULL}141276"],
)
def test_reservation_ends_for_good(world: World) -> None:
    """A pod that has finished is taken off a claim that another still uses, and is not put back."""
    _, node = world.nodes(2)
    claim = world.device_claim(on=node)
    staying = world.pod("staying", device_claims=[claim])
    finished = world.pod("finished", device_claims=[claim], spec={"restartPolicy": "Never"})
    staying.wait_bound(node)
    finished.wait_running()
    claim.wait_reserved(staying, finished)

    finished.succeed()
    claim.wait_reserved(staying)
    finished.patch({"metadata": {"labels": {"acme.test/archived": "true"}}})
    # The controller hears of pods in order, and reserves the claim for one that comes with its node.
    sentinel = world.pod("sentinel", device_claims=[claim], on=node)
    # At the default 20 requests a second, putting the pod back again and again starves the sentinel.
    claim.wait_until("to be reserved for another pod", lambda each: len(each["status"]["reservedFor"]) > 1)
    # Another of its workers may still be writing.
    world.history.wait(lambda: finished.name in str(claim.latest["status"]), world.timeouts.quiet_s)

    had_it = (finished.name in str(state["status"].get("reservedFor")) for state in claim.past())
    times = sum(has for has, _ in groupby(had_it))
    world.expect(times == 1, f"{claim} to be reserved for {finished} once", "it was reserved again")
    claim.wait_reserved(staying, sentinel)


@scenario(
    "devices.freed-device-wakes-pod",
    since="1.34",
    controllers=CONTROLLERS,
    needs=[*NEEDS, Ability.DETECT_STALL, Ability.END_POD, Ability.SCRIPT_KUBELET],
)
@pytest.mark.parametrize("holder_is", ["deleted", "finished"])
def test_pods_of_a_template_take_turns(world: World, holder_is: str) -> None:
    """Each pod gets its own claim from a template, and a waiting one gets the device of a pod that ends."""
    (node,) = world.nodes(1)
    devices = world.devices()
    devices.publish(node)
    template = devices.template()
    holder = world.pod("holder", rules=[template], spec={"restartPolicy": "Never"})
    holder.wait_running()
    blocked = world.pod("blocked", rules=[template])
    blocked.wait_refused()

    if holder_is == "deleted":
        holder.delete()
    else:
        holder.succeed()

    blocked.wait_woken(node)
    devices.claim_of(blocked).wait_reserved(blocked)


@scenario("devices.new-device-wakes-pod", since="1.34", needs=[*NEEDS, Ability.DETECT_STALL])
@pytest.mark.parametrize("change", ["slice-created", "slice-updated", "class-widened"])
def test_wake_ups(world: World, change: str) -> None:
    """A pod for which no device will do is woken when a slice or the class changes so that one does."""
    first, second = world.nodes(2)
    devices = world.devices()
    anything = {"cel": {"expression": f'device.driver == "{devices.driver}"'}}
    devices.change_class({"selectors": [anything, *Devices.selecting(size="large")["selectors"]]})
    devices.publish(first, Devices.having(size="small"))
    pod = world.pod("blocked", device_claims=[devices.claim()])
    pod.wait_parked()

    if change == "slice-created":
        devices.publish(second, Devices.having(size="large"))
    elif change == "slice-updated":
        devices.slice_on(first).republish(Devices.having(size="large"))
    else:
        devices.change_class({"selectors": [anything]})

    pod.wait_woken(second if change == "slice-created" else first)


@scenario("devices.pod-waits-for-its-claim", since="1.34", needs=[*NEEDS, Ability.DETECT_STALL])
def test_late_claim_wakes_pod(world: World) -> None:
    """A pod that names a missing device claim waits, and is woken when that is created."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node)
    pod = world.pod("blocked", spec={"resourceClaims": [{"name": "late", "resourceClaimName": "late"}]})
    world.wait_for_sentinel()
    pod.expect_never_bound()

    devices.claim(name="late")
    pod.wait_woken(node)


@scenario(
    "devices.admin-access-takes-nothing-away",
    since="1.34",
    vary={"gate": "kube-scheduler:DRAAdminAccess"},
    needs=NEEDS,
    upstream=[f"{PULL}131299"],
)
def test_admin_access(world: World, gate: bool) -> None:
    """A claim with admin access gets devices whether or not they are in use, and leaves them to others."""
    _, node = world.nodes(2)
    labels = {"resource.kubernetes.io/admin-access": "true"}
    world.handle(Namespace, world.namespace).patch({"metadata": {"labels": labels}})
    devices = world.devices()
    devices.publish(node, {}, {})
    before, admin, after = devices.claim(), devices.claim({"count": 2, "adminAccess": True}), devices.claim()
    world.pod("before", device_claims=[before]).wait_bound(node)

    monitor = world.pod("monitor", device_claims=[admin])
    if gate:
        monitor.wait_accepted(node)
        admin.wait_allocated("device-1", "device-2")
    else:
        monitor.wait_attempt_failed()

    world.pod("after", device_claims=[after]).wait_accepted(node)


@scenario(
    "devices.preemption-frees-a-device",
    since="1.38",
    vary={"gate": "kube-scheduler:DRAPreemption"},
    controllers=CONTROLLERS,
    needs=[*NEEDS, Ability.HOLD_TERMINATION, Ability.SCRIPT_KUBELET],
)
def test_preemptor_takes_the_lowest_pods_device(world: World, gate: bool) -> None:
    """With the gate on, a pod preempts the lowest-priority holder of a device, and then gets that device."""
    (node,) = world.nodes(1)
    devices = world.devices()
    devices.publish(node, {}, {})
    template = devices.template()
    victim, spared = world.pod("victim", rules=[template]), world.pod("spared", rules=[template], priority=50)
    for holder in (victim, spared):
        holder.wait_running()
    victim.hold_termination()

    preemptor = world.pod("preemptor", rules=[template], priority=100)
    if gate:
        preemptor.wait_nominated(node)
        victim.wait_evicted()
        rival = world.pod("rival", rules=[template])
        rival.wait_refused()
    else:
        preemptor.wait_refused()
        world.wait_for_sentinel()
        victim.expect_never_evicted()
        victim.delete()
    victim.finish_termination()

    preemptor.wait_bound(node)
    spared.expect_never_evicted()
