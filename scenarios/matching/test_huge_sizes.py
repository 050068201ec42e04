"""Sizes of more bytes than a signed 64-bit integer holds, which is a little over 9E."""

import pytest

from conformance import Ability, World, prefers, scenario

ISSUE = "https://github.com/kubernetes/kubernetes/issues/141617"

# The size of the claim and of the volume, and the phase that the claim must then have.
NAMED = {
    "9e-of-1gi": ("9E", "1Gi", "Pending"),
    "10e-of-1gi": ("10E", "1Gi", "Pending"),
    "1gi-of-10e": ("1Gi", "10E", "Bound"),
}

# The size of the claim, a capacity that is too small for it, and one that is not.
CAPACITIES = {
    "claim-beyond": ("10E", "1Gi", "20E"),
    "capacity-beyond": ("5Gi", "1Gi", "10E"),
}


@scenario("matching.named-volume-must-be-large-enough", upstream=[ISSUE])
@pytest.mark.parametrize("sizes", NAMED)
def test_claim_names_a_volume(world: World, sizes: str) -> None:
    """A claim binds to the volume that it names exactly if that is large enough, however huge either is."""
    wanted, offered, expected = NAMED[sizes]
    storage = world.static_storage(immediate=True)
    claim = storage.claim(wanted, spec={"volumeName": storage.volume(offered).name})

    world.wait_seen_by_volume_controller()

    if expected == "Pending":
        claim.expect_never("to be bound", lambda each: each["status"]["phase"] == "Bound")
    else:
        claim.expect_no_event("VolumeMismatch")
        claim.wait_until("to be Bound", lambda each: each["status"]["phase"] == "Bound")


@scenario("matching.huge-capacity-is-compared-exactly", needs=[Ability.PUBLISH_CAPACITY], upstream=[ISSUE])
@pytest.mark.parametrize("sizes", CAPACITIES)
def test_claim_goes_where_the_capacity_suffices(world: World, sizes: str) -> None:
    """A claim is selected for the node whose published capacity suffices, however huge either is."""
    wanted, too_little, enough = CAPACITIES[sizes]
    first, second = world.nodes(2)
    storage = world.storage(tracking=True, publish=False, hold=True)
    storage.publish(too_little, on=first)
    storage.publish(enough, on=second)
    claim = storage.claim(wanted)

    pod = world.pod(claims=[claim], rules=[prefers(first)])

    def selected() -> str | None:
        annotations: dict[str, str] = claim.latest["metadata"].get("annotations", {})
        return annotations.get("volume.kubernetes.io/selected-node")

    world.wait_until("a verdict", lambda: pod.is_refused or bool(selected()), lambda: "there was none")
    claim.expect_selections(second)
