"""The scheduler restarts while a pod is in PreBind, and forgets what it had reserved."""

from conformance import NOMINATE, Ability, Claim, Node, Pod, ScriptedStorage, World, scenario

KEP = ["https://github.com/kubernetes/enhancements/issues/5278"]
RESTART = [Ability.RESTART_COMPONENT, Ability.TRACE_SCHEDULER]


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


def waiting_pod(world: World, storage: ScriptedStorage, gate: bool) -> tuple[Pod, Claim, Node]:
    pod, claim, node = world.pod_in_prebind(storage, "waiting", share=0.6)
    if gate:
        with world.given():
            pod.wait_nominated(node)
    return pod, claim, node


def wait_tried_first(world: World, rival: Pod) -> None:
    with world.given():
        rival.wait_attempted()
        first = next(name for name in world.scheduler.attempted() if name != "plug")
        world.expect(first == rival.name, "the new scheduler to try the rival first", f"it tried {first}")


@scenario(
    "nomination.restart-keeps-room",
    vary={"gate": NOMINATE},
    needs=[*RESTART, Ability.HOLD_FILTER, Ability.SCRIPT_KUBELET],
    upstream=KEP,
)
def test_nomination_keeps_the_room_across_a_restart(world: World, gate: bool) -> None:
    """Across a restart the nomination keeps a held pod's room; without it a rival queued first takes it."""
    world.nodes(1)
    held, storage = world.held_filter(), world.storage(hold=True)
    pod, claim, node = waiting_pod(world, storage, gate)

    # Pods of equal priority are tried as they reach the queue, and a streamed list has no fixed order. So
    # the pod is kept out of that list, which leaves out Failed ones, and is shown behind the rival.
    with held.holding("plug"):
        with world.scheduler.stopped():
            pod.patch({"status": {"phase": "Failed"}})
            world.pod("plug")
        held.wait_reached()
        rival = world.pod("rival", share=0.6)
        pod.patch({"status": {"phase": "Pending"}})
    wait_tried_first(world, rival)
    storage.release(claim)

    winner, loser = (pod, rival) if gate else (rival, pod)
    loser.wait_refused()
    winner.wait_bound(node)
    loser.expect_never_bound()


@scenario(
    "nomination.listed-pod-keeps-room",
    until="1.37",
    gates={"kube-scheduler:WatchListClient": False},
    vary={"gate": NOMINATE},
    needs=RESTART,
    upstream=KEP,
)
def test_nomination_in_the_first_list_keeps_the_room(world: World, gate: bool) -> None:
    """Only a nomination keeps a held pod's room when a new scheduler lists that pod and a rival at once."""
    world.nodes(1)
    storage = world.storage(hold=True)
    pod, claim, node = waiting_pod(world, storage, gate)

    # A list that is not streamed is in the order of names.
    with world.scheduler.stopped():
        rival = world.pod("rival", share=0.6)
    wait_tried_first(world, rival)
    storage.release(claim)

    winner, loser = (pod, rival) if gate else (rival, pod)
    loser.wait_refused()
    winner.wait_bound(node)
    loser.expect_never_bound()
