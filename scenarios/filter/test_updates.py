"""A running scheduler judges by what a node or a bound pod has become, and not by what it first was."""

from conformance import Ability, World, affinity, anti_affinity, prefers, scenario, spread

POOL, RACK = "conformance.test/pool", "conformance.test/rack"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB, DB = {"app": "web"}, {"app": "db"}


@scenario(
    "filter.changed-node-takes-no-more-pods",
    needs=[Ability.CHANGE_NODE, Ability.SIZE_NODE, Ability.SCRIPT_KUBELET],
)
def test_nodes_stop_fitting(world: World) -> None:
    """A node that has taken a pod takes no identical one once it is tainted, cordoned, relabelled or cut."""
    *nodes, unchanged = world.nodes(5, labels={POOL: "web"})
    changed = dict(zip(("tainted", "cordoned", "relabelled", "cut"), nodes, strict=True))
    in_pool, size = {"nodeSelector": {POOL: "web"}}, {"cpu": "500m"}
    for node in nodes:
        world.pod(requests=size, rules=[in_pool, prefers(node)]).wait_accepted(node)

    changed["tainted"].taint("conformance.test/reserved", "NoSchedule")
    changed["cordoned"].cordon()
    changed["relabelled"].patch({"metadata": {"labels": {POOL: "db"}}})
    changed["cut"].resize({"cpu": "999m"})
    world.wait_seen_by_scheduler(*nodes)

    for name, node in changed.items():
        world.pod(f"for-{name}", requests=size, rules=[in_pool, prefers(node)]).wait_accepted(unchanged)


@scenario("filter.relabelled-pod-counts-anew")
def test_residents_swap_their_labels(world: World) -> None:
    """Affinity, anti-affinity and spread go by the labels that a bound pod has now."""
    was_web, is_web = world.nodes(2)
    residents = [(world.pod(labels=WEB, on=was_web), DB), (world.pod(labels=DB, on=is_web), WEB)]
    world.pod("before", rules=[affinity(WEB), prefers(is_web)]).wait_accepted(was_web)

    for resident, labels in residents:
        resident.patch({"metadata": {"labels": labels}})
    # The scheduler hears of bound pods in order, also before 1.35.
    world.pod("marker", on=is_web)
    world.wait_for_sentinel()

    world.pod("drawn", rules=[affinity(WEB), prefers(was_web)]).wait_accepted(is_web)
    world.pod("spread", labels=WEB, rules=[spread(WEB), prefers(is_web)]).wait_accepted(was_web)
    world.pod("repelled", rules=[anti_affinity(DB), prefers(was_web)]).wait_accepted(is_web)


@scenario("filter.moved-node-takes-its-pods-along", needs=[Ability.CHANGE_NODE])
def test_node_changes_its_rack(world: World) -> None:
    """When a node's topology label changes, its pods and their anti-affinity count in the new domain."""
    (old, moved), (new,) = world.nodes(2, labels={RACK: "a"}), world.nodes(1, labels={RACK: "b"})
    away_from_db = {"topologyKey": RACK, "labelSelector": {"matchLabels": DB}}
    away_from_web = {"topologyKey": RACK, "labelSelector": {"matchLabels": WEB}}
    of_resident, of_avoider = (
        {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}} for term in (away_from_db, away_from_web)
    )
    world.pod("resident", labels=WEB, rules=[of_resident], on=moved)
    world.pod("before", labels=DB, rules=[prefers(old)]).wait_accepted(new)

    moved.patch({"metadata": {"labels": {RACK: "b"}}})
    world.wait_seen_by_scheduler(moved)

    world.pod("repelled", labels=DB, rules=[prefers(new)]).wait_accepted(old)
    world.pod("avoider", rules=[of_avoider, prefers(new)]).wait_accepted(old)
