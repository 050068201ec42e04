"""Claims, volumes and attributes classes outlive their deletion for as long as they are in use."""

from typing import Any

import pytest

from conformance import Ability, Handle, World, scenario

UNUSED = "PersistentVolumeClaimUnusedSinceTime"


def expect_kept(world: World, item: Handle, why: str) -> None:
    is_kept = world.client.get(item.kind, item.key) is not None
    world.expect(is_kept, f"{item} to be kept {why}", "it was gone")


def unused(claim: dict[str, Any]) -> str | None:
    conditions = claim["status"].get("conditions", [])
    return next((each["status"] for each in conditions if each["type"] == "Unused"), None)


def attributes_class(world: World, name: str) -> Handle:
    manifest = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "VolumeAttributesClass",
        "metadata": {"name": f"{name}-{world.namespace}"},
        "driverName": "conformance.test",
        "parameters": {"tier": name},
    }
    made: Handle = world.handle(world.create(manifest))
    return made


def wait_seen_by_class_protection(world: World) -> None:
    sentinel = attributes_class(world, world.name("sentinel"))
    sentinel.delete()
    with world.given():
        sentinel.wait_gone()


@scenario("volumes.claim-is-kept-for-its-pod", needs=[Ability.END_POD])
def test_deleted_claim_waits_for_a_placed_pod(world: World) -> None:
    """A deleted claim is kept while a placed pod refers to it, even a finished one, and goes with the pod."""
    (node,) = world.nodes(1)
    claim = world.static_storage(immediate=True).bound_claim()
    pod = world.pod(claims=[claim], on=node)

    claim.delete()
    world.wait_seen_by_volume_controller()
    expect_kept(world, claim, "for its pod")
    pod.succeed()
    world.wait_seen_by_volume_controller()
    expect_kept(world, claim, "for its finished pod")

    pod.delete()
    claim.wait_gone()


@scenario("volumes.volume-is-kept-for-its-claim")
def test_deleted_volume_waits_for_its_release(world: World) -> None:
    """A deleted volume is kept while it is Bound, and goes with its claim."""
    claim = world.static_storage(immediate=True).bound_claim()
    volume = claim.wait_bound()
    world.wait_seen_by_volume_controller()

    volume.delete()
    world.wait_seen_by_volume_controller()
    expect_kept(world, volume, "for its claim")

    claim.delete()
    volume.wait_gone()


@scenario("volumes.protection-is-restored")
def test_finalizer_cannot_be_removed_in_advance(world: World) -> None:
    """A claim or a volume that loses its protecting finalizer before it is deleted gets it back."""
    claim = world.static_storage(immediate=True).bound_claim()

    for item in (claim, claim.wait_bound()):
        item.remove_finalizers()
        item.wait_until("to be protected again", lambda each: "finalizers" in each["metadata"])


@scenario(
    "volumes.attributes-class-is-kept-while-used",
    since="1.34",
    controllers=["volumeattributesclass-protection-controller"],
    needs=[Ability.INSTALL_DRIVER],
)
@pytest.mark.parametrize("users", ["deleted", "modified"])
def test_deleted_class_waits_for_its_last_user(world: World, users: str) -> None:
    """A deleted VolumeAttributesClass is kept until no volume and no claim, even in its status, names it."""
    storage, gold = world.static_storage(immediate=True), attributes_class(world, "gold")
    old, new = ({"volumeAttributesClassName": name} for name in (gold.name, "silver"))
    volume, claim = storage.volume(spec=old), storage.claim(spec=old)
    with world.given():
        claim.wait_phase("Bound")
    gold.delete()

    if users == "deleted":
        claim.delete()
        claim.wait_gone()
    else:
        claim.patch({"spec": new})
        volume.patch({"spec": new})
    wait_seen_by_class_protection(world)
    expect_kept(world, gold, "for its last user")

    if users == "deleted":
        volume.delete()
    else:
        claim.patch({"status": {"currentVolumeAttributesClassName": "silver"}})
    gold.wait_gone()


@scenario(
    "volumes.unused-condition-follows-pods", since="1.36", vary={"gate": UNUSED}, needs=[Ability.END_POD]
)
def test_claim_says_whether_a_pod_needs_it(world: World, gate: bool) -> None:
    """With the gate on, a bound claim is Unused unless it has a pending or running pod; otherwise never."""
    world.nodes(1)
    claim = world.static_storage(immediate=True).bound_claim()

    def wait_unused(status: str) -> None:
        world.wait_seen_by_volume_controller()
        wanted = status if gate else None
        claim.wait_until(f"to have Unused {wanted}", lambda each: unused(each) == wanted)

    wait_unused("True")
    pod = world.pod(claims=[claim], gated=True)
    wait_unused("False")
    pod.ungate()
    pod.wait_running()
    wait_unused("False")
    pod.succeed()
    wait_unused("True")
    if not gate:
        claim.expect_never("to have an Unused condition", lambda each: unused(each) is not None)


@scenario(
    "volumes.unused-condition-waits-for-binding",
    since="1.36",
    gates={UNUSED: True},
    upstream=["https://github.com/kubernetes/kubernetes/pull/140833"],
)
def test_pending_claim_is_left_to_the_binder(world: World) -> None:
    """A claim gets its Unused condition only once it is Bound."""
    storage = world.static_storage(immediate=True)
    claim = storage.claim()
    world.wait_seen_by_volume_controller()
    claim.expect_never("to have an Unused condition while Pending", lambda each: unused(each) is not None)

    storage.volume()

    claim.wait_until("to have Unused True", lambda each: unused(each) == "True")
