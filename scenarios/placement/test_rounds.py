"""Pods are deleted again and again, and each replacement races the removal of the old pod."""

import pytest

from conformance import Ability, World, prefers, scenario, spread

WEB = {"app": "web"}
ROUNDS = 50
# A lost race is rare. More misses than this, or two in a row, fail in other words than it does.
MOST_STRAYS = 2


@scenario(
    "placement.zones-stay-even-over-rounds",
    needs=[Ability.HOLD_TERMINATION],
    upstream=["https://github.com/kubernetes/kubernetes/issues/87621"],
)
@pytest.mark.parametrize("deletion", ["graceful", "forced"])
@pytest.mark.parametrize("owner", ["deployment", "statefulset"])
def test_every_replacement_lands_in_the_emptied_zone(world: World, owner: str, deletion: str) -> None:
    """Over 50 deletions every replacement lands in the emptied zone, and the skew never exceeds one."""
    nodes = world.nodes(3)
    create = world.deployment if owner == "deployment" else world.stateful_set
    workload = create(3, labels=WEB, rules=[spread(WEB), prefers(nodes[0])])
    with world.given():
        workload.wait_ready()

    strays = 0
    for turn in range(ROUNDS):
        emptied = nodes[turn % len(nodes)]
        old = workload.pod_on(emptied)
        # Left alone, a fake kubelet would win nearly every race. A StatefulSet waits for the name.
        lingers = turn % 2 == 1 and owner == "deployment" and deletion == "graceful"
        if lingers:
            old.hold_termination()
        old.delete(force=deletion == "forced")
        replacement = workload.wait_new_pod()
        if lingers:
            old.finish_termination()
        if replacement.wait_bound() != emptied and strays < MOST_STRAYS:
            strays += 1
            old.wait_gone()
            replacement.delete(force=True)
            replacement = workload.wait_new_pod()
        replacement.wait_bound(emptied)
        replacement.wait_running()

    world.expect(not strays, "no replacement to overtake the deletion", f"{strays} of {ROUNDS} went astray")
    workload.expect_skew_at_most(1)
    world.measure("rounds", ROUNDS)
