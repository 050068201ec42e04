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


def expect_placements(world: World, *, filtered: bool) -> None:
    first, second = world.nodes(2)
    older, newer = (first, second) if filtered else (second, first)
    declare(newer)

    for name, needy in NEEDY.items():
        world.pod(name, rules=[prefers(older)], **needy).wait_accepted(newer if filtered else older)
    world.pod("plain", rules=[prefers(older)]).wait_accepted(older)


@scenario(
    "filter.declared-feature-is-required",
    since="1.36",
    gates={GATE: True},
    needs=[Ability.SIZE_NODE, Ability.SCRIPT_KUBELET],
)
def test_pod_avoids_an_older_kubelet(world: World) -> None:
    """A pod goes only to a node that declares the features that its containers and sidecars need."""
    expect_placements(world, filtered=True)


@scenario(
    "filter.declared-features-follow-gate",
    since="1.36",
    until="1.36",
    vary={"gate": GATE},
    gates={f"kube-scheduler:{name}": False for name in DEPENDENT_GATES},
    needs=[Ability.SIZE_NODE, Ability.SCRIPT_KUBELET],
)
def test_gate_decides(world: World, gate: bool) -> None:
    """Until the gate is locked, turning it off lets a pod go to a node that lacks a feature it needs."""
    expect_placements(world, filtered=gate)


@scenario(
    "filter.declared-feature-wakes-pod",
    since="1.36",
    needs=[Ability.SIZE_NODE, Ability.DETECT_STALL, Ability.SCRIPT_KUBELET],
)
def test_kubelet_is_upgraded(world: World) -> None:
    """A pod that needs a feature is woken when a node declares it."""
    (node,) = world.nodes(1)
    blocked = world.pod("blocked", **NEEDY["container"])
    blocked.wait_parked()

    declare(node)

    blocked.wait_woken(node)
