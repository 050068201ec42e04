"""What preemption does to its victim."""

from conformance import Ability, Claim, ExpectationFailed, Node, ScriptedStorage, World, scenario

HIGH = 100
SPARED_IN_PREBIND = [
    "https://github.com/kubernetes/kubernetes/issues/132332",
    "https://github.com/kubernetes/kubernetes/pull/135502",
]


@scenario("preemption.victim-keeps-its-status", needs=[Ability.HOLD_TERMINATION])
def test_victim_gains_a_condition_and_nothing_else(world: World) -> None:
    """A victim becomes a DisruptionTarget and is deleted, and keeps its own QoS class."""
    (node,) = world.nodes(1)
    victim = world.pod("victim", host_port=8080)
    victim.hold_termination()
    with world.given():
        victim.wait_running()

    preemptor = world.pod("preemptor", host_port=8080, share=0.1, priority=HIGH)
    victim.wait_evicted()
    victim.expect_never(
        "to take the preemptor's QoS class", lambda pod: pod["status"]["qosClass"] != "BestEffort"
    )

    victim.finish_termination()
    preemptor.wait_bound(node)


@scenario("preemption.victim-in-prebind-is-deleted", until="1.35", upstream=SPARED_IN_PREBIND)
def test_held_victim_is_evicted_like_any_other(world: World) -> None:
    """Up to 1.35 a victim in PreBind becomes a DisruptionTarget and is deleted."""
    world.nodes(1)
    victim, _, node = world.pod_in_prebind(world.storage(hold=True), "victim", share=0.6)

    preemptor = world.pod("preemptor", share=0.6, priority=HIGH)

    victim.wait_evicted()
    preemptor.wait_bound(node)


@scenario("preemption.victim-in-prebind-is-requeued", since="1.36", upstream=SPARED_IN_PREBIND)
def test_held_victim_survives(world: World) -> None:
    """From 1.36 a victim in PreBind is told that it was preempted, and returns to the queue unharmed."""
    world.nodes(1)
    victim, _, _ = world.pod_in_prebind(world.storage(hold=True), "victim", share=0.6)

    world.pod("preemptor", share=0.6, priority=HIGH)

    victim.wait_event("Preempted")
    victim.expect_never_evicted()
    victim.wait_attempted()
    world.wait_for_sentinel()
    victim.expect_never_evicted()


@scenario("preemption.preemptor-of-held-pod-binds", since="1.36", slow=True, needs=[Ability.DETECT_STALL])
def test_preemptor_is_woken_although_no_pod_is_deleted(world: World) -> None:
    """A preemptor whose victim merely returns to the queue is bound, 200 times out of 200."""
    (node,) = world.nodes(1)
    storage = world.storage(hold=True)

    def preempt_a_held_pod() -> None:
        victim, _, _ = world.pod_in_prebind(storage, share=0.6)
        preemptor = world.pod(share=0.6, priority=HIGH)
        try:
            preemptor.wait_woken(node)
        except ExpectationFailed as failure:
            # Two races strand the preemptor. They fail in different words, so neither excuses the other.
            kept = all("deletionTimestamp" not in state["metadata"] for state in victim.past())
            expected = "the victim to be kept and the preemptor bound"
            world.expect(kept, expected, "the victim was deleted and the preemptor left", str(failure))
            raise
        finally:
            victim.delete(force=True)
            preemptor.delete(force=True)

    # The bug shows about once in 150 rounds on a busy machine.
    world.race(200, preempt_a_held_pod)


def claim_of_a_preempted_pod(world: World) -> tuple[ScriptedStorage, Claim, Node]:
    """The victim was in PreBind, and has lost the only node."""
    world.nodes(1)
    storage = world.storage(hold=True)
    victim, claim, node = world.pod_in_prebind(storage, "victim", share=0.6)
    world.pod("preemptor", share=0.6, priority=HIGH)
    with world.given():
        victim.wait_event("Preempted")
    return storage, claim, node


@scenario("preemption.victim-releases-its-selection", needs=[Ability.HOLD_ONE_CLAIM])
def test_claim_of_a_held_victim_is_free_to_go_elsewhere(world: World) -> None:
    """The claim of a victim in PreBind stops naming the node that the victim has lost."""
    storage, claim, node = claim_of_a_preempted_pod(world)

    world.wait_for_sentinel(storage)

    claim.expect_selections(node, None)


@scenario(
    "preemption.rejected-victim-stays-released", needs=[Ability.HOLD_ONE_CLAIM, Ability.SCRIPT_PROVISIONER]
)
def test_lost_node_is_not_selected_again(world: World) -> None:
    """Once the provisioner has rejected a victim's claim, the node that it has lost is not selected again."""
    storage, claim, node = claim_of_a_preempted_pod(world)

    storage.reject(claim)
    world.wait_for_sentinel(storage)

    claim.expect_selections(node, None)
