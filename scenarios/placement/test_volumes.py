"""A pod that a node-local volume ties to one place."""

import pytest

from conformance import NOMINATE, Ability, World, prefers, scenario, spread

DB = {"app": "db"}
PROBE = {"app": "probe"}
HOSTNAME = "kubernetes.io/hostname"


@scenario("placement.statefulset-returns-to-its-volume")
@pytest.mark.parametrize("deletion", ["graceful", "forced"])
def test_replacement_goes_where_its_volume_is(world: World, deletion: str) -> None:
    """A StatefulSet's replacement pod returns to the node of its volume, however badly that node scores."""
    world.nodes(3)
    stateful_set = world.stateful_set(1, storage=world.storage())
    with world.given():
        (old,) = stateful_set.wait_ready()
    node = old.wait_bound()
    world.pod("ballast", share=0.7, on=node)
    world.wait_for_sentinel()

    old.delete(force=deletion == "forced")

    stateful_set.wait_new_pod().wait_accepted(node)


@scenario("placement.local-volume-follows-hostname-label", needs=[Ability.RELABEL_NODE])
def test_hostname_label_need_not_be_the_node_name(world: World) -> None:
    """A local volume is usable on the node with its hostname label, whatever that node's name is."""
    (node,) = world.nodes(1, labels={HOSTNAME: "another-name"})
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["another-name"]}]}
    local = {
        "csi": None,
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    claim = world.static_storage(immediate=True).bound_claim(volume_spec=local)

    pod = world.pod(claims=[claim])

    pod.wait_attempted()
    world.expect(pod.is_bound, f"{pod} to be bound to {node}", f"the scheduler said: {pod.scheduler_said}")


@scenario(
    "placement.failed-bind-keeps-its-zone",
    # The 1.34 alpha keeps the nomination of a failed attempt, and with it the place.
    default_gates=[NOMINATE],
    # The second pod must come between two attempts of the first.
    scheduler={"podInitialBackoffSeconds": 3, "podMaxBackoffSeconds": 3},
)
def test_pod_is_not_locked_out_of_the_zone_of_its_new_volume(world: World) -> None:
    """A spread pod whose Bind fails after its volume was made can still go there once Bind works again."""
    preferred, other = world.nodes(2)
    storage = world.storage()
    claims = storage.claim(), storage.claim()
    # Unless spread is enforced there is nothing to be locked out by.
    with world.given():
        for node in (preferred, other):
            world.pod(labels=PROBE, rules=[spread(PROBE), prefers(preferred)]).wait_accepted(node)
    rules = [spread(DB), prefers(preferred)]
    with world.given(), world.denying("pods/binding", "first"):
        first = world.pod("first", claims=claims[:1], labels=DB, rules=rules)
        claims[0].wait_selected_node(preferred)
        # By its second failure, every release has dropped the nomination.
        first.wait_event("FailedScheduling", times=2)
        second = world.pod("second", claims=claims[1:], labels=DB, rules=rules)
        second.wait_bound()

    first.wait_accepted(preferred)


@scenario("placement.scaling-leaves-room-for-replacement", needs=[Ability.HOLD_TERMINATION])
def test_pod_is_not_locked_out_of_the_zone_of_its_old_volume(world: World) -> None:
    """A spread StatefulSet that grows while a pod is being replaced lets that pod return to its volume."""
    preferred, other = world.nodes(2)
    stateful_set = world.stateful_set(
        2, labels=DB, rules=[spread(DB), prefers(preferred)], storage=world.storage()
    )
    with world.given():
        stateful_set.wait_ready()
        old, _ = map(stateful_set.pod_on, (preferred, other))
        old.hold_termination()
        old.delete()
        world.wait_for_sentinel()
        stateful_set.scale(4)
        stateful_set.wait_ready(3)

    old.finish_termination()

    stateful_set.wait_new_pod().wait_accepted(preferred)
