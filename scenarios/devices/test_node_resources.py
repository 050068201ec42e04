"""Devices and a node's own status: extended resources, CPU that a device takes, and declared features."""

from typing import Any

import pytest

from conformance import Ability, Devices, Node, World, container, prefers, scenario, sidecar

NEEDS = [Ability.INSTALL_DRIVER, Ability.SIZE_NODE]
PULL = "https://github.com/kubernetes/kubernetes/pull/"
NODE_ALLOCATABLE = "kube-scheduler:DRANodeAllocatableResources"
SERVED = {"kube-apiserver:DRANodeAllocatableResources": True}
# The second is its name in 1.37.
COUNTS_DEVICES = ["DRAExtraNodeAllocatableResources", "DRANodeAllocatableResources"]


def as_resource(devices: Devices) -> str:
    resource = f"{devices.driver}/gpu"
    devices.change_class({"extendedResourceName": resource})
    return resource


def declare(features: list[str], *nodes: Node) -> None:
    for node in nodes:
        node.patch({"status": {"declaredFeatures": features}})


def taking_cpu(**how: dict[str, str]) -> dict[str, Any]:
    return {"nodeAllocatableResources": {"cpu": how}}


@scenario(
    "devices.serve-an-extended-resource",
    since="1.36",
    vary={"gate": "kube-scheduler:DRAExtendedResource"},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
def test_extended_resource(world: World, gate: bool) -> None:
    """An extended resource comes from a node's plugin or, with the gate on, from a claim on devices."""
    with_plugin, with_device = world.nodes(2)
    devices = world.devices()
    devices.publish(with_device)
    request = {as_resource(devices): "1"}
    with_plugin.resize(request)
    world.pod("first", requests=request, rules=[prefers(with_plugin)]).wait_accepted(with_plugin)

    if gate:
        second = world.pod("second", requests=request)
        second.wait_accepted(with_device)
        devices.claim_of(second).wait_allocated("device-1")

    world.pod("surplus", requests=request).wait_refused()


@scenario("devices.init-containers-reuse-devices", since="1.36", needs=NEEDS, upstream=[f"{PULL}134882"])
def test_pod_takes_its_peak(world: World) -> None:
    """A pod gets as many devices as it needs at one time, counting sidecars and init containers."""
    short, node = world.nodes(2)
    devices = world.devices()
    devices.publish(short, {}, {})
    devices.publish(node, {}, {}, {})
    resource = as_resource(devices)
    init = [sidecar({resource: "1"}), container({resource: "2"})]

    pod = world.pod(requests={resource: "1"}, init=init, rules=[prefers(short)])

    pod.wait_accepted(node)
    devices.claim_of(pod).wait_allocated("device-1", "device-2", "device-3")


@scenario("devices.resource-outlives-its-other-class", since="1.36", needs=NEEDS, upstream=[f"{PULL}141110"])
def test_two_classes_of_one_resource(world: World) -> None:
    """When one of two classes with the same extended resource is deleted, the other serves it."""
    _, node = world.nodes(2)
    kept, deleted = world.devices(), world.devices()
    kept.publish(node)
    resource = as_resource(kept)
    deleted.change_class({"extendedResourceName": resource})
    world.scheduler.start()

    deleted.delete_class()
    # The scheduler hears of classes in order, and a restart would mend what it remembers.
    later = world.devices()
    later.publish(node)
    world.pod("sentinel", requests={f"deviceclass.resource.kubernetes.io/{later.name}": "1"}).wait_bound(node)

    world.pod(requests={resource: "1"}).wait_accepted(node)


@scenario("devices.failed-binding-frees-extended-resource", since="1.36", needs=NEEDS)
def test_claim_of_a_failed_attempt_is_deleted(world: World) -> None:
    """A pod whose binding fails gives back the only device of its extended resource, and gets it again."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node)
    request = {as_resource(devices): "1"}

    with world.denying("pods/binding", "denied"):
        pod = world.pod("denied", requests=request)
        pod.wait_attempt_failed()

    pod.wait_bound(node)


@scenario(
    "devices.device-takes-node-cpu",
    since="1.38",
    gates=SERVED,
    vary={"gate": NODE_ALLOCATABLE},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
def test_node_allocatable(world: World, gate: bool) -> None:
    """The CPUs that an allocated device represents are unavailable to other pods, unless the gate is off."""
    other, node = world.nodes(2, resources={"cpu": "4"})
    declare(COUNTS_DEVICES, node)
    devices = world.devices()
    devices.publish(node, taking_cpu(mapping={"deviceMultiplier": "3"}))
    world.pod("holder", device_claims=[devices.claim()]).wait_accepted(node)

    later = world.pod("later", requests={"cpu": "2"}, rules=[prefers(node)])

    later.wait_accepted(other if gate else node)


@scenario(
    "devices.extended-resource-takes-node-cpu",
    since="1.37",
    gates={**SERVED, NODE_ALLOCATABLE: True},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
    upstream=[f"{PULL}141556"],
)
def test_extended_resource_with_cpu(world: World) -> None:
    """A device that represents CPUs can be requested as an extended resource, where those CPUs are free."""
    (short,), (node,) = world.nodes(1, resources={"cpu": "2"}), world.nodes(1, resources={"cpu": "4"})
    declare(COUNTS_DEVICES, short, node)
    devices = world.devices()
    for each in (short, node):
        devices.publish(each, taking_cpu(mapping={"deviceMultiplier": "3"}))

    world.pod(requests={as_resource(devices): "1"}, rules=[prefers(short)]).wait_bound(node)


THREE_CPUS: dict[str, dict[str, Any]] = {
    "capacity": {
        "allowMultipleAllocations": True,
        "capacity": {"cores": {"value": "6"}},
        **taking_cpu(mapping={"capacityKey": "cores", "capacityMultiplier": "500m"}),
    },
    "overhead": taking_cpu(overhead={"perPod": "2", "perContainer": "1"}),
}


@scenario(
    "devices.device-cpu-must-fit",
    since="1.38",
    gates={**SERVED, NODE_ALLOCATABLE: True},
    needs=[*NEEDS, Ability.SCRIPT_KUBELET],
)
@pytest.mark.parametrize("as_its", THREE_CPUS)
def test_cpu_of_device_and_container_add_up(world: World, as_its: str) -> None:
    """A device's CPUs and its container's must fit on the node together, and within the pod's own request."""
    (short,), (node,) = world.nodes(1, resources={"cpu": "3900m"}), world.nodes(1, resources={"cpu": "4"})
    declare(COUNTS_DEVICES, short, node)
    devices = world.devices()
    for each in (short, node):
        devices.publish(each, THREE_CPUS[as_its])
    claim = devices.claim()
    user = container({"cpu": "1"})
    user["resources"]["claims"] = [{"name": claim.name}]

    capped = {"resources": {"requests": {"cpu": "3"}}}
    world.pod("capped", device_claims=[claim], containers=[user], spec=capped).wait_refused()

    world.pod(device_claims=[claim], containers=[user], rules=[prefers(short)]).wait_bound(node)


@scenario(
    "devices.node-must-know-to-skip-preparation",
    since="1.38",
    vary={"gate": "kube-scheduler:DRAOptionalNodeOperations"},
    needs=[*NEEDS, Ability.DETECT_STALL, Ability.SCRIPT_KUBELET],
)
def test_optional_node_operations(world: World, gate: bool) -> None:
    """A device that skips the kubelet's preparation needs the gate, and a node that declares the feature."""
    other, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node, spec={"skipNodeOperations": ["*"]})
    if not gate:
        declare(["DRAOptionalNodeOperations"], node)
    pod = world.pod("blocked", device_claims=[devices.claim()])
    pod.wait_refused()

    if gate:
        declare(["DRAOptionalNodeOperations"], node)
    else:
        devices.publish(other)

    pod.wait_woken(node if gate else other)


@scenario(
    "devices.failed-claim-creation-is-retried",
    since="1.36",
    needs=[*NEEDS, Ability.INJECT_FAULT, Ability.DETECT_STALL],
)
@pytest.mark.parametrize("creation", ["refused", "unanswered"])
def test_leftover_claim_strands_no_pod(world: World, creation: str) -> None:
    """A pod gets its extended resource although creating its claim has failed, or its answer was lost."""
    _, node = world.nodes(2)
    devices = world.devices()
    devices.publish(node)
    resource = as_resource(devices)
    fault = world.scheduler.being_refused if creation == "refused" else world.scheduler.losing_answer

    with fault("resourceclaims", verb="create"):
        pod = world.pod(requests={resource: "1"})

    pod.wait_woken(node)
