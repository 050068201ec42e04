"""An extender filters, scores and binds beside the scheduler's plugins."""

import pytest

from conformance import Ability, Node, World, container, prefers, scenario

NEEDS = [Ability.HOLD_FILTER, Ability.SIZE_NODE]
GPU = {"example.com/gpu": "1"}


def closed_and_open_nodes(world: World) -> list[Node]:
    """Return three nodes. Only the scheduler's own filters rule out the first."""
    closed, *others = world.nodes(3, resources=GPU)
    closed.cordon()
    return [closed, *others]


@scenario("queue.extender-overrules-preference", needs=NEEDS)
@pytest.mark.parametrize("sent", ["names", "nodes"])
@pytest.mark.parametrize("by", ["filter", "score"])
def test_extender_steers_the_pod(world: World, by: str, sent: str) -> None:
    """An extender's refusal or score takes a pod off its preferred node, but never onto an unfit one."""
    closed, liked, other = closed_and_open_nodes(world)
    world.scheduler.add_extender(
        refuses=[liked] if by == "filter" else [],
        scores={closed.name: 10, other.name: 9} if by == "score" else {},
        fields={"nodeCacheCapable": sent == "names"},
    )

    world.pod(rules=[prefers(liked)]).wait_accepted(other)


@scenario("queue.extender-takes-only-its-own-pods", needs=NEEDS)
def test_extender_filters_and_binds_for_its_resource(world: World) -> None:
    """An extender filters and binds the pods that ask for its resource, in any container, and no others."""
    _, liked, other = closed_and_open_nodes(world)
    managed = {"managedResources": [{"name": name} for name in GPU]}
    world.scheduler.add_extender(refuses=[liked], binds=True, fields=managed)

    plain = world.pod("plain", rules=[prefers(liked)])
    plain.wait_accepted(liked)
    own = world.pod("own", rules=[prefers(liked)], init=[container(GPU)])
    own.wait_accepted(other)

    marked = [
        pod
        for pod in (plain, own)
        if "conformance.test/bound-by" in pod.latest["metadata"].get("annotations", {})
    ]
    world.expect(marked == [own], "the extender to bind its own pod alone", f"it bound {marked}")


@scenario("queue.extender-error-fails-the-attempt", needs=NEEDS)
@pytest.mark.parametrize("verb", ["filter", "bind"])
def test_pod_is_tried_again_after_an_error(world: World, verb: str) -> None:
    """An extender's error is reported on the pod, which is tried again with no change in the cluster."""
    _, liked, _ = closed_and_open_nodes(world)
    world.scheduler.add_extender(binds=True, fails_once=verb)

    pod = world.pod(rules=[prefers(liked)])

    pod.wait_attempt_failed()
    pod.wait_bound(liked)


@scenario(
    "queue.ignorable-extender-is-skipped",
    needs=NEEDS,
    upstream=["https://github.com/kubernetes/kubernetes/pull/122503"],
)
@pytest.mark.parametrize("verb", ["filter", "bind"])
def test_error_of_an_ignorable_extender_costs_no_attempt(world: World, verb: str) -> None:
    """When an ignorable extender fails, the scheduler goes on without it in the same attempt."""
    _, liked, _ = closed_and_open_nodes(world)
    world.scheduler.add_extender(binds=True, fails_once=verb, fields={"ignorable": True})

    pod = world.pod(rules=[prefers(liked)])

    pod.wait_bound(liked)
    pod.expect_no_failed_attempt()
