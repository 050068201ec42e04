"""The changes for which the volume plugins' queueing hints leave a refused pod alone."""

from conformance import Ability, Claim, Pod, World, kinds, scenario

NOTE = {"metadata": {"annotations": {"conformance.test/note": "changed"}}}
DISK = {"name": "disk", "gcePersistentDisk": {"pdName": "disk"}}
NEEDS = [Ability.DETECT_STALL, Ability.TRACE_SCHEDULER, Ability.INSTALL_DRIVER, Ability.ADD_NAMESPACE]


def pod_with(world: World, name: str, claim: Claim, *others: object) -> Pod:
    data = {"name": "data", "persistentVolumeClaim": {"claimName": claim.name}}
    return world.pod(name, spec={"volumes": [{"name": "scratch"}, data, *others]})


def expect_tried_once(world: World, *pods: Pod) -> None:
    world.wait_at_rest()
    again = [pod for pod in pods if world.scheduler.attempted().count(pod.name) > 1]
    world.expect(not again, "no pod to be tried again", f"these were: {again}")


@scenario("matching.unrelated-changes-wake-nobody", since="1.32", needs=NEEDS)
def test_pods_that_each_volume_plugin_has_refused(world: World) -> None:
    """No volume plugin requeues a pod for a change that cannot make the pod fit."""
    (node,), (elsewhere,) = world.nodes(1), world.namespaces(1)
    storage, full = world.static_storage(), world.static_storage(limit=0)
    capacity = storage.publish("10Gi", on=node)
    unbound, far, free, extra = (
        storage.claim(),
        storage.bound_claim(),
        storage.bound_claim(),
        full.bound_claim(),
    )
    volume = far.wait_bound()
    volume.patch({"metadata": {"labels": {"topology.kubernetes.io/zone": "far"}}})
    # Its writes to the claims, such as their Unused condition, would count as changes that can help.
    world.controller_manager.stop()
    holder = world.pod("holder", on=node, spec={"volumes": [DISK]})
    bystanders = [
        world.pod(on=node, spec={"volumes": [{"name": "scratch"}]}),
        world.pod(on=node, namespace=elsewhere),
    ]
    no_volume, no_zone = pod_with(world, "no-volume", unbound), pod_with(world, "no-zone", far)
    no_slot, no_disk = pod_with(world, "no-slot", extra), pod_with(world, "no-disk", free, DISK)
    for pod in (no_volume, no_zone, no_slot, no_disk):
        pod.wait_refused()

    storage.claim()
    storage.claim(name=unbound.name, namespace=elsewhere)
    capacity.offer("5Gi")
    for each in (
        world.handle(kinds.STORAGE_CLASS, storage.name),
        world.handle(kinds.CSI_DRIVER, storage.driver),
    ):
        each.patch(NOTE)
    node.csi_node.patch(NOTE)
    for pod in bystanders:
        pod.delete(force=True)
    expect_tried_once(world, no_volume, no_zone, no_slot, no_disk)

    # For all that VolumeBinding can tell, these could help.
    volume.patch(NOTE)
    world.static_storage(immediate=True)
    expect_tried_once(world, no_zone, no_slot, no_disk)

    holder.delete(force=True)
    no_disk.wait_woken(node)
