"""The node affinity of volumes that are already bound."""

from conformance import Ability, Claim, Storage, World, prefers, scenario

RACK, SHELF = "conformance.test/rack", "conformance.test/shelf"
NEEDS = [Ability.CHANGE_NODE, Ability.INSTALL_DRIVER]


def claim_usable_in(storage: Storage, *terms: dict[str, list[str]]) -> Claim:
    required = [
        {"matchExpressions": [{"key": key, "operator": "In", "values": term[key]} for key in term]}
        for term in terms
    ]
    return storage.bound_claim(volume_spec={"nodeAffinity": {"required": {"nodeSelectorTerms": required}}})


@scenario("topology.every-bound-volume-confines-pod", needs=NEEDS)
def test_pod_with_two_bound_volumes(world: World) -> None:
    """A pod goes only to a node that satisfies the node affinity of each of its bound volumes."""
    left, middle, right = (world.nodes(1, labels={RACK: rack})[0] for rack in "abc")
    storage = world.static_storage(immediate=True)
    claims = [claim_usable_in(storage, {RACK: racks}) for racks in (["a", "b"], ["b", "c"])]
    apart = [claim_usable_in(storage, {RACK: [rack]}) for rack in "ac"]

    world.pod("by-second", claims=claims, rules=[prefers(left)]).wait_accepted(middle)
    world.pod("by-first", claims=claims, rules=[prefers(right)]).wait_accepted(middle)
    world.pod("torn", claims=apart).wait_refused()


@scenario("topology.volume-affinity-is-read-in-full", needs=NEEDS)
def test_volume_with_several_terms(world: World) -> None:
    """A volume is usable where any term of its node affinity has every expression met, by any value."""
    wrong, right = (world.nodes(1, labels={RACK: "a", SHELF: shelf})[0] for shelf in ("low", "high"))
    storage = world.static_storage(immediate=True)
    claims = {
        "by-term": claim_usable_in(storage, {RACK: ["b"]}, {SHELF: ["high"]}),
        "by-expression": claim_usable_in(storage, {RACK: ["a"], SHELF: ["high"]}),
        "by-value": claim_usable_in(storage, {SHELF: ["floor", "high"]}),
    }

    for name, claim in claims.items():
        world.pod(name, claims=[claim], rules=[prefers(wrong)]).wait_accepted(right)


@scenario("topology.volume-affinity-by-node-name", needs=NEEDS)
def test_volume_that_names_its_node(world: World) -> None:
    """A volume whose node affinity names a node in matchFields keeps its pod on that node."""
    wrong, right = world.nodes(2)
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [right.name]}]}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    claim = world.static_storage(immediate=True).bound_claim(volume_spec=affinity)

    world.pod("user", claims=[claim], rules=[prefers(wrong)]).wait_accepted(right)
