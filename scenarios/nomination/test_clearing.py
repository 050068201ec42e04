"""What the API server does with the nomination of a bound pod."""

from conformance import CLEAR, NOMINATE, World, scenario

CLEARING = "https://github.com/kubernetes/kubernetes/pull/132443"


@scenario("nomination.cleared-on-binding", vary={"gate": NOMINATE, "clearing": CLEAR}, upstream=[CLEARING])
def test_binding_clears_the_nomination(world: World, gate: bool, clearing: bool) -> None:
    """The scheduler's binding clears the pod's nomination if clearing is on, and leaves it if not."""
    world.nodes(2)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)
    if gate:
        with world.given():
            pod.wait_nominated(node)

    storage.release(claim)
    pod.wait_bound(node)

    pod.expect_nominations(*([] if not gate else [node, None] if clearing else [node]))


@scenario("nomination.cleared-on-hand-binding", vary={"clearing": CLEAR}, upstream=[CLEARING])
def test_any_binding_clears_the_nomination(world: World, clearing: bool) -> None:
    """Clearing is the API server's work, so a hand-made Binding to another node does the same."""
    nominee, target = world.nodes(2)
    pod = world.pod(spec={"schedulerName": "nobody"})
    pod.nominate(nominee)

    pod.bind(target)
    pod.wait_bound(target)

    pod.expect_nominations(*([nominee, None] if clearing else [nominee]))


@scenario("nomination.refused-on-bound-pod", vary={"clearing": CLEAR}, upstream=[CLEARING])
def test_bound_pod_cannot_be_nominated(world: World, clearing: bool) -> None:
    """With clearing on, the API server refuses to nominate a bound pod; with it off, it accepts."""
    node, other = world.nodes(2)
    pod = world.pod(on=node)

    if clearing:
        pod.expect_nomination_refused(other)
    else:
        pod.expect_nomination_accepted(other)
