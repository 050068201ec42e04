"""The node, the claim or the pod is taken away in the middle of PreBind."""

from conformance import NOMINATE, Ability, Node, Pod, World, scenario


@scenario(
    "binding.node-deleted",
    vary={"gate": NOMINATE},
    needs=[Ability.DELETE_NODE],
    upstream=["https://github.com/kubernetes/kubernetes/issues/100485"],
)
def test_claim_keeps_a_dead_node_until_the_provisioner_clears_it(world: World) -> None:
    """Deleting the node fails the attempt; the pod moves once the provisioner has cleared the selection."""
    world.nodes(2)
    storage = world.storage(hold=True)
    pod, claim, doomed = world.pod_in_prebind(storage)
    survivor = world.node_other_than(doomed)

    doomed.delete()
    pod.wait_attempt_failed()
    pod.wait_refused()
    claim.expect_selections(doomed)

    storage.release(claim)
    claim.wait_unselected()
    # That change alone may not wake the pod, which binding.cleared-selection-wakes-pod is about.
    world.wait_for_sentinel()
    claim.patch({"metadata": {"labels": {"changed": "again"}}})
    pod.wait_bound(survivor)


@scenario("binding.claim-deleted", vary={"gate": NOMINATE})
def test_deleted_claim_fails_the_attempt(world: World) -> None:
    """A claim that only an unbound pod uses is deleted at once, and that pod's attempt in PreBind fails."""
    world.nodes(2)
    pod, claim, _ = world.pod_in_prebind(world.storage(hold=True))

    claim.delete()

    claim.wait_gone()
    pod.wait_attempt_failed()
    pod.wait_refused()


@scenario("binding.claim-terminating", needs=[Ability.HOLD_ONE_CLAIM, Ability.SCRIPT_PROVISIONER])
def test_terminating_claim_is_noticed_by_the_next_attempt(world: World) -> None:
    """A deleted claim that a finalizer keeps leaves the attempt waiting; only the next one is refused."""
    world.nodes(2)
    storage = world.storage(hold=True)
    claim = storage.claim(finalizers=["conformance.test/keep"])
    pod = world.pod(claims=[claim])
    with world.given():
        claim.wait_selected_node()

    claim.delete()
    world.wait_for_sentinel(storage)
    pod.expect_no_failed_attempt()

    storage.reject(claim)
    pod.wait_attempt_failed()
    pod.wait_refused()


@scenario("binding.pod-deleted", vary={"gate": NOMINATE})
def test_deleted_pod_frees_its_room(world: World) -> None:
    """Deleting a pod in PreBind frees its room for a waiting rival, while its volume is still made."""
    world.nodes(1)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage, share=0.6)
    rival = world.pod("rival", share=0.6)
    with world.given():
        rival.wait_refused()

    pod.delete()
    rival.wait_bound(node)

    storage.release(claim)
    claim.wait_bound()
    claim.expect_selections(node)


@scenario("binding.terminating-pod-frees-room", needs=[Ability.DETECT_STALL, Ability.RESTART_COMPONENT])
def test_deleted_pod_frees_its_room_although_a_finalizer_keeps_it(world: World) -> None:
    """A pod that is deleted in PreBind gives up its room at once, even while a finalizer keeps the object."""
    world.nodes(1)
    pod, _, node = world.pod_in_prebind(world.storage(hold=True), share=0.6)
    pod.patch({"metadata": {"finalizers": ["conformance.test/keep"]}})

    # Its pod collector would mark the pod Failed within 20 s, which frees the room in any case.
    with world.controller_manager.stopped():
        pod.delete()

        world.pod("rival", share=0.6).wait_woken(node)


@scenario("binding.namesake-is-not-blamed", needs=[Ability.SCRIPT_PROVISIONER, Ability.DETECT_STALL])
def test_failure_of_a_deleted_pod_is_not_charged_to_its_namesake(world: World) -> None:
    """When a pod is replaced in PreBind and its attempt then fails, the new pod of that name is untouched."""
    world.nodes(1)
    storage = world.storage(hold=True)
    old, claim, _ = world.pod_in_prebind(storage, "namesake")

    old.delete()
    with world.given():
        old.wait_gone()
    new = world.pod("namesake", gated=True)
    # The binder first looks for the pod a second after the selection, and must not have missed it.
    world.wait_for_sentinel(storage)
    with world.given():
        old.expect_no_event("FailedScheduling")

    storage.reject(claim)
    world.wait_for_sentinel(storage)
    world.wait_at_rest()

    new.expect_never(
        "to be charged with an error",
        lambda pod: any(each.get("reason") == "SchedulerError" for each in pod["status"]["conditions"]),
    )


def pod_blocked_by_a_held_pod(world: World) -> tuple[Pod, Pod, Node]:
    """The pod in PreBind, the pod that lacks its room, and the only node that is not cordoned."""
    world.nodes(2)[1].cordon()
    pod, _, node = world.pod_in_prebind(world.storage(hold=True), share=0.6)
    blocked = world.pod("blocked", share=0.6)
    with world.given():
        blocked.wait_parked()
    return pod, blocked, node


@scenario("binding.pod-bound-elsewhere-frees-room", default_gates=[NOMINATE], needs=[Ability.DETECT_STALL])
def test_held_pod_that_lands_elsewhere_wakes_the_pod_that_it_blocked(world: World) -> None:
    """Binding a pod in PreBind to another node wakes the pod that was refused for its room."""
    pod, blocked, node = pod_blocked_by_a_held_pod(world)

    pod.bind(world.node_other_than(node))

    blocked.wait_woken(node)


@scenario("binding.deleted-pod-wakes-blocked-pod", default_gates=[NOMINATE], needs=[Ability.DETECT_STALL])
def test_held_pod_that_is_deleted_wakes_the_pod_that_it_blocked(world: World) -> None:
    """Deleting a pod in PreBind is enough, in a quiet cluster, to wake the pod that lacked its room."""
    pod, blocked, node = pod_blocked_by_a_held_pod(world)

    pod.delete()

    blocked.wait_woken(node)
