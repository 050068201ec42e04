"""A pod whose storage is in order only at a later attempt."""

from conformance import Ability, World, kinds, scenario


@scenario("matching.denied-selection-is-retried", needs=[Ability.SCRIPT_PROVISIONER])
def test_api_server_denies_the_second_write_of_prebind(world: World) -> None:
    """If one claim has its volume and the other's selected node is denied, a retry selects the same node."""
    _, second = world.nodes(2)
    storage = world.static_storage()
    volume, static, provisioned = storage.volume(on=second), storage.claim(), world.storage().claim()

    with world.denying(kinds.CLAIM.plural, provisioned.name):
        pod = world.pod(claims=[static, provisioned])
        pod.wait_attempt_failed()
        static.wait_bound(volume)
        provisioned.expect_selections()

    pod.wait_bound(second)
    provisioned.expect_selections(second)


@scenario("matching.opting-out-wakes-inline-user", needs=[Ability.INSTALL_DRIVER, Ability.DETECT_STALL])
def test_driver_of_an_inline_volume_stops_tracking(world: World) -> None:
    """A pod with a claim and an inline volume of one driver is woken when that stops tracking capacity."""
    (node,) = world.nodes(1)
    storage = world.storage(tracking=True, publish=False)
    data = {"name": "data", "persistentVolumeClaim": {"claimName": storage.claim().name}}
    pod = world.pod(spec={"volumes": [data, {"name": "inline", "csi": {"driver": storage.driver}}]})
    pod.wait_parked()

    world.handle(kinds.CSI_DRIVER, storage.driver).patch({"spec": {"storageCapacity": False}})

    pod.wait_woken(node)
