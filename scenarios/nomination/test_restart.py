"""The scheduler restarts while a pod is in PreBind, and forgets what it had reserved."""

from conformance import NOMINATE, Ability, World, scenario


@scenario(
    "nomination.restart-resumes-on-same-node", vary={"gate": NOMINATE}, needs=[Ability.RESTART_COMPONENT]
)
def test_held_pod_survives_a_restart(world: World) -> None:
    """After a scheduler restart a held pod resumes on its node; the claim's selection alone ensures that."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage, share=0.1)
    # Scoring alone would now avoid it.
    world.pod("ballast", share=0.7, on=node)

    world.scheduler.restart()
    world.wait_for_sentinel(storage)
    storage.release(claim)

    pod.wait_bound(node)
    claim.expect_selections(node)


@scenario(
    "nomination.restart-keeps-room",
    # A streamed list, the default from 1.35, reaches the queue in no fixed order.
    gates={"kube-scheduler:WatchListClient": False},
    vary={"gate": NOMINATE},
    needs=[Ability.RESTART_COMPONENT, Ability.TRACE_SCHEDULER],
    upstream=["https://github.com/kubernetes/enhancements/issues/5278"],
)
def test_nomination_keeps_the_room_across_a_restart(world: World, gate: bool) -> None:
    """Across a restart the nomination keeps a held pod's room; without it a rival queued first takes it."""
    world.nodes(1)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage, "waiting", share=0.6)
    if gate:
        with world.given():
            pod.wait_nominated(node)

    # A new scheduler queues pods of equal priority as they are listed, which is by name.
    with world.scheduler.stopped():
        rival = world.pod("rival", share=0.6)
    with world.given():
        rival.wait_attempted()
        first = world.scheduler.first_attempted()
        world.expect(first == rival.name, "the new scheduler to try the rival first", f"it tried {first}")
    storage.release(claim)

    winner, loser = (pod, rival) if gate else (rival, pod)
    loser.wait_refused()
    winner.wait_bound(node)
    loser.expect_never_bound()
