"""A pod with a held volume and a device: whether the two PreBind plugins run in turn or together."""

from conformance import NOMINATE, Ability, Claim, DeviceClaim, Pod, ScriptedStorage, World, scenario

PARALLEL_PREBIND = ["https://github.com/kubernetes/kubernetes/pull/135393"]


def pod_with_both(world: World, storage: ScriptedStorage) -> tuple[Pod, Claim, DeviceClaim]:
    (node,) = world.nodes(1)
    claim, devices = storage.claim(), world.device_claim(on=node)
    pod = world.pod(claims=[claim], device_claims=[devices])
    with world.given():
        claim.wait_selected_node(node)
    return pod, claim, devices


def expect_volume_first(world: World) -> None:
    storage = world.storage(hold=True)
    pod, claim, devices = pod_with_both(world, storage)

    world.wait_for_sentinel(storage)
    devices.expect_never_allocated()

    storage.release(claim)
    devices.wait_allocated()
    pod.wait_bound()


@scenario(
    "devices.wait-for-volume-without-nomination",
    since="1.34",
    gates={NOMINATE: False},
    needs=[Ability.HOLD_ONE_CLAIM],
    upstream=PARALLEL_PREBIND,
)
def test_plugins_run_in_turn_with_the_gate_off(world: World) -> None:
    """With the nomination gate off, a device is allocated only after the pod's volume is bound."""
    expect_volume_first(world)


@scenario(
    "devices.wait-for-volume-despite-nomination",
    since="1.34",
    until="1.35",
    gates={NOMINATE: True},
    needs=[Ability.HOLD_ONE_CLAIM],
    upstream=PARALLEL_PREBIND,
)
def test_plugins_run_in_turn_before_parallel_prebind(world: World) -> None:
    """Up to 1.35, even with the nomination gate on, a device is allocated only after the volume is bound."""
    expect_volume_first(world)


@scenario(
    "devices.allocated-while-volume-waits", since="1.36", gates={NOMINATE: True}, upstream=PARALLEL_PREBIND
)
def test_plugins_run_together(world: World) -> None:
    """From 1.36, with the nomination gate on, a device is allocated while the volume is still held."""
    storage = world.storage(hold=True)
    pod, claim, devices = pod_with_both(world, storage)

    devices.wait_allocated()
    pod.expect_never_bound()

    storage.release(claim)
    pod.wait_bound()


@scenario(
    "devices.failure-cancels-volume-wait", since="1.36", gates={NOMINATE: True}, upstream=PARALLEL_PREBIND
)
def test_failure_of_one_plugin_ends_the_other(world: World) -> None:
    """From 1.36, a failed device allocation ends the attempt without waiting for the held volume."""
    (node,) = world.nodes(1)
    claim, devices = world.storage(hold=True).claim(), world.device_claim(on=node)

    with world.denying("resourceclaims/status", devices.name):
        pod = world.pod(claims=[claim], device_claims=[devices])
        pod.wait_attempt_failed()

    devices.wait_allocated()
