"""What a pod learns of its node's topology."""

from conformance import Ability, World, prefers, scenario

ZONE = "topology.kubernetes.io/zone"


@scenario(
    "topology.bound-pod-gets-zone-label",
    since="1.35",
    needs=[Ability.RELABEL_NODE],
    upstream=["https://github.com/kubernetes/enhancements/issues/4742"],
)
def test_binding_copies_the_zone(world: World) -> None:
    """From 1.35 a pod gets its node's zone label as it is bound, so selectors and budgets can see that."""
    world.nodes(1)
    (node,) = world.nodes(1, labels={ZONE: "north"})

    pod = world.pod(rules=[prefers(node)])
    pod.wait_bound(node)

    zone = pod.latest["metadata"].get("labels", {}).get(ZONE)
    world.expect(zone == "north", f"{pod} to be labelled with its zone", f"that label was {zone}")
