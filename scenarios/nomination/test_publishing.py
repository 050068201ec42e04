"""When the scheduler writes status.nominatedNodeName for a pod that it is binding."""

import pytest

from conformance import NOMINATE, Ability, World, scenario

KEP = "https://github.com/kubernetes/enhancements/issues/5278"


@scenario(
    "nomination.published-during-prebind",
    vary={"gate": NOMINATE},
    upstream=[KEP, "https://github.com/kubernetes/kubernetes/issues/125491"],
)
def test_pod_waiting_for_its_volume_names_its_node(world: World, gate: bool) -> None:
    """With the gate on, an autoscaler can see where a slowly binding pod is going; with it off, never."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)

    if gate:
        pod.wait_nominated(node)
        pod.expect_never("to have a condition while in PreBind", lambda each: "conditions" in each["status"])

    storage.release(claim)
    pod.wait_bound(node)
    if not gate:
        pod.expect_nominations()


@scenario("nomination.not-published-without-prebind", vary={"gate": NOMINATE}, upstream=[KEP])
@pytest.mark.parametrize("volumes", ["none", "bound"])
def test_quick_binding_costs_no_nomination(world: World, volumes: str) -> None:
    """A pod with no volumes, or only bound ones, is never nominated."""
    world.nodes(2)
    claims = [world.storage(immediate=True).claim()] if volumes == "bound" else []
    with world.given():
        for claim in claims:
            claim.wait_bound()

    pod = world.pod(claims=claims)

    pod.wait_bound()
    pod.expect_nominations()


@scenario(
    "nomination.published-for-device-claim",
    since="1.34",
    vary={"gate": NOMINATE},
    # Asynchronous calls may drop a short-lived nomination in favour of the binding.
    gates={"kube-scheduler:SchedulerAsyncAPICalls": False},
    upstream=[KEP],
)
def test_device_claim_is_nominated_however_quick(world: World, gate: bool) -> None:
    """With the gate on, a pod with a ResourceClaim is nominated even though its PreBind is quick."""
    node, _ = world.nodes(2)
    devices = world.device_claim(on=node)

    pod = world.pod(device_claims=[devices])

    if gate:
        pod.wait_nominated(node)
    pod.wait_bound(node)
    devices.wait_allocated()
    if not gate:
        pod.expect_nominations()


@scenario(
    "nomination.kept-after-rejection",
    since="1.34",
    until="1.34",
    gates={NOMINATE: True},
    needs=[Ability.SCRIPT_PROVISIONER],
    upstream=[KEP],
)
def test_alpha_keeps_the_nomination_of_a_failed_attempt(world: World) -> None:
    """In the 1.34 alpha a rejected pod keeps its nomination on purpose, and so returns to that node."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)
    with world.given():
        pod.wait_nominated(node)
    # Scoring alone would now avoid it.
    world.pod("ballast", share=0.7, on=node)
    world.wait_for_sentinel()

    storage.reject(claim)

    pod.wait_attempt_failed()
    claim.wait_selected_node(node)
    pod.expect_nominations(node)


@scenario(
    "nomination.cleared-after-rejection",
    since="1.35",
    gates={NOMINATE: True},
    needs=[Ability.SCRIPT_PROVISIONER],
    upstream=[KEP, "https://github.com/kubernetes/kubernetes/pull/137139"],
)
def test_failed_attempt_withdraws_its_nomination(world: World) -> None:
    """From 1.35, the update that reports a rejection also clears the nomination."""
    world.nodes(3)
    storage = world.storage(hold=True)
    pod, claim, node = world.pod_in_prebind(storage)
    with world.given():
        pod.wait_nominated(node)
    # The scheduler can only clear a nomination that its own watch has shown it.
    world.wait_for_sentinel()

    storage.reject(claim)

    nominated = pod.wait_attempt_failed().nominated
    world.expect(
        not nominated, f"the failure of {pod} to clear its nomination", f"it still named {nominated}"
    )
