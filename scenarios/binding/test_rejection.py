"""The provisioner has no room on the selected node, and says so by removing the selection."""

import pytest

from conformance import CLEAR, NOMINATE, Ability, World, scenario

BINDER_RACE = "https://github.com/kubernetes/kubernetes/issues/71928"


@scenario(
    "binding.rejection-fails-attempt",
    vary={"gate": NOMINATE},
    needs=[Ability.SCRIPT_PROVISIONER],
    upstream=[BINDER_RACE],
)
def test_rejection_is_an_error_that_is_retried(world: World) -> None:
    """A rejection fails the attempt with SchedulerError and an event, and a node is selected again."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, _ = world.pod_in_prebind(storage)

    storage.reject(claim)

    pod.wait_attempt_failed()
    pod.wait_event("FailedScheduling")
    # It may well be the same node: the scheduler keeps no memory of a rejection.
    claim.wait_selected_node()


@scenario(
    "binding.moves-after-rejection",
    vary={"gate": NOMINATE},
    needs=[Ability.SCRIPT_PROVISIONER],
    upstream=[BINDER_RACE],
)
@pytest.mark.parametrize("node", ["cordoned", "out-of-capacity"])
def test_pod_moves_when_the_rejecting_node_is_ruled_out(world: World, node: str) -> None:
    """When the node that rejected a claim is no longer feasible, claim and pod go to another."""
    world.nodes(2)
    storage = world.storage(hold=True, tracking=node == "out-of-capacity")
    pod, claim, first = world.pod_in_prebind(storage)
    other = world.node_other_than(first)

    if node == "cordoned":
        first.cordon()
    storage.set_pool(first, "0")
    storage.release(claim)

    claim.wait_selected_node(other)
    pod.wait_bound(other)


@scenario(
    "binding.binds-once-after-rejections",
    vary={"gate": NOMINATE},
    needs=[Ability.SCRIPT_PROVISIONER, Ability.TRACE_SCHEDULER],
    upstream=[BINDER_RACE],
)
def test_last_selection_wins(world: World) -> None:
    """After three rejections the pod gets exactly one binding, to the node that was selected last."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)

    for _ in range(3):
        storage.reject(claim)
        node = claim.wait_selected_node()
    storage.release(claim)

    pod.wait_bound(node)
    bindings = world.scheduler.writes_about(pod).bindings
    world.expect(bindings == 1, f"one binding request for {pod}", f"the scheduler sent {bindings}")


@scenario(
    "binding.requeue-race",
    vary={"gate": NOMINATE, "clearing": CLEAR},
    needs=[Ability.SCRIPT_PROVISIONER, Ability.TRACE_SCHEDULER],
)
def test_updates_during_rejections_cause_no_extra_writes(world: World, gate: bool) -> None:
    """A pod that is updated during its rejections is bound once, with at most one nomination per attempt."""
    world.nodes(2)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)

    with pod.churning():
        for _ in range(3):
            # Each attempt has to change nodes, so none can do without its nomination write.
            world.node_other_than(node).uncordon()
            node.cordon()
            storage.reject(claim)
            node = claim.wait_selected_node()
        storage.release(claim)
        pod.wait_bound(node)

    writes = world.scheduler.writes_about(pod)
    attempts = writes.claim_updates
    world.measure("attempts", attempts)
    world.measure("nomination_writes", writes.nominations)
    world.expect(
        writes.bindings == 1, f"one binding request for {pod}", f"the scheduler sent {writes.bindings}"
    )
    most = attempts if gate else 0
    world.expect(
        writes.nominations <= most,
        f"at most {most} nomination writes in {attempts} attempts",
        f"the scheduler sent {writes.nominations}",
    )


@scenario(
    "binding.two-claims-no-rollback",
    needs=[Ability.HOLD_ONE_CLAIM, Ability.SCRIPT_PROVISIONER],
    upstream=["https://github.com/kubernetes/kubernetes/issues/111755"],
)
def test_first_volume_ties_the_pod_to_its_node(world: World) -> None:
    """When the second of two claims is rejected, the first volume stays and the pod waits for that node."""
    world.nodes(2)
    storage = world.storage(hold=True, tracking=True)
    first, second = storage.claim("1Gi"), storage.claim("1Gi")
    pod = world.pod(claims=[first, second])
    node = first.wait_selected_node()
    second.wait_selected_node(node)
    pod.expect_no_failed_attempt()

    storage.set_pool(node, "1Gi")
    storage.release(first)
    volume = first.wait_bound()
    storage.release(second)
    pod.wait_refused()

    storage.set_pool(node, "2Gi")
    pod.wait_bound(node)
    first.wait_bound(volume)
