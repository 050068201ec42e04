"""What the autoscaler makes of a pod that has a node in view but is not yet bound."""

from conformance import NOMINATE, Ability, Autoscaler, Node, ShortGang, World, scenario

SEES_NOMINATED = "https://github.com/kubernetes/autoscaler/pull/9607"
DEVICES = "https://github.com/kubernetes/autoscaler/issues/7683"


def held_pod_beside_empty_node(world: World, autoscaler: Autoscaler) -> Node:
    """The pod's node, once the autoscaler has removed the other."""
    nodes = autoscaler.nodes(2)
    _, _, node = world.pod_in_prebind(world.storage(hold=True), share=0.9)
    autoscaler.start(scales_down=True)
    with world.given():
        next(each for each in nodes if each != node).wait_gone()
    return node


@scenario(
    "autoscaling.binding-pod-keeps-its-node",
    profile="autoscaling",
    since="1.34",
    gates={NOMINATE: True},
    needs=Autoscaler.NEEDS,
    upstream=[SEES_NOMINATED],
)
def test_node_is_kept_with_the_gate_on(world: World) -> None:
    """With the nomination gate on, a node whose only pod is in slow PreBind is not scaled down."""
    autoscaler = Autoscaler(world)

    node = held_pod_beside_empty_node(world, autoscaler)

    autoscaler.expect_kept(node)


@scenario(
    "autoscaling.unnominated-pod-loses-its-node",
    profile="autoscaling",
    gates={NOMINATE: False},
    needs=Autoscaler.NEEDS,
    upstream=[SEES_NOMINATED],
)
def test_node_is_removed_with_the_gate_off(world: World) -> None:
    """With the nomination gate off, a node whose only pod is in slow PreBind looks empty and is removed."""
    node = held_pod_beside_empty_node(world, Autoscaler(world))

    node.wait_gone()


@scenario(
    "autoscaling.nominated-pod-adds-no-node",
    profile="autoscaling",
    needs=[*Autoscaler.NEEDS, Ability.HOLD_TERMINATION],
)
def test_preemptor_waits_for_its_victim(world: World) -> None:
    """A pod that is Unschedulable but nominated, while its victim terminates, causes no scale-up."""
    autoscaler = Autoscaler(world)
    (node,) = autoscaler.nodes(1)
    victim = world.pod("victim", share=0.9, on=node)
    victim.hold_termination()
    pod = world.pod("preemptor", share=0.9, priority=100)
    with world.given():
        victim.wait_terminating()
        pod.wait_refused()

    autoscaler.start()

    autoscaler.expect_added(0)
    victim.finish_termination()
    pod.wait_bound(node)


@scenario(
    "autoscaling.nominated-pod-takes-up-room",
    profile="autoscaling",
    since="1.34",
    gates={NOMINATE: True},
    needs=Autoscaler.NEEDS,
    upstream=[SEES_NOMINATED],
)
def test_rival_of_a_held_pod_gets_a_node(world: World) -> None:
    """A pod in slow PreBind gets no second node, and one that does not fit beside it gets one at once."""
    autoscaler = Autoscaler(world)
    autoscaler.nodes(1)
    world.pod_in_prebind(world.storage(hold=True), share=0.6)
    autoscaler.start()
    autoscaler.expect_added(0)

    rival = world.pod("rival", share=0.6)

    autoscaler.wait_added()
    rival.wait_bound()
    autoscaler.expect_added(1)


@scenario(
    "autoscaling.allocated-device-is-counted",
    profile="autoscaling",
    since="1.36",
    gates={NOMINATE: True},
    needs=Autoscaler.NEEDS,
    upstream=[DEVICES],
)
def test_device_of_a_held_pod_is_taken(world: World) -> None:
    """Once a nominated pod's device is allocated, another pod that needs such a device gets a new node."""
    autoscaler = Autoscaler(world)
    devices = autoscaler.devices()
    (node,) = autoscaler.nodes(1)
    first, second = devices.claim(), devices.claim()
    holder = world.pod("holder", claims=[world.storage(hold=True).claim()], device_claims=[first])
    with world.given():
        holder.wait_nominated(node)
        first.wait_allocated()
    autoscaler.start()

    rival = world.pod("rival", device_claims=[second])

    autoscaler.wait_added()
    rival.wait_bound()
    autoscaler.expect_added(1)
    holder.expect_never_bound()


@scenario(
    "autoscaling.unallocated-device-is-counted",
    profile="autoscaling",
    since="1.35",
    gates=ShortGang.GATES,
    needs=[*Autoscaler.NEEDS, *ShortGang.NEEDS],
    upstream=[DEVICES],
)
def test_device_of_a_pod_at_permit_is_taken(world: World) -> None:
    """While a nominated pod waits at Permit, another pod that needs such a device gets a new node."""
    autoscaler = Autoscaler(world)
    devices = autoscaler.devices()
    (node,) = autoscaler.nodes(1)
    first, second = devices.claim(), devices.claim()
    with world.given():
        ShortGang(world, node).waiting_member([first]).wait_nominated(node)
        world.pod("rival", device_claims=[second]).wait_refused()

    autoscaler.start()

    try:
        autoscaler.expect_scale_up()
    finally:
        with world.given():
            first.expect_never_allocated()
