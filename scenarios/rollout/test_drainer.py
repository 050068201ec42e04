"""The drainer under test replaces nodes whose volumes are slow to detach."""

import pytest

from conformance import Rollout, StorageApi, World, scenario

PILE_UP = "https://github.com/gardener/machine-controller-manager/issues/561"
FALSE_DETACH = "https://github.com/gardener/machine-controller-manager/issues/468"
FLAP = "https://github.com/kubernetes/kubernetes/issues/120571"


@scenario("rollout.slow-detach", profile="rollout", needs=Rollout.NEEDS, upstream=[PILE_UP, FALSE_DETACH])
@pytest.mark.parametrize("volumes", [6, 40])
def test_evictions_keep_pace_with_detaches(world: World, volumes: int) -> None:
    """With a few volumes on a node or with 40, pods are not evicted faster than their volumes move."""
    rollout = Rollout(world, volumes=volumes)

    rollout.run()

    rollout.expect_safe()


@scenario("rollout.nodes-side-by-side", profile="rollout", needs=Rollout.NEEDS, upstream=[PILE_UP])
@pytest.mark.parametrize(("surge", "unavailable"), [(2, 0), (1, 1), (0, 1)])
def test_surge_and_unavailable_nodes(world: World, surge: int, unavailable: int) -> None:
    """With two drains at once, or with no spare node, the limits of each drain and the budgets hold."""
    rollout = Rollout(world, nodes=3, volumes=10 if surge else 6)

    rollout.run(max_surge=surge, max_unavailable=unavailable)

    rollout.expect_safe()


@scenario("rollout.rate-limited-storage", profile="rollout", needs=Rollout.NEEDS, upstream=[PILE_UP])
def test_storage_api_is_not_flooded(world: World) -> None:
    """A storage API that takes two calls a second never has to throttle one."""
    rollout = Rollout(world, StorageApi(calls_per_s=2), nodes=1, volumes=16)

    rollout.run()

    rollout.expect_safe()


@scenario("rollout.failing-detach", profile="rollout", needs=Rollout.NEEDS, upstream=[FALSE_DETACH])
def test_failed_detach_is_waited_out(world: World) -> None:
    """When each detach fails once, neither the next pod nor the node goes before the retry has succeeded."""
    rollout = Rollout(world, StorageApi(failures=1), nodes=1)

    rollout.run()

    rollout.expect_safe()


@scenario("rollout.flapping-volume", profile="rollout", needs=Rollout.NEEDS, upstream=[FALSE_DETACH, FLAP])
def test_absence_is_no_proof_of_a_detach(world: World) -> None:
    """A volume that leaves volumesAttached and comes back (faked here) does not fool the drainer."""
    rollout = Rollout(world, StorageApi(failures=2, flaps=True), nodes=1, volumes=6)

    rollout.run()

    rollout.expect_safe()
    with world.given():
        world.expect(bool(world.measurements["flaps"]), "a volume to come back", "none did")


# These two outlast any fixed delay between evictions, since a drainer must move a pod every minute.
@scenario("rollout.stuck-detach", profile="rollout", needs=Rollout.NEEDS, upstream=[FALSE_DETACH])
def test_drain_waits_for_as_long_as_a_detach_takes(world: World) -> None:
    """A detach of 75 s holds up the next eviction, and a slow last one holds up the node's removal."""
    rollout = Rollout(world, StorageApi(slow_detaches={2: 75, 6: 15}), nodes=1, volumes=6)

    rollout.run()

    rollout.expect_safe()


@scenario("rollout.attach-outage", profile="rollout", needs=Rollout.NEEDS, upstream=[PILE_UP])
def test_drain_waits_for_pods_to_come_back(world: World) -> None:
    """While no volume can be attached for 130 s, evictions stop, and afterwards the rollout finishes."""
    rollout = Rollout(world, StorageApi(outage_s=130), nodes=1)

    rollout.run()

    rollout.expect_safe()
