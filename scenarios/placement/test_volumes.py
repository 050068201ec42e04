"""A pod that a node-local volume ties to one place."""

import pytest

from conformance import NOMINATE, Ability, Node, Pod, World, prefers, scenario, spread

DB = {"app": "db"}
PROBE = {"app": "probe"}
HOSTNAME = "kubernetes.io/hostname"
# The second pod must come between two attempts of the first.
LONG_BACKOFF = {"podInitialBackoffSeconds": 3, "podMaxBackoffSeconds": 3}


def local_to(hostname: str) -> dict[str, object]:
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [hostname]}]}
    return {
        "csi": None,
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }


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
    storage = world.static_storage(immediate=True)
    claim, by_name = (storage.bound_claim(volume_spec=local_to(host)) for host in ("another-name", node.name))

    pod = world.pod(claims=[claim])

    pod.wait_attempted()
    world.expect(
        pod.is_bound, f"{pod} to be bound to {node}", f"the scheduler said: {pod.scheduler_said}", about=pod
    )
    world.pod(claims=[by_name]).wait_refused()


def pod_whose_bind_failed(world: World, home: Node, other: Node, *, second_prefers: Node) -> Pod:
    """Its volume was made on `home`, and a second pod of its kind was placed before Bind worked again."""
    storage = world.storage()
    claims = storage.claim(), storage.claim()
    # Unless spread is enforced there is nothing to be locked out by.
    with world.given():
        for node in (home, other):
            world.pod(labels=PROBE, rules=[spread(PROBE), prefers(home)]).wait_accepted(node)
    with world.given(), world.denying("pods/binding", "first"):
        first = world.pod("first", claims=claims[:1], labels=DB, rules=[spread(DB), prefers(home)])
        claims[0].wait_selected_node(home)
        # By its second failure, every release has dropped the nomination.
        first.wait_event("FailedScheduling", times=2)
        world.pod(
            "second", claims=claims[1:], labels=DB, rules=[spread(DB), prefers(second_prefers)]
        ).wait_bound()
    return first


# The 1.34 alpha keeps the nomination of a failed attempt, and with it the place.
@scenario("placement.failed-bind-keeps-its-zone", default_gates=[NOMINATE], scheduler=LONG_BACKOFF)
def test_pod_is_not_locked_out_of_the_zone_of_its_new_volume(world: World) -> None:
    """A spread pod whose Bind fails after its volume was made can still go there once Bind works again."""
    home, other = world.nodes(2)

    pod_whose_bind_failed(world, home, other, second_prefers=home).wait_accepted(home)


@scenario("placement.failed-bind-is-retried-in-its-zone", default_gates=[NOMINATE], scheduler=LONG_BACKOFF)
def test_pod_returns_to_the_zone_that_nobody_took(world: World) -> None:
    """A spread pod whose Bind failed goes to its new volume, if the next pod has taken another zone."""
    home, other = world.nodes(2)

    pod_whose_bind_failed(world, home, other, second_prefers=other).wait_accepted(home)


def replacement_after_scaling(world: World, home: Node, other: Node, replicas: int) -> Pod:
    """A spread StatefulSet of two grows to this size while its pod on `home` is terminating."""
    stateful_set = world.stateful_set(
        2, labels=DB, rules=[spread(DB), prefers(home)], storage=world.storage()
    )
    with world.given():
        stateful_set.wait_ready()
        old, _ = map(stateful_set.pod_on, (home, other))
        old.hold_termination()
        old.delete()
        world.wait_for_sentinel()
        stateful_set.scale(replicas)
        stateful_set.wait_ready(replicas - 1)
    old.finish_termination()
    return stateful_set.wait_new_pod()


@scenario("placement.scaling-leaves-room-for-replacement", needs=[Ability.HOLD_TERMINATION])
def test_pod_is_not_locked_out_of_the_zone_of_its_old_volume(world: World) -> None:
    """A spread StatefulSet that grows while a pod is being replaced lets that pod return to its volume."""
    home, other = world.nodes(2)

    replacement_after_scaling(world, home, other, replicas=4).wait_accepted(home)


@scenario("placement.scaling-by-one-leaves-room", needs=[Ability.HOLD_TERMINATION])
def test_one_new_pod_cannot_use_up_the_skew(world: World) -> None:
    """A spread StatefulSet that grows by one while a pod is being replaced lets it return to its volume."""
    home, other = world.nodes(2)

    replacement_after_scaling(world, home, other, replicas=3).wait_accepted(home)
