"""A gang that must stay in one rack, and gangs of gangs."""

import pytest

from conformance import Ability, Gang, Node, Pod, World, prefers, scenario

PULL = "https://github.com/kubernetes/kubernetes/pull/"
RACK = "acme.test/rack"
TOPOLOGY = "kube-scheduler:TopologyAwareWorkloadScheduling"
COMPOSITE = "kube-scheduler:CompositePodGroup"
IN_RACKS = {**Gang.EVERY_FIELD, TOPOLOGY: True}
NESTED = {**IN_RACKS, COMPOSITE: True}
NEEDS = [*Gang.NEEDS, Ability.CHANGE_NODE, Ability.EVEN_NODES, Ability.RESTART_COMPONENT]


def racks(world: World, *sizes: int) -> list[list[Node]]:
    return [world.nodes(size, labels={RACK: f"rack-{number}"}) for number, size in enumerate(sizes, 1)]


def expect_on(world: World, pods: list[Pod], nodes: list[Node]) -> None:
    found = sorted(pod.wait_bound().name for pod in pods)
    world.expect(found == sorted(map(str, nodes)), f"the members to be on {nodes}", f"they were on {found}")


@scenario(
    "gang.stays-in-one-rack",
    since="1.37",
    gates=Gang.EVERY_FIELD,
    vary={"gate": TOPOLOGY},
    needs=[*NEEDS, Ability.MANY_NODES],
)
def test_gang_takes_the_rack_that_fits_it(world: World, gate: bool) -> None:
    """A gang goes to the one rack that takes all its members. With the gate off, it is split."""
    (small,), large = racks(world, 1, 2)
    gang = world.gang(2, within=RACK)

    members = [world.pod(rules=[gang.rule, prefers(node)], share=0.6) for node in (small, large[0])]

    expect_on(world, members, large if gate else [small, large[0]])


@scenario("gang.late-member-joins-its-rack", since="1.37", gates=IN_RACKS, needs=[*NEEDS, Ability.MANY_NODES])
def test_bound_members_decide_the_rack(world: World) -> None:
    """A later member waits for room in the rack of its peers, though another rack is empty."""
    _, (node,) = racks(world, 1, 1)
    gang = world.gang(1, within=RACK)
    world.pod("peer", rules=[gang.rule], on=node)
    ballast = world.pod("ballast", share=0.6, on=node)
    late = world.pod("late", rules=[gang.rule], share=0.6)
    late.wait_refused()

    ballast.delete(force=True)
    late.wait_bound(node)


@scenario("gang.fills-the-fuller-rack", since="1.37", gates=IN_RACKS, needs=[*NEEDS, Ability.MANY_NODES])
def test_racks_are_packed(world: World) -> None:
    """Of two racks that fit a gang the fuller is chosen, although a single pod would go to the emptier."""
    _, (fuller,) = racks(world, 1, 1)
    gang = world.gang(2, within=RACK)
    world.pod("ballast", share=0.5, on=fuller)

    members = [world.pod(rules=[gang.rule], share=0.2) for _ in range(2)]

    expect_on(world, members, [fuller, fuller])


@scenario("gang.preempts-within-one-rack", since="1.37", gates=IN_RACKS, needs=[*NEEDS, Ability.MANY_NODES])
def test_free_node_in_another_rack_is_of_no_use(world: World) -> None:
    """A gang preempts to have one rack, although it would fit across two."""
    _, large = racks(world, 1, 2)
    victim = world.pod("victim", share=0.6, on=large[0])
    gang = world.gang(2, within=RACK, priority=100)

    members = [world.pod(rules=[gang.rule], share=0.6) for _ in range(2)]

    expect_on(world, members, large)
    victim.wait_evicted()


@scenario(
    "gang.composite-binds-all-or-none", since="1.37", gates=IN_RACKS, vary={"gate": COMPOSITE}, needs=NEEDS
)
def test_child_waits_for_its_sibling(world: World, gate: bool) -> None:
    """A group that fits waits until its sibling fits too. With the gate off, it binds alone."""
    (node,) = world.nodes(1)
    parent = world.gang(2, composite=True)
    children = [world.gang(1, parent=parent) for _ in range(2)]
    ballast = world.pod("ballast", share=0.6, on=node)
    small = world.pod("small", rules=[children[0].rule], share=0.1)
    large = world.pod("large", rules=[children[1].rule], share=0.6)
    large.wait_refused()
    if gate:
        small.wait_refused()
    else:
        small.wait_bound()

    ballast.delete(force=True)
    expect_on(world, [small, large], [node, node])


