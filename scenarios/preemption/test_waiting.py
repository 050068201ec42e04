"""What happens between a preemptor's choice and its binding."""

import pytest

from conformance import Ability, Node, Pod, World, anti_affinity, scenario

HIGH = 100
WEB = {"app": "web"}
NEEDS = [Ability.SIZE_NODE, Ability.HOLD_TERMINATION]
ASYNC = "kube-scheduler:SchedulerAsyncPreemption"
DISPATCH = "kube-scheduler:SchedulerAsyncAPICalls"


def filler(world: World, name: str, node: Node, priority: int = 0) -> Pod:
    pod = world.pod(name, share=0.6, on=node, priority=priority)
    pod.hold_termination()
    return pod


def expect_takeover(world: World) -> None:
    (node,) = world.nodes(1)
    victim = filler(world, "victim", node)
    lower = world.pod("lower", share=0.6, priority=HIGH)
    lower.wait_preempting(node, [victim])

    higher = world.pod("higher", share=0.6, priority=HIGH + 1)
    higher.wait_preempting(node, [victim])
    victim.finish_termination()

    higher.wait_bound(node)
    lower.wait_nomination_cleared()
    lower.expect_never_bound()


@scenario("preemption.higher-preemptor-takes-over", needs=NEEDS)
def test_room_goes_to_the_higher_of_two_preemptors(world: World) -> None:
    """The room of a slow victim goes to a later but higher preemptor, and the first loses its nomination."""
    expect_takeover(world)


@scenario(
    "preemption.dispatched-takeover",
    since="1.34",
    vary={"gate": DISPATCH},
    needs=[*NEEDS, Ability.TRACE_SCHEDULER],
)
def test_takeover_is_the_same_through_the_dispatcher(world: World, gate: bool) -> None:
    """A later preemptor takes over a nomination in the same way with and without the API dispatcher."""
    expect_takeover(world)

    calls = world.scheduler.count("scheduler_async_api_call_execution_total", call_type="pod_status_patch")
    world.expect(bool(calls) == gate, "dispatched patches only with the gate on", f"there were {calls:g}")


@scenario("preemption.waits-for-its-victim", needs=NEEDS)
def test_preemptor_does_not_choose_again(world: World) -> None:
    """While its victim terminates a preemptor evicts nobody else, even when a cheaper victim turns up."""
    cordoned, node = world.nodes(2)
    cordoned.cordon()
    cheaper, victim = filler(world, "cheaper", cordoned), filler(world, "victim", node, priority=10)
    preemptor = world.pod("preemptor", share=0.6, priority=HIGH)
    preemptor.wait_preempting(node, [victim], [cheaper])

    cordoned.uncordon()
    # Before 1.32 it is the deletion of this barrier's sentinel that wakes it.
    world.wait_seen_by_scheduler(cordoned)
    preemptor.wait_until(
        "to be refused by both nodes for CPU", lambda pod: "2 Insufficient cpu" in str(pod["status"])
    )

    preemptor.wait_replacing(node, [victim], [cheaper])


@scenario(
    "preemption.shrunken-node-is-given-up",
    since="1.38",
    needs=[*NEEDS, Ability.DETECT_STALL, Ability.SCRIPT_KUBELET],
    upstream=["https://github.com/kubernetes/kubernetes/pull/142595"],
)
def test_preemptor_chooses_again_when_its_node_is_too_small(world: World) -> None:
    """A preemptor whose nominated node becomes too small preempts elsewhere, and waits for no victim."""
    first, second = world.nodes(2)
    slow, other = filler(world, "slow", first), filler(world, "other", second, priority=10)
    preemptor = world.pod("preemptor", share=0.6, priority=HIGH)
    preemptor.wait_preempting(first, [slow], [other])
    # The scheduler has then heard of the nomination.
    world.wait_for_sentinel()

    first.resize({"cpu": "2"})

    preemptor.wait_nominated(second)
    preemptor.wait_replacing(second, [other])


