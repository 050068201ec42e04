"""What wakes a pod that an empty, unusable zone has blocked."""

import pytest

from conformance import Ability, Node, Pod, World, scenario, spread

WEB, POOL = {"app": "web"}, "conformance.test/pool"
UPSTREAM = "https://github.com/kubernetes/kubernetes/pull"


def pod_blocked_by_an_empty_zone(world: World) -> tuple[Node, Node, Pod, Pod]:
    """One zone has a pod; the other has none and is tainted, so a second pod fits nowhere."""
    usable, tainted = world.nodes(2, labels={POOL: "web"})
    tainted.taint("conformance.test/reserved", "NoSchedule")
    resident = world.pod("resident", labels=WEB, on=usable)
    blocked = world.pod("blocked", labels=WEB, rules=[spread(WEB)], spec={"nodeSelector": {POOL: "web"}})
    blocked.wait_parked()
    return usable, tainted, resident, blocked


@scenario(
    "filter.spread-woken-by-lost-zone",
    needs=[Ability.DELETE_NODE, Ability.DETECT_STALL],
    upstream=[f"{UPSTREAM}/127464"],
)
@pytest.mark.parametrize("node", ["deleted", "deselected"])
def test_empty_zone_stops_counting(world: World, node: str) -> None:
    """A pod that an empty zone blocks is woken when its only node is deleted, or leaves the pod's pool."""
    usable, tainted, _, blocked = pod_blocked_by_an_empty_zone(world)

    if node == "deleted":
        tainted.delete()
    else:
        tainted.patch({"metadata": {"labels": {POOL: None}}})

    blocked.wait_woken(usable)


@scenario("filter.spread-woken-by-pod-change", needs=[Ability.CHANGE_NODE, Ability.DETECT_STALL])
@pytest.mark.parametrize("change", ["resident-deleted", "resident-relabelled", "itself-relabelled"])
def test_one_pod_fewer_counts(world: World, change: str) -> None:
    """A pod that spread has blocked is woken when a bound pod, or the pod itself, stops counting."""
    usable, _, resident, blocked = pod_blocked_by_an_empty_zone(world)

    if change == "resident-deleted":
        resident.delete(force=True)
    else:
        (resident if change == "resident-relabelled" else blocked).patch(
            {"metadata": {"labels": {"app": "db"}}}
        )

    blocked.wait_woken(usable)
