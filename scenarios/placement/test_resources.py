"""What a terminating pod goes on holding, and whether a sidecar is counted at all."""

import pytest

from conformance import Ability, Pod, World, prefers, scenario, sidecar


@scenario("placement.terminating-pod-holds-resource", needs=[Ability.HOLD_TERMINATION, Ability.DETECT_STALL])
@pytest.mark.parametrize("resource", ["cpu", "host-port", "single-pod-claim"])
def test_resource_is_free_only_when_the_pod_is_gone(world: World, resource: str) -> None:
    """A terminating pod keeps its CPU, host port and ReadWriteOncePod claim, and its end wakes the next."""
    (node,) = world.nodes(1)
    claims = []
    if resource == "single-pod-claim":
        claims = [world.static_storage(immediate=True).bound_claim(mode="ReadWriteOncePod")]

    def user(name: str) -> Pod:
        port = 8080 if resource == "host-port" else None
        return world.pod(name, claims=claims, host_port=port, share=0.6 if resource == "cpu" else 0)

    old = user("old")
    old.hold_termination()
    with world.given():
        old.wait_running()

    old.delete()
    world.wait_for_sentinel()
    blocked = user("blocked")
    blocked.wait_parked()

    old.finish_termination()
    blocked.wait_woken(node)


@scenario("placement.sidecar-needs-its-gate", vary={"gate": "kube-scheduler:SidecarContainers"})
def test_scheduler_that_cannot_count_sidecars_refuses_them(world: World, gate: bool) -> None:
    """With its gate off, a scheduler refuses a pod with a sidecar, which it would otherwise count wrongly."""
    _, second = world.nodes(2)
    pod = world.pod(init=[sidecar()], rules=[prefers(second)])
    if gate:
        pod.wait_accepted(second)
    else:
        pod.wait_refused()
        world.pod("plain", rules=[prefers(second)]).wait_accepted(second)
