"""Sizes of more bytes than a signed 64-bit integer holds, which is a little over 9E."""

import pytest

from conformance import Ability, World, kinds, prefers, scenario

ISSUE = "https://github.com/kubernetes/kubernetes/issues/141617"

# The size of the claim and of the volume, and what must become of the claim.
NAMED = {
    "9e-of-1gi": ("9E", "1Gi", "refused"),
    "10e-of-1gi": ("10E", "1Gi", "refused"),
    "1gi-of-10e": ("1Gi", "10E", "bound"),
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

    def verdict() -> str:
        events = (
            each for each in world.history.all(kinds.EVENT) if each["involvedObject"]["name"] == claim.name
        )
        if any(each["reason"] == "VolumeMismatch" for each in events):
            return "refused"
        return "bound" if claim.latest["status"]["phase"] == "Bound" else ""

    world.wait_until(f"a verdict on {claim}", lambda: bool(verdict()), lambda: "there was none")
    world.expect(verdict() == expected, f"{claim} to be {expected}", f"it was {verdict()}")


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
    # The defect is a refusal, behind which a scheduler that refuses everything must not hide.
    world.pod("plain", rules=[prefers(second)]).wait_accepted(second)

    pod = world.pod(claims=[claim], rules=[prefers(first)])

    def selected() -> str | None:
        annotations: dict[str, str] = claim.latest["metadata"].get("annotations", {})
        return annotations.get("volume.kubernetes.io/selected-node")

    world.wait_until("a verdict", lambda: pod.is_refused or bool(selected()), lambda: "there was none")
    claim.expect_selections(second)