@scenario(
    "preemption.vanished-victims-strand-nobody",
    needs=[*NEEDS, Ability.HOLD_FILTER, Ability.DETECT_STALL],
    upstream=[
        "https://github.com/kubernetes/kubernetes/pull/133167",
        "https://github.com/kubernetes/kubernetes/pull/142623",
    ],
)
@pytest.mark.parametrize("victims", ["running", "already-preempted"])
def test_preemptor_is_bound_although_it_deletes_nobody(world: World, victims: str) -> None:
    """A preemptor is bound if its victims go by themselves between its choice and their eviction."""
    cordoned, node = world.nodes(2)
    cordoned.cordon()
    held = world.held_filter()
    doomed = [world.pod(world.name("victim"), share=0.25, on=node) for _ in range(4)]
    if victims == "already-preempted":
        for victim in doomed:
            victim.hold_termination()
        with world.given():
            earlier = world.pod("earlier", share=1, priority=HIGH)
            earlier.wait_preempting(node, doomed)
            earlier.delete(force=True)
            world.wait_for_sentinel()

    with held.holding("preemptor"):
        preemptor = world.pod("preemptor", share=1, priority=HIGH)
        held.wait_reached()
        for victim in doomed:
            victim.delete(force=True)

    preemptor.wait_woken(node)


@scenario(
    "preemption.nomination-precedes-eviction",
    since="1.33",
    vary={"gate": ASYNC},
    needs=[*NEEDS, Ability.TRACE_SCHEDULER],
)
def test_asynchronous_preemptor_does_not_wait_for_the_eviction(world: World, gate: bool) -> None:
    """Only with asynchronous preemption is a pod nominated while its victim's eviction keeps failing."""
    (node,) = world.nodes(1)
    victim = filler(world, "victim", node)
    with world.given():
        victim.wait_running()

    with world.denying("pods/status", victim.name):
        preemptor = world.pod("preemptor", share=0.6, priority=HIGH)
        preemptor.wait_refused()
        nominations = [node] if gate else []
        preemptor.expect_nominations(*nominations)
        if gate:
            world.scheduler.wait_counted("scheduler_preemption_goroutines_execution_total")
        victim.expect_never_evicted()
    if not gate:
        # It would wait for a change in the cluster.
        world.scheduler.restart()

    preemptor.wait_nominated(node)
    preemptor.wait_replacing(node, [victim])


@scenario(
    "preemption.gated-preemptor-is-retried",
    since="1.33",
    gates={ASYNC: True},
    default_gates=["SchedulerQueueingHints"],
    needs=[Ability.INJECT_FAULT, Ability.DETECT_STALL, Ability.TRACE_SCHEDULER],
    slow=True,
    upstream=["https://github.com/kubernetes/kubernetes/pull/139162"],
)
def test_flush_reaches_a_gated_preemptor(world: World) -> None:
    """A preemptor that is woken only during its evictions is bound, at the latest by the periodic flush."""
    (node,) = world.nodes(1)
    world.scheduler.flush_after(1)
    # The lowest victim is evicted last, and some releases no longer gate the preemptor by then.
    victims = [world.pod(f"victim-{n}", on=node, labels=WEB, priority=10 - n) for n in (1, 2)]

    with world.given(), world.scheduler.writing_late("pods/status", victims[0]) as eviction:
        preemptor = world.pod("preemptor", priority=HIGH, rules=[anti_affinity(WEB)])
        preemptor.wait_nominated(node)
        eviction.wait_fired()
        # This wakes the preemptor too early. Without the label, a victim's deletion rightly wakes nobody.
        for victim in victims:
            victim.patch({"metadata": {"labels": {"app": None}}})
        world.scheduler.wait_counted("scheduler_pending_pods", queue="gated")
    for victim in victims:
        victim.wait_gone()

    preemptor.wait_woken(node)