@scenario(
    "gang.composite-waits-for-its-tree",
    since="1.38",
    gates=NESTED,
    needs=NEEDS,
    upstream=[f"{PULL}141023"],
)
@pytest.mark.parametrize("change", ["root-created", "sibling-created", "size-lowered"])
def test_incomplete_tree_is_not_tried(world: World, change: str) -> None:
    """A member waits until every group above it exists and has enough children."""
    _, node = world.nodes(2)
    root = None if change == "root-created" else world.gang(2, name="root", composite=True)
    middle = world.gang(1, composite=True, parent="root")
    member = world.pod("member", rules=[world.gang(1, parent=middle).rule, prefers(node)])
    world.wait_for_sentinel()
    member.expect_never_bound()

    if root is None:
        root = world.gang(1, name="root", composite=True)
    elif change == "sibling-created":
        world.pod("cousin", rules=[world.gang(1, parent=root).rule])
    else:
        root.resize(1)
    member.wait_bound(node)
    root.wait_reported("Scheduled")


@scenario(
    "gang.composite-may-share-its-childs-name",
    since="1.37",
    gates=NESTED,
    needs=NEEDS,
    upstream=[f"{PULL}141864"],
)
def test_namesakes_are_two_groups(world: World) -> None:
    """A group and the composite above it are not taken for each other if they have one name."""
    _, node = world.nodes(2)
    parent = world.gang(2, name="crew", composite=True)
    namesake, sibling = world.gang(1, name="crew", parent=parent), world.gang(1, parent=parent)
    first = world.pod("first", rules=[namesake.rule, prefers(node)])
    world.wait_for_sentinel()
    first.expect_never_bound()

    world.pod("second", rules=[sibling.rule]).wait_accepted()
    first.wait_bound(node)


@scenario(
    "gang.composite-has-one-priority", since="1.37", gates=NESTED, needs=NEEDS, upstream=[f"{PULL}141930"]
)
def test_odd_group_stops_its_tree(world: World) -> None:
    """A group whose priority is not its root's is an error, although its pods agree with the root."""
    _, node = world.nodes(2)
    root = world.gang(1, composite=True)
    odd = world.gang(1, composite=True, parent=root, priority=100)

    world.pod("member", rules=[world.gang(1, parent=odd).rule]).wait_attempt_failed()

    world.pod("outsider", rules=[prefers(node)]).wait_bound(node)


@scenario("gang.composite-stays-in-one-rack", since="1.37", gates=NESTED, needs=[*NEEDS, Ability.MANY_NODES])
def test_children_share_their_parents_rack(world: World) -> None:
    """The groups of a composite go to one rack together: the fuller of those that fit them all."""
    _, _, fuller = racks(world, 1, 2, 2)
    parent = world.gang(2, composite=True, within=RACK)
    children = [world.gang(1, parent=parent) for _ in range(2)]
    for node in fuller:
        world.pod(share=0.3, on=node)

    members = [world.pod(rules=[child.rule], share=0.6) for child in children]

    expect_on(world, members, fuller)


@scenario("gang.composite-preempts-composite", since="1.38", gates=NESTED, needs=NEEDS)
def test_whole_tree_is_evicted(world: World) -> None:
    """A composite preempts for all its groups, and evicts a whole group whose disruption mode is `all`."""
    nodes = world.nodes(2)
    together: dict[str, object] = {"disruptionMode": {"all": {}}}
    low, high = (
        world.gang(2, composite=True, spec=together),
        world.gang(2, composite=True, priority=100),
    )
    lower = [world.gang(1, parent=low, spec=together) for _ in nodes]
    higher = [world.gang(1, parent=high, priority=100) for _ in nodes]
    victim = world.pod("victim", rules=[lower[0].rule], share=0.6, on=nodes[0])
    cousin = world.pod("cousin", rules=[lower[1].rule], on=nodes[1])

    members = [world.pod(rules=[child.rule], share=0.6) for child in higher]

    expect_on(world, members, nodes)
    victim.wait_evicted()
    cousin.wait_evicted()
