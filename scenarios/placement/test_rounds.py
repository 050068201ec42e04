"""Pods are deleted again and again, and each replacement races the removal of the old pod."""

import pytest

from conformance import Ability, World, prefers, scenario, spread

WEB = {"app": "web"}
ROUNDS = 50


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

    for turn in range(ROUNDS):
        emptied = nodes[turn % len(nodes)]
        old = workload.pod_on(emptied)
        # Left alone, a played kubelet would win nearly every race. A StatefulSet waits for the name.
        lingers = turn % 2 == 1 and owner == "deployment" and deletion == "graceful"
        if lingers:
            old.hold_termination()
        old.delete(force=deletion == "forced")
        replacement = workload.wait_new_pod()
        if lingers:
            old.finish_termination()
        replacement.wait_bound(emptied)
        replacement.wait_running()

    workload.expect_skew_at_most(1)
    world.measure("rounds", ROUNDS)
