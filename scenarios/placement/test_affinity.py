"""Pod affinity and anti-affinity, which count a pod until its object is gone."""

from collections.abc import Sequence

import pytest

from conformance import Ability, Node, Pod, World, affinity, anti_affinity, prefers, scenario

DB = {"app": "db"}
STALL = [Ability.HOLD_TERMINATION, Ability.DETECT_STALL]


def terminating_pod(
    world: World, node: Node, rules: Sequence[dict[str, object]] = (), finalizers: Sequence[str] = ()
) -> Pod:
    """A database pod that stays terminating, as the scheduler already knows."""
    old = world.pod("old", on=node, labels=DB, rules=rules, metadata={"finalizers": finalizers})
    old.hold_termination()
    with world.given():
        old.wait_running()
    old.delete()
    world.wait_for_sentinel()
    return old


@scenario("placement.anti-affinity-counts-terminating-pod", needs=[Ability.HOLD_TERMINATION])
@pytest.mark.parametrize("rule_on", ["new", "old"])
def test_terminating_pod_repels_until_it_is_gone(world: World, rule_on: str) -> None:
    """Anti-affinity keeps a pod from a terminating one until that is gone, whichever owns the rule."""
    (node,) = world.nodes(1)
    old_rules, new_rules = ([anti_affinity(DB)] if rule_on == pod else [] for pod in ("old", "new"))
    old = terminating_pod(world, node, old_rules)

    early = world.pod("early", labels=DB, rules=new_rules)
    early.wait_refused()

    # A second pod, since whether the first is woken is another scenario's question.
    early.delete()
    old.finish_termination()
    old.wait_gone()
    world.wait_for_sentinel()
    world.pod("late", labels=DB, rules=new_rules).wait_accepted(node)


@scenario("placement.forced-deletion-lifts-anti-affinity", needs=STALL)
def test_forcing_out_a_terminating_pod_wakes_the_pod_that_avoids_it(world: World) -> None:
    """Force-deleting a terminating pod wakes the pod whose own anti-affinity it had blocked."""
    (node,) = world.nodes(1)
    old = terminating_pod(world, node)
    blocked = world.pod("blocked", rules=[anti_affinity(DB)])
    blocked.wait_parked()

    old.delete(force=True)

    blocked.wait_woken(node)


@scenario("placement.finalizer-outlasts-forced-deletion", needs=STALL)
def test_forced_deletion_is_not_enough_while_a_finalizer_remains(world: World) -> None:
    """The anti-affinity of a force-deleted pod applies until the finalizer that keeps the pod is removed."""
    (node,) = world.nodes(1)
    old = terminating_pod(world, node, finalizers=["conformance.test/keep"])

    old.delete(force=True)
    world.wait_for_sentinel()
    blocked = world.pod("blocked", rules=[anti_affinity(DB)])
    blocked.wait_parked()

    old.remove_finalizers()
    blocked.wait_woken(node)


@scenario("placement.deleted-rule-owner-wakes-pod", needs=[Ability.DETECT_STALL])
def test_removing_the_pod_that_owns_the_rule_wakes_its_target(world: World) -> None:
    """Force-deleting the pod that owns an anti-affinity rule wakes the pod that it had repelled."""
    (node,) = world.nodes(1)
    owner = world.pod("owner", rules=[anti_affinity(DB)])
    with world.given():
        owner.wait_running()
        blocked = world.pod("blocked", labels=DB)
        blocked.wait_parked()

    owner.delete(force=True)

    blocked.wait_woken(node)


@scenario("placement.deployment-under-anti-affinity", needs=[Ability.HOLD_TERMINATION])
@pytest.mark.parametrize("deletion", ["graceful", "forced"])
def test_replacement_needs_the_old_pod_gone(world: World, deletion: str) -> None:
    """Under anti-affinity, unlike spread, a Deployment's replacement waits until the old pod is gone."""
    preferred, emptied = world.nodes(2)
    deployment = world.deployment(2, labels=DB, rules=[anti_affinity(DB), prefers(preferred)])
    with world.given():
        deployment.wait_ready()
    old = deployment.pod_on(emptied)
    old.hold_termination()

    old.delete(force=deletion == "forced")
    replacement = deployment.wait_new_pod()
    if deletion == "graceful":
        replacement.wait_refused()
        old.finish_termination()

    replacement.wait_bound(emptied)


@scenario("placement.affinity-counts-terminating-pod", needs=[Ability.HOLD_TERMINATION])
def test_terminating_pod_still_attracts(world: World) -> None:
    """Required affinity is still satisfied by a terminating pod."""
    preferred, node = world.nodes(2)
    terminating_pod(world, node)

    world.pod(rules=[affinity(DB), prefers(preferred)]).wait_accepted(node)


@scenario("placement.self-affinity-replacement-is-woken", needs=STALL)
def test_last_pod_of_its_kind_leaving_frees_the_replacement(world: World) -> None:
    """A pod with affinity to its own label is woken when the last such pod leaves a cordoned node."""
    drained, other = world.nodes(2)
    drained.cordon()
    old = terminating_pod(world, drained, [affinity(DB)])
    blocked = world.pod("blocked", labels=DB, rules=[affinity(DB)])
    with world.given():
        blocked.wait_parked()

    old.finish_termination()

    blocked.wait_woken(other)
