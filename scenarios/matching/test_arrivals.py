"""A pod that comes before its claim, its volume or its class."""

import pytest

from conformance import Ability, Claim, Storage, World, scenario

WAKES = [Ability.DETECT_STALL]
# In the order in which they look at a pod. The first that misses a claim refuses it.
PLUGINS = {
    "volume-restrictions": "VolumeRestrictions",
    "volume-binding": "VolumeBinding",
    "volume-zone": "VolumeZone",
    "node-volume-limits": "NodeVolumeLimits",
}
BOUND = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
DEFAULT = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}


def ephemeral(storage: Storage) -> dict[str, object]:
    size = {"requests": {"storage": "1Gi"}}
    spec = {"storageClassName": storage.name, "accessModes": ["ReadWriteOnce"], "resources": size}
    return {"volumes": [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]}


@scenario("matching.late-claim-wakes-pod", needs=[*WAKES, Ability.CONFIGURE_SCHEDULER])
@pytest.mark.parametrize("refused_by", PLUGINS)
def test_claim_is_restored_after_the_pod(world: World, refused_by: str) -> None:
    """A pod whose claim is missing is woken when the claim is created, whichever plugin had refused it."""
    earlier = [{"name": PLUGINS[each]} for each in list(PLUGINS)[: list(PLUGINS).index(refused_by)]]
    world.scheduler.configure({"profiles": [{"plugins": {"multiPoint": {"disabled": earlier}}}]})
    (node,) = world.nodes(1)
    storage = world.static_storage(immediate=True)
    volume = storage.volume()
    volumes = [{"name": "scratch"}, {"name": "data", "persistentVolumeClaim": {"claimName": "late"}}]
    pod = world.pod(spec={"volumes": volumes})
    pod.wait_attempted()
    world.expect(
        pod.is_refused, f"{pod} to be refused", f"the scheduler said: {pod.scheduler_said}", about=pod
    )

    # As from a backup: it is bound from the start, so its creation is the only change that counts.
    storage.claim(name="late", metadata=BOUND, spec={"volumeName": volume.name})

    pod.wait_woken(node)


@scenario("matching.free-volume-wakes-pod", needs=WAKES)
@pytest.mark.parametrize("volume_is", ["created", "unreserved"])
def test_volume_becomes_available(world: World, volume_is: str) -> None:
    """A pod for whose claim there is no volume is woken when one is created, or loses its reservation."""
    _, second = world.nodes(2)
    storage = world.static_storage()
    taken = storage.volume(on=second, spec={"claimRef": {"namespace": world.namespace, "name": "other"}})
    pod = world.pod(claims=[storage.claim()])
    pod.wait_parked()

    if volume_is == "created":
        storage.volume(on=second)
    else:
        taken.reserve(None)

    pod.wait_woken(second)


@scenario("matching.late-default-class-wakes-pod", needs=[*WAKES, Ability.INSTALL_DRIVER])
def test_claim_with_no_class(world: World) -> None:
    """A claim with no class is given a default class that is created later, and its pod is woken."""
    _, second = world.nodes(2)
    claim = world.static_storage().claim(spec={"storageClassName": None})
    pod = world.pod(claims=[claim])
    pod.wait_parked()

    default = world.static_storage(fields={"metadata": DEFAULT})
    volume = default.volume(on=second)

    pod.wait_woken(second)
    claim.wait_bound(volume)


@scenario("matching.lost-claim-waits-for-its-volume", needs=WAKES)
def test_volume_of_a_bound_claim_is_restored(world: World) -> None:
    """A pod whose claim has lost its volume is refused, and woken when that volume is restored."""
    _, second = world.nodes(2)
    storage = world.static_storage(immediate=True)
    claim = storage.bound_claim()
    volume = claim.wait_bound()
    volume.delete()
    volume.remove_finalizers()
    with world.given():
        claim.wait_until("to be Lost", lambda each: each["status"]["phase"] == "Lost")
    pod = world.pod(claims=[claim])
    pod.wait_parked()

    storage.volume(on=second, name=volume.name)

    pod.wait_woken(second)


@scenario("matching.ephemeral-volume-needs-own-claim", needs=WAKES)
def test_name_of_the_ephemeral_claim_is_taken(world: World) -> None:
    """A pod does not use a foreign claim that has its ephemeral volume's name; it waits for its own."""
    _, second = world.nodes(2)
    storage = world.static_storage()
    volume, foreign = storage.volume(on=second), storage.claim(name="worker-data")
    pod = world.pod("worker", spec=ephemeral(storage))
    pod.wait_refused()

    foreign.delete()

    pod.wait_woken(second)
    world.handle(Claim, "worker-data").wait_bound(volume)
