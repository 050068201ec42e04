"""A pod that a rule between pods has blocked is woken by whichever change lifts the block."""

import pytest

from conformance import Pod, StepRunner, World, scenario


def blocked_by_a_pod_on(node: str, runner: StepRunner, rule: str) -> Pod:
    """node-1 is in zone a. Only pod-1, which is on the given node, keeps the new pod from it."""
    if rule == "anti-affinity":
        runner.create("pod-1", on=node, labels=["red"])
        return runner.blocked("pod-2", anti_affinity=["red by zone"])
    if rule == "repulsion":
        runner.create("pod-1", on=node, anti_affinity=["red by zone"])
        return runner.blocked("pod-2", labels=["red"])
    if rule == "single-pod-claim":
        runner.create("volume-1", single_pod=True)
        runner.create("claim-1", single_pod=True, volume="volume-1")
        runner.create("pod-1", on=node, claims=["claim-1"])
        return runner.blocked("pod-2", claims=["claim-1"])
    # The first pod of a group may go anywhere, and later ones only to it.
    runner.create("pod-1", on=node, labels=["red"])
    return runner.blocked("pod-2", labels=["red"], affinity=["red by zone"])


def with_cordoned_node(world: World, zone: str) -> StepRunner:
    runner = StepRunner(world)
    runner.create("node-1")
    runner.create("node-2", zone=zone, cordoned=True)
    return runner


@scenario("placement.one-anti-affinity-term-of-two-wakes-pod", needs=StepRunner.NEEDS)
@pytest.mark.parametrize("rival", ["deleted", "relabelled"])
def test_pod_that_matched_one_term_leaves(world: World, rival: str) -> None:
    """A pod with two anti-affinity terms is woken when the pod that matched one of them stops matching."""
    runner = StepRunner(world)
    runner.create("node-1")
    runner.create("pod-1", on="node-1", labels=["red"])
    blocked = runner.blocked("pod-2", anti_affinity=["red by node", "blue by node"])

    if rival == "deleted":
        runner.force_delete("pod-1")
    else:
        runner.update("pod-1", labels=[])

    blocked.wait_woken("node-1")


@scenario("placement.own-label-change-wakes-pod", needs=StepRunner.NEEDS)
def test_repelled_pod_drops_its_label(world: World) -> None:
    """A pod that another's anti-affinity repels is woken when it loses the label that is repelled."""
    runner = StepRunner(world)
    runner.create("node-1")
    blocked = blocked_by_a_pod_on("node-1", runner, "repulsion")

    runner.update("pod-2", labels=[])

    blocked.wait_woken("node-1")


@scenario("placement.new-domain-wakes-repelled-pod", needs=StepRunner.NEEDS)
@pytest.mark.parametrize("node", ["created", "relabelled"])
def test_node_appears_outside_the_repelling_zone(world: World, node: str) -> None:
    """A pod that another's anti-affinity repels is woken when a node appears in another zone."""
    runner = StepRunner(world)
    runner.create("node-1")
    if node == "relabelled":
        runner.create("node-2")
    blocked = blocked_by_a_pod_on("node-1", runner, "repulsion")

    if node == "created":
        runner.create("node-2", zone="b")
    else:
        runner.update("node-2", zone="b")

    blocked.wait_woken("node-2")


@scenario("placement.self-affinity-woken-by-relabelling", needs=StepRunner.NEEDS)
@pytest.mark.parametrize("loses_label", ["pod", "node"])
def test_last_pod_of_its_kind_stops_counting(world: World, loses_label: str) -> None:
    """A pod with affinity to its own label is woken when the last such pod loses that label, or its zone."""
    runner = with_cordoned_node(world, zone="b")
    blocked = blocked_by_a_pod_on("node-2", runner, "self-affinity")

    if loses_label == "pod":
        runner.update("pod-1", labels=[])
    else:
        runner.update("node-2", zone=None)

    blocked.wait_woken("node-1")


@scenario("placement.affinity-woken-by-new-label", needs=StepRunner.NEEDS)
def test_pod_on_a_usable_node_starts_counting(world: World) -> None:
    """A pod with affinity to its own label is woken when a pod on a usable node gains that label."""
    runner = with_cordoned_node(world, zone="b")
    runner.create("pod-3", on="node-1")
    blocked = blocked_by_a_pod_on("node-2", runner, "self-affinity")

    runner.update("pod-3", labels=["red"])

    blocked.wait_woken("node-1")


@scenario("placement.deleted-node-lifts-rule", needs=StepRunner.NEEDS)
@pytest.mark.parametrize("rule", ["anti-affinity", "repulsion", "self-affinity"])
def test_pods_of_a_deleted_node_stop_counting(world: World, rule: str) -> None:
    """The pods of a deleted node stop counting for rules between pods, and that wakes those they blocked."""
    runner = with_cordoned_node(world, zone="b" if rule == "self-affinity" else "a")
    blocked = blocked_by_a_pod_on("node-2", runner, rule)

    runner.delete("node-2")

    blocked.wait_woken("node-1")


@scenario("placement.deleted-node-frees-single-pod-claim", needs=StepRunner.NEEDS)
def test_claim_in_use_on_a_deleted_node(world: World) -> None:
    """A pod of a deleted node stops holding its ReadWriteOncePod claim, and that wakes the next user."""
    runner = with_cordoned_node(world, zone="a")
    blocked = blocked_by_a_pod_on("node-2", runner, "single-pod-claim")

    runner.delete("node-2")

    blocked.wait_woken("node-1")


@scenario("placement.removed-orphan-wakes-pod", needs=StepRunner.NEEDS)
@pytest.mark.parametrize("rule", ["anti-affinity", "single-pod-claim"])
def test_pod_of_a_deleted_node_is_collected(world: World, rule: str) -> None:
    """A pod that was blocked by a pod on a deleted node is woken, at the latest when that pod is removed."""
    runner = with_cordoned_node(world, zone="a")
    blocked = blocked_by_a_pod_on("node-2", runner, rule)

    runner.delete("node-2")
    runner.force_delete("pod-1")

    blocked.wait_woken("node-1")


@scenario("placement.spread-woken-by-unusable-node", needs=StepRunner.NEEDS)
def test_node_that_the_pod_cannot_use_leaves_the_empty_zone(world: World) -> None:
    """A pod that spread has blocked is woken when the empty zone vanishes, even if its node is too small."""
    runner = StepRunner(world)
    runner.create("node-1")
    runner.create("node-2", zone="b", cpu=1)
    runner.create("pod-1", on="node-1", labels=["red"])
    blocked = runner.blocked("pod-2", labels=["red"], spread=["red by zone"], cpu=2)

    runner.update("node-2", zone="a")

    blocked.wait_woken("node-1")
