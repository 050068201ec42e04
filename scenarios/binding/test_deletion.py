"""The node, the claim or the pod is deleted in the middle of PreBind."""

from conformance import NOMINATE, Ability, World, scenario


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
    pod.wait_bound(survivor)


@scenario("binding.claim-deleted", vary={"gate": NOMINATE})
def test_deleted_claim_fails_the_attempt(world: World) -> None:
    """A claim that only an unbound pod uses goes at once; the attempt fails and later ones are refused."""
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
    world.wait_for_witness(storage)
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
