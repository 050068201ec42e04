"""Published capacity changes, lags behind the truth, or outlives its driver."""

import pytest

from conformance import Ability, World, prefers, scenario

BY_HAND = [Ability.PUBLISH_CAPACITY]
STALL = [Ability.PUBLISH_CAPACITY, Ability.DETECT_STALL]


@scenario("capacity.new-room-wakes-pod", needs=STALL)
@pytest.mark.parametrize("object_is", ["created", "raised"])
def test_pending_pod_is_retried_when_room_is_published(world: World, object_is: str) -> None:
    """A pod that waits for capacity is woken when an object is created, or its limit is raised."""
    (node,) = world.nodes(1)
    storage = world.storage(tracking=True, publish=False)
    too_small = storage.publish("1Gi", on=node)
    pod = world.pod(claims=[storage.claim("10Gi")])
    pod.wait_parked()

    if object_is == "created":
        storage.publish("10Gi", on=node)
    else:
        too_small.offer("10Gi")

    pod.wait_woken(node)


@scenario("capacity.new-node-waits-for-its-object", needs=STALL)
def test_scaled_up_node_is_unusable_until_its_capacity_is_published(world: World) -> None:
    """A node that has just joined takes other pods, but no new volume until its capacity is published."""
    (full,) = world.nodes(1)
    storage = world.storage(tracking=True, publish=False)
    storage.publish("0", on=full)
    pod = world.pod(claims=[storage.claim()])
    pod.wait_refused()

    (new,) = world.nodes(1)
    with world.given():
        world.pod("plain", spec={"nodeSelector": {"kubernetes.io/hostname": new.name}}).wait_running()
    pod.wait_parked()

    storage.publish("100Gi", on=new)
    pod.wait_woken(new)


@scenario("capacity.stale-object-is-survived", needs=BY_HAND)
def test_pod_recovers_once_the_truth_is_published(world: World) -> None:
    """Stale capacity leads to a rejection; once the object is corrected, the pod binds on another node."""
    full, roomy = world.nodes(2)
    storage = world.storage(tracking=True, publish=False)
    storage.set_pool(full, "0")
    stale = storage.publish("100Gi", on=full)
    storage.publish("100Gi", on=roomy)
    claim = storage.claim()

    pod = world.pod(claims=[claim], rules=[prefers(full)])
    claim.wait_selected_node(full)
    pod.wait_attempt_failed()

    stale.offer("0")
    pod.wait_bound(roomy)


@scenario("capacity.leftovers-of-driver-on-one-node", needs=[*BY_HAND, Ability.INSTALL_DRIVER])
def test_object_that_outlives_its_node_plugin_is_still_believed(world: World) -> None:
    """A capacity object on a node that lost its driver still attracts a pod, which binds on a reinstall."""
    bare, _ = world.nodes(2)
    storage = world.storage(tracking=True)
    storage.uninstall(bare)
    claim = storage.claim()

    pod = world.pod(claims=[claim], rules=[prefers(bare)])
    claim.wait_selected_node(bare)
    claim.wait_event("ProvisioningFailed", times=2)
    pod.expect_never_bound()

    storage.install(bare)
    pod.wait_bound(bare)
    claim.expect_selections(bare)


@scenario("capacity.leftovers-of-uninstalled-driver", needs=[*STALL, Ability.INSTALL_DRIVER])
def test_objects_count_only_while_their_driver_is_installed(world: World) -> None:
    """Objects that an uninstalled driver left behind stop counting, and count again when it returns."""
    (node,) = world.nodes(1)
    storage = world.storage(hold=True, tracking=True, publish=False)
    storage.publish("0", on=node)
    before, meanwhile, after = (storage.claim() for _ in range(3))
    world.pod("before", claims=[before]).wait_refused()

    storage.uninstall(node)
    storage.delete_driver_object()
    world.wait_at_rest()
    world.pod("meanwhile", claims=[meanwhile])
    meanwhile.wait_selected_node(node)

    storage.replace_driver_object({"attachRequired": False, "storageCapacity": True})
    storage.install(node)
    world.wait_at_rest()
    world.pod("after", claims=[after]).wait_refused()


@scenario("capacity.job-waits-without-failing", needs=[Ability.SCRIPT_PROVISIONER])
def test_job_with_no_retries_survives_a_lack_of_storage(world: World) -> None:
    """The one pod of a Job with backoffLimit 0 survives a lack of capacity and a rejection, and completes."""
    (node,) = world.nodes(1)
    storage = world.storage(hold=True, tracking=True, pool="0")
    claim = storage.claim()
    job = world.job(claims=[claim], backoff_limit=0)
    with world.given():
        pod = job.wait_new_pod()
    pod.wait_refused()

    storage.set_pool(node, "1Gi")
    claim.wait_selected_node(node)
    storage.reject(claim)
    pod.wait_attempt_failed()
    storage.release(claim)
    pod.wait_running()
    pod.succeed()

    job.wait_complete()
    job.expect_no_failed_pod()
