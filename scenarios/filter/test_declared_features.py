"""Features that a pod needs and that a node's kubelet has to declare."""

from typing import Any

from conformance import Ability, Node, World, container, prefers, scenario, sidecar

GATE = "kube-scheduler:NodeDeclaredFeatures"
FEATURE = "RestartAllContainersOnContainerExits"
DEPENDENT_GATES = [
    FEATURE,
    "ExtendWebSocketsToKubelet",
    "InPlacePodLevelResourcesVerticalScaling",
    "InPlacePodVerticalScalingInitContainers",
]
RESTARTS_ALL = {
    "restartPolicy": "Always",
    "restartPolicyRules": [
        {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [1]}}
    ],
}
NEEDY: dict[str, dict[str, Any]] = {
    "container": {"containers": [container() | RESTARTS_ALL]},
    "sidecar": {"init": [sidecar() | RESTARTS_ALL]},
}


def declare(node: Node) -> None:
    node.patch({"status": {"declaredFeatures": [FEATURE]}})


@scenario("filter.declared-feature-is-required", since="1.36", vary={"gate": GATE}, needs=[Ability.SIZE_NODE])
def test_pod_avoids_an_older_kubelet(world: World, gate: bool) -> None:
    """With the gate on, a pod goes only to a node that declares what its containers and sidecars need."""
    first, second = world.nodes(2)
    older, newer = (first, second) if gate else (second, first)
    declare(newer)
    if not gate:
        world.scheduler.start(gates=dict.fromkeys(DEPENDENT_GATES, False))

    for name, needy in NEEDY.items():
        world.pod(name, rules=[prefers(older)], **needy).wait_accepted(newer if gate else older)
    world.pod("plain", rules=[prefers(older)]).wait_accepted(older)


@scenario("filter.declared-feature-wakes-pod", since="1.36", needs=[Ability.SIZE_NODE, Ability.DETECT_STALL])
def test_kubelet_is_upgraded(world: World) -> None:
    """A pod that needs a feature is woken when a node declares it."""
    (node,) = world.nodes(1)
    blocked = world.pod("blocked", **NEEDY["container"])
    blocked.wait_parked()

    declare(node)

    blocked.wait_woken(node)
