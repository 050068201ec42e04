"""Volumes that exist beforehand, which the scheduler reserves and the volume controller binds."""

import pytest

from conformance import NOMINATE, Ability, World, scenario


@scenario("binding.static-volumes-given-once", vary={"gate": NOMINATE})
def test_more_pods_than_volumes(world: World) -> None:
    """When eight pods race for four volumes, four win a volume each and the rest are refused."""
    storage = world.static_storage()
    volumes = {storage.volume(on=node) for node in world.nodes(2) for _ in range(2)}
    claims = [storage.claim() for _ in range(8)]

    pods = {world.pod(claims=[claim]): claim for claim in claims}

    def tally() -> tuple[int, int]:
        return sum(pod.is_bound for pod in pods), sum(pod.is_refused for pod in pods)

    world.wait_until(
        "4 pods to be bound and 4 refused",
        lambda: tally() == (4, 4),
        lambda: "{} were bound and {} refused".format(*tally()),
    )
    won = [claim.wait_bound() for pod, claim in pods.items() if pod.is_bound]
    world.expect(set(won) == volumes, "each winner to have a volume of its own", f"they had {won}")


@scenario("binding.static-volume-withdrawn", vary={"gate": NOMINATE}, needs=[Ability.RESTART_COMPONENT])
@pytest.mark.parametrize("volume", ["deleted", "unreserved"])
def test_attempt_fails_when_its_volume_is_withdrawn(world: World, volume: str) -> None:
    """If the chosen volume is deleted or its reservation undone in mid-binding, the pod takes another."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    chosen, spare = storage.volume(on=first), storage.volume(on=second)
    claim = storage.claim()
    second.cordon()

    # Only the volume controller completes a binding, so stopping it holds the pod half-way.
    with world.controller_manager.stopped():
        pod = world.pod(claims=[claim])
        with world.given():
            chosen.wait_reserved(claim)
        if volume == "deleted":
            chosen.remove_finalizers()
            chosen.delete()
        else:
            first.cordon()
            chosen.reserve(None)
        second.uncordon()
        pod.wait_attempt_failed()

    claim.wait_bound(spare)
    pod.wait_bound(second)


@scenario(
    "binding.static-volume-taken",
    vary={"gate": NOMINATE},
    needs=[Ability.RESTART_COMPONENT],
    # The binder does not see that a reservation has changed hands; only its timeout ends the attempt.
    scheduler={
        "profiles": [{"pluginConfig": [{"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 5}}]}]
    },
)
def test_pod_does_not_use_a_volume_that_was_taken(world: World) -> None:
    """If another claim takes the chosen volume during binding, the pod's claim gets a different volume."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    chosen, spare = storage.volume(on=first), storage.volume(on=second)
    claim, taker = storage.claim(), storage.claim(name="taker")
    second.cordon()

    with world.controller_manager.stopped():
        pod = world.pod(claims=[claim])
        with world.given():
            chosen.wait_reserved(claim)
        chosen.reserve(taker)
        second.uncordon()

    taker.wait_bound(chosen)
    pod.wait_bound(second)
    claim.wait_bound(spare)


@scenario("binding.named-volume-appears-later")
def test_claim_that_names_a_missing_volume(world: World) -> None:
    """A pod whose claim names a missing volume waits for that volume, even if another one is free."""
    first, second = world.nodes(2)
    storage = world.static_storage()
    storage.volume(on=first)
    claim = storage.claim()
    claim.name_volume(f"late-{storage.name}")
    pod = world.pod(claims=[claim])

    pod.wait_refused()

    late = storage.volume(on=second, name=f"late-{storage.name}")
    claim.wait_bound(late)
    # Before 1.35 that change alone may not wake the pod, which matching.free-volume-wakes-pod is about.
    world.wait_for_sentinel()
    claim.patch({"metadata": {"labels": {"changed": "again"}}})
    pod.wait_bound(second)
