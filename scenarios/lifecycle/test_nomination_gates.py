"""The two gates of the nomination feature are turned off and on while pods wait in PreBind."""

from conformance import CLEAR, NOMINATE, Ability, World, scenario

FLIPS = [Ability.RESTART_COMPONENT, Ability.HOLD_ONE_CLAIM]
FEATURE = ["https://github.com/kubernetes/enhancements/issues/5278"]


def cleared_if(clearing: bool) -> list[None]:
    """Return what follows a pod's nomination once the pod is bound."""
    return [None] if clearing else []


@scenario(
    "lifecycle.nomination-gate-flip",
    profile="lifecycle",
    gates={NOMINATE: True},
    vary={"clearing": CLEAR},
    needs=FLIPS,
    upstream=FEATURE,
)
def test_scheduler_gate_goes_off_and_on(world: World, clearing: bool) -> None:
    """A pod in PreBind is bound after the scheduler's nomination gate is turned off, or turned on."""
    world.nodes(3)
    storage = world.storage(hold=True)
    first, claim, node = world.pod_in_prebind(storage, "first")
    first.wait_nominated(node)

    world.scheduler.restart(gates={NOMINATE: False})
    world.wait_for_sentinel(storage)
    storage.release(claim)
    first.wait_bound(node)
    first.expect_nominations(node, *cleared_if(clearing))

    second, claim, node = world.pod_in_prebind(storage, "second")
    world.wait_for_sentinel(storage)
    second.expect_nominations()

    world.scheduler.restart(gates={NOMINATE: True})
    second.wait_nominated(node)
    storage.release(claim)
    second.wait_bound(node)
    second.expect_nominations(node, *cleared_if(clearing))


@scenario(
    "lifecycle.clearing-gate-flip",
    profile="lifecycle",
    gates={CLEAR: True},
    vary={"gate": NOMINATE},
    needs=FLIPS,
    slow=True,
    upstream=FEATURE,
)
def test_api_server_gate_goes_off_and_on(world: World, gate: bool) -> None:
    """The API server's gate at binding time decides clearing, and a leftover nomination does no harm."""
    world.nodes(3)
    storage = world.storage(hold=True)
    held = [world.pod_in_prebind(storage, name) for name in ("first", "second", "third")]
    leftover, home = world.pod_without_kubelet("leftover"), held[0].node
    for pod, _, node in held:
        if not gate:
            pod.nominate(node)
        pod.wait_nominated(node)

    for (pod, claim, node), clearing in zip(held, (True, False, True), strict=True):
        if pod != held[0].pod:
            world.api_server.restart(gates={CLEAR: clearing})
        storage.release(claim)
        pod.wait_bound(node)
        pod.expect_nominations(node, *cleared_if(clearing))
        if not clearing:
            leftover.expect_nomination_accepted(home)

    leftover.expect_nomination_refused(world.node_other_than(home))
    leftover.expect_nomination_accepted(home)


@scenario(
    "lifecycle.every-gate-combination",
    profile="lifecycle",
    gates={NOMINATE: True, CLEAR: True},
    needs=FLIPS,
    slow=True,
    upstream=FEATURE,
)
def test_one_cluster_goes_through_all_four(world: World) -> None:
    """One gate changes at a time, through all four combinations; a pod is in PreBind across each change."""
    world.nodes(3)
    storage = world.storage(hold=True)
    gates = {NOMINATE: True, CLEAR: True}

    for component, gate in [(world.scheduler, NOMINATE), (world.api_server, CLEAR)] * 2:
        pod, claim, node = world.pod_in_prebind(storage)
        world.wait_for_sentinel(storage)
        was_nominating = gates[NOMINATE]

        gates[gate] = not gates[gate]
        component.restart(gates={gate: gates[gate]})
        world.wait_for_sentinel(storage)
        storage.release(claim)

        pod.wait_bound(node)
        nominations = [node, *cleared_if(gates[CLEAR])] if was_nominating or gates[NOMINATE] else []
        pod.expect_nominations(*nominations)
