"""Queueing hints spare a refused pod the changes that cannot help it."""

from typing import Any

from conformance import Ability, World, affinity, anti_affinity, scenario, spread

WEB, PORT = {"app": "web"}, 28080
TWO_ZONES = {"topologySpreadConstraints": [spread(WEB)["topologySpreadConstraints"][0] | {"minDomains": 2}]}
BLOCKED: dict[str, dict[str, Any]] = {
    "by-host-port": {"host_port": PORT},
    "by-node-selector": {"spec": {"nodeSelector": {"conformance.test/pool": "none"}}},
    "by-affinity": {"rules": [affinity({"app": "db"})]},
    "by-anti-affinity": {"rules": [anti_affinity(WEB)]},
    "by-spread": {"labels": WEB, "rules": [TWO_ZONES]},
}


@scenario(
    "filter.unrelated-change-wakes-nobody",
    since="1.34",
    needs=[Ability.CHANGE_NODE, Ability.DETECT_STALL, Ability.TRACE_SCHEDULER],
)
def test_refused_pods_are_left_alone(world: World) -> None:
    """Refused pods are not tried again for pods, ports and node labels that none of their rules is about."""
    (node,) = world.nodes(1)
    world.pod("resident", labels=WEB, host_port=PORT).wait_accepted(node)
    blocked = [world.pod(name, **shape) for name, shape in BLOCKED.items()]
    for pod in blocked:
        pod.wait_refused()
    blocked[-1].wait_parked()
    earlier = len(world.scheduler.attempted())

    for port in (None, PORT + 1):
        passer_by = world.pod(host_port=port)
        passer_by.wait_accepted(node)
        passer_by.patch({"metadata": {"labels": {"app": "cache"}}})
        passer_by.delete(force=True)
    node.patch({"metadata": {"labels": {"conformance.test/pool": "other"}}})

    blocked[-1].wait_parked()
    retried = sorted(BLOCKED.keys() & world.scheduler.attempted()[earlier:])
    world.expect(not retried, "no refused pod to be tried again", f"it tried {', '.join(retried)}")
