"""A StatefulSet's policy for its claims, which works through their owner references."""

from typing import Any

import pytest

from conformance import Claim, StatefulSet, Storage, World, scenario

OTHER_OWNERS = "https://github.com/kubernetes/kubernetes/issues/122400"

POLICIES = {
    "never": {"whenScaled": "Retain", "whenDeleted": "Retain"},
    "when-scaled": {"whenScaled": "Delete", "whenDeleted": "Retain"},
    "when-deleted": {"whenScaled": "Retain", "whenDeleted": "Delete"},
    "always": {"whenScaled": "Delete", "whenDeleted": "Delete"},
}


def owners(claim: dict[str, Any]) -> list[str]:
    return sorted(each["kind"] for each in claim["metadata"].get("ownerReferences", []))


def wait_owners(claim: Claim, *kinds: str) -> dict[str, Any]:
    return claim.wait_until(
        f"to be owned by {' and '.join(kinds) or 'nothing'}", lambda each: owners(each) == list(kinds)
    )


def set_policy(stateful_set: StatefulSet, deletes: str) -> None:
    stateful_set.patch({"spec": {"persistentVolumeClaimRetentionPolicy": POLICIES[deletes]}})


def scale(world: World, stateful_set: StatefulSet, replicas: int) -> None:
    """Returns once the controller has been through all the pods as they are then."""

    def is_done(each: dict[str, Any]) -> bool:
        return bool(each["status"]["replicas"] == each["status"].get("readyReplicas", 0) == replicas)

    stateful_set.scale(replicas)
    with world.given():
        stateful_set.wait_until(f"to have {replicas} ready pods", is_done)


def empty_set(world: World, deletes: str) -> tuple[StatefulSet, Storage]:
    world.nodes(1)
    storage = world.storage()
    stateful_set = world.stateful_set(0, storage=storage)
    set_policy(stateful_set, deletes)
    return stateful_set, storage


def claim_of_another(world: World, storage: Storage, name: str, *, controller: bool) -> Claim:
    owner = world.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owner"}})
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    claim = storage.claim(name=name, metadata={"ownerReferences": [reference | {"controller": controller}]})
    world.wait_seen_by_volume_controller()
    return claim


def expect_retained(claim: Claim) -> None:
    claim.expect_never("to be deleted", lambda each: "deletionTimestamp" in each["metadata"])
    claim.expect_never("to be owned by a pod", lambda each: "Pod" in owners(each))


@scenario("statefulset.claims-follow-retention-policy", controllers=["garbage-collector"])
@pytest.mark.parametrize("deletes", POLICIES)
def test_claims_go_only_when_the_policy_says(world: World, deletes: str) -> None:
    """A claim goes when its pod is scaled away, or when its set is deleted, exactly if the policy says so."""
    when_scaled, when_deleted = (POLICIES[deletes][key] == "Delete" for key in ("whenScaled", "whenDeleted"))
    stateful_set, _ = empty_set(world, deletes)
    first, second = (world.handle(Claim, f"data-{stateful_set}-{ordinal}") for ordinal in (0, 1))
    scale(world, stateful_set, 2)
    pod = stateful_set.wait_ready()[0]

    scale(world, stateful_set, 1)
    if when_scaled:
        second.wait_gone()
    else:
        expect_retained(second)
    expect_retained(first)

    stateful_set.delete()
    pod.wait_gone()
    for claim in [first] if when_scaled else [first, second]:
        if when_deleted:
            claim.wait_gone()
        else:
            claim.expect_never("to have an owner", lambda each: bool(owners(each)))


@scenario("statefulset.replaced-pod-keeps-its-claim")
def test_only_scaling_counts_as_scaling(world: World) -> None:
    """Under whenScaled Delete, a pod that is deleted or rolled does not come to own its claim."""
    stateful_set, _ = empty_set(world, "when-scaled")
    claim = world.handle(Claim, f"data-{stateful_set}-0")
    scale(world, stateful_set, 1)

    stateful_set.wait_new_pod().delete()
    stateful_set.wait_new_pod().wait_running()
    stateful_set.roll()
    stateful_set.wait_new_pod().wait_running()
    expect_retained(claim)

    stateful_set.scale(0)
    wait_owners(claim, "Pod")


@scenario("statefulset.controlled-claim-is-not-adopted", upstream=[OTHER_OWNERS])
@pytest.mark.parametrize("deletes", ["when-scaled", "when-deleted"])
def test_policy_yields_to_another_controller(world: World, deletes: str) -> None:
    """A set uses a claim that something else controls, but neither it nor its pod becomes an owner."""
    stateful_set, storage = empty_set(world, deletes)
    claim = claim_of_another(world, storage, f"data-{stateful_set}-0", controller=True)

    scale(world, stateful_set, 1)
    scale(world, stateful_set, 0)

    claim.expect_never("to gain an owner", lambda each: owners(each) != ["ConfigMap"])
    stateful_set.wait_event("ConflictingController")


@scenario("statefulset.policy-change-spares-other-owners", upstream=[OTHER_OWNERS])
def test_set_adds_and_removes_only_itself(world: World) -> None:
    """A set controls a claim while its policy is Delete, beside an owner that does not control it."""
    stateful_set, storage = empty_set(world, "never")
    claim = claim_of_another(world, storage, f"data-{stateful_set}-0", controller=False)
    scale(world, stateful_set, 1)

    set_policy(stateful_set, "when-deleted")
    references = wait_owners(claim, "ConfigMap", "StatefulSet")["metadata"]["ownerReferences"]
    # The set is not synced again for a claim, so it has to know this one before the next change.
    world.wait_seen_by_volume_controller()
    set_policy(stateful_set, "never")
    wait_owners(claim, "ConfigMap")

    controllers = [each["kind"] for each in references if each.get("controller")]
    world.expect(
        controllers == ["StatefulSet"], f"the set to have controlled {claim}", "it had only owned it"
    )
