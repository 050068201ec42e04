"""A driver that is not registered on a node, or whose limit there changes."""

import pytest

from conformance import Ability, SetupError, World, kinds, prefers, scenario

NEEDS = [Ability.INSTALL_DRIVER]
WAKES = [*NEEDS, Ability.DETECT_STALL]
SCALING = "kube-scheduler:VolumeLimitScaling"
OPTED_IN = {"attachRequired": False, "preventPodSchedulingIfMissing": True}


@scenario(
    "limits.missing-driver-keeps-pod-away",
    since="1.37",
    vary={"gate": SCALING},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
@pytest.mark.parametrize("node_lacks", ["entry", "csi-node"])
def test_driver_that_opts_in(world: World, gate: bool, node_lacks: str) -> None:
    """With the gate on, preventPodSchedulingIfMissing keeps pods from a node without the driver."""
    first, second = world.nodes(2)
    lacking = first if gate else second
    storage = world.static_storage(immediate=True)
    storage.replace_driver_object(OPTED_IN)
    if node_lacks == "entry":
        storage.uninstall(lacking)
    else:
        lacking.csi_node.delete()

    world.pod(claims=[storage.bound_claim()], rules=[prefers(lacking)]).wait_accepted(second)


@scenario("limits.missing-driver-is-no-bar-by-default", needs=NEEDS)
@pytest.mark.parametrize("csi_driver", ["plain", "none"])
def test_driver_that_does_not_opt_in(world: World, csi_driver: str) -> None:
    """Unless its CSIDriver asks otherwise, a pod with a bound volume may go to a node without the driver."""
    _, lacking = world.nodes(2)
    storage = world.static_storage(immediate=True)
    storage.uninstall(lacking)
    if csi_driver == "none":
        storage.delete_driver_object()

    world.pod(claims=[storage.bound_claim()], rules=[prefers(lacking)]).wait_accepted(lacking)


@scenario("limits.registration-wakes-pod", since="1.37", gates={SCALING: True}, needs=WAKES)
@pytest.mark.parametrize("driver_has", ["limit", "no-limit"])
def test_driver_registers_after_the_pod(world: World, driver_has: str) -> None:
    """A pod that waits for its driver is woken when that registers, with a volume limit or without."""
    (node,) = world.nodes(1)
    storage = world.static_storage(immediate=True, limit=1 if driver_has == "limit" else None)
    storage.replace_driver_object(OPTED_IN)
    storage.uninstall(node)
    pod = world.pod(claims=[storage.bound_claim()])
    pod.wait_refused()

    storage.install(node)

    pod.wait_woken(node)


@scenario(
    "limits.limit-outlasts-registration",
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/issues/126921"],
)
@pytest.mark.parametrize("driver_is", ["back", "away"])
def test_driver_restarts_on_a_full_node(world: World, driver_is: str) -> None:
    """A node at its limit takes no further volume while its driver restarts, nor afterwards."""
    full, free = world.nodes(2)
    storage = world.static_storage(immediate=True, limit=1)
    resident, claim = storage.bound_claim(), storage.bound_claim()
    with world.scheduler.stopped():
        world.pod("resident", claims=[resident], on=full)
        storage.uninstall(full)
        if driver_is == "back":
            storage.install(full)
    # Or a scheduler that always takes the first node would pass for the known defect.
    world.pod("plain", rules=[prefers(free)]).wait_accepted(free)

    world.pod("newcomer", claims=[claim], rules=[prefers(full)]).wait_accepted(free)


@scenario(
    "limits.count-changes-in-place",
    since="1.33",
    vary={"gate": "kube-apiserver:MutableCSINodeAllocatableCount"},
    needs=[*WAKES, Ability.SCRIPT_KUBELET],
)
def test_limit_is_raised_in_place(world: World, gate: bool) -> None:
    """A volume limit that is raised in place wakes a pod; with the gate off, the driver must re-register."""
    (node,) = world.nodes(1)
    storage = world.static_storage(immediate=True, limit=0)
    pod = world.pod(claims=[storage.bound_claim()])
    pod.wait_refused()
    (entry,) = node.csi_node.latest["spec"]["drivers"]
    raised = {"spec": {"drivers": [{**entry, "allocatable": {"count": 1}}]}}

    try:
        world.client.patch(kinds.CSI_NODE, node.name, raised)
        answer = "accepted"
    except SetupError as refusal:
        if "immutable" not in str(refusal):
            raise
        answer = "refused"
        node.csi_node.set_limit(storage.driver, 1)

    expected = "accepted" if gate else "refused"
    world.expect(answer == expected, f"the change of the count to be {expected}", f"it was {answer}")
    pod.wait_woken(node)
