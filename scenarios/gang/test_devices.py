"""Gangs whose members claim devices."""

from conformance import Ability, Gang, World, prefers, scenario

PULL = "https://github.com/kubernetes/kubernetes/pull/"
NEEDS = [*Gang.NEEDS, Ability.INSTALL_DRIVER]
GROUP_CLAIMS = "kube-scheduler:DRAWorkloadResourceClaims"


@scenario("gang.takes-all-devices-or-none", since="1.36", gates=Gang.GATES, needs=NEEDS)
def test_no_device_is_allocated_to_half_a_gang(world: World) -> None:
    """With one device for two members no claim is allocated, and with two both are."""
    first, second = world.nodes(2)
    devices, gang = world.devices(), world.gang(2)
    devices.publish(first)
    claims = [devices.claim(), devices.claim()]
    members = [world.pod(rules=[gang.rule], device_claims=[claim]) for claim in claims]
    for member, claim in zip(members, claims, strict=True):
        member.wait_refused()
        claim.expect_never_allocated()

    devices.publish(second)
    one, other = (member.wait_bound() for member in members)
    world.expect(one != other, "the members to be on two nodes", f"both were on {one}")


@scenario(
    "gang.shares-a-device-claim",
    since="1.37",
    gates=Gang.EVERY_FIELD,
    vary={"gate": GROUP_CLAIMS},
    needs=NEEDS,
    upstream=[f"{PULL}{number}" for number in (137647, 139418, 140089, 140269)],
)
def test_members_meet_at_their_groups_device(world: World, gate: bool) -> None:
    """Members go to their group's device, which is reserved for the group, or with the gate off for each."""
    other, node = world.nodes(2)
    claim = world.device_claim(on=node)
    gang = world.gang(2, spec={"resourceClaims": [{"name": "shared", "resourceClaimName": claim.name}]})

    members = [world.pod(rules=[gang.rule, prefers(other)]) for _ in range(2)]

    for member in members:
        member.wait_bound(node)
    claim.wait_reserved(*([gang] if gate else members))


@scenario(
    "gang.gives-up-a-useless-device",
    since="1.37",
    gates={**Gang.EVERY_FIELD, GROUP_CLAIMS: True},
    needs=NEEDS,
)
def test_groups_claim_is_allocated_anew(world: World) -> None:
    """A group with no bound member gives up a device on a node that has filled, and takes another."""
    old, new = world.nodes(2)
    devices = world.devices()
    for node in (old, new):
        devices.publish(node)
    claim = devices.claim()
    gang = world.gang(1, spec={"resourceClaims": [{"name": "shared", "resourceClaimName": claim.name}]})
    first = world.pod("first", rules=[gang.rule, prefers(old)])
    first.wait_bound(old)
    first.delete(force=True)
    world.pod("ballast", share=0.6, on=old)

    world.pod("second", rules=[gang.rule], share=0.6).wait_bound(new)
    claim.wait_reserved(gang)
