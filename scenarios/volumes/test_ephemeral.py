"""Generic ephemeral volumes, whose claims are made for one pod and go with it."""

from conformance import Claim, Pod, Storage, World, prefers, scenario


def pod_with_scratch_volume(world: World, storage: Storage, *rules: dict[str, object]) -> Pod:
    """Its claim is called worker-scratch."""
    spec = {
        "storageClassName": storage.name,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    template = {"metadata": {"labels": {"use": "scratch"}}, "spec": spec}
    volume = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}
    return world.pod("worker", rules=rules, spec={"volumes": [volume]})


def expect_made_for(world: World, claim: Claim, pod: Pod) -> None:
    metadata = claim.latest["metadata"]
    owners = [(each["uid"], each.get("controller")) for each in metadata.get("ownerReferences", [])]
    is_owned = owners == [(pod.latest["metadata"]["uid"], True)]
    world.expect(is_owned, f"{pod} alone to control {claim}", f"its owners were {owners}")
    labels = metadata.get("labels", {})
    world.expect(labels.get("use") == "scratch", f"{claim} to have the template's label", f"it had {labels}")


@scenario("volumes.ephemeral-claim-lives-with-its-pod", controllers=["garbage-collector"])
def test_claim_is_made_from_the_template(world: World) -> None:
    """An ephemeral volume becomes a claim that its pod owns, that places the pod, and that goes with it."""
    preferred, with_volume = world.nodes(2)
    storage = world.static_storage()
    volume = storage.volume(on=with_volume)
    claim = world.handle(Claim, "worker-scratch")

    pod = pod_with_scratch_volume(world, storage, prefers(preferred))
    pod.wait_bound(with_volume)
    claim.wait_bound(volume)
    expect_made_for(world, claim, pod)

    pod.delete()
    claim.wait_gone()
    volume.wait_phase("Released")


@scenario("volumes.ephemeral-claim-is-not-borrowed")
def test_claim_of_the_same_name_blocks_the_pod(world: World) -> None:
    """A pod does not use another's claim as its ephemeral volume, and gets its own once that one goes."""
    (node,) = world.nodes(1)
    storage = world.static_storage()
    volume = storage.volume(on=node)
    claim = storage.claim(name="worker-scratch")

    pod = pod_with_scratch_volume(world, storage)
    pod.wait_refused()
    pod.wait_event("FailedBinding")

    claim.delete()
    pod.wait_bound(node)
    claim.wait_bound(volume)
    expect_made_for(world, claim, pod)
