"""The limits of a whole pod, which have to cover what its devices add."""

from conformance import Ability, World, prefers, scenario, sidecar

GATE = "kube-scheduler:PodLevelResourcesFixInitContainerLimits"
RESOURCE_API = "resource.k8s.io/v1"


@scenario(
    "filter.pod-limit-covers-sidecar-and-device",
    since="1.38",
    vary={"gate": GATE},
    gates={
        f"{program}:DRANodeAllocatableResources": True for program in ("kube-apiserver", "kube-scheduler")
    },
    needs=[Ability.SIZE_NODE, Ability.SCRIPT_KUBELET],
)
def test_device_takes_a_sidecar_past_the_limit(world: World, gate: bool) -> None:
    """With the gate on, a pod avoids a device whose CPU takes its sidecar past the pod's limit."""
    name, driver = world.namespace, f"{world.namespace}.conformance.test"
    first, second = world.nodes(2)
    costly, cheap = (first, second) if gate else (second, first)
    selectors = [{"cel": {"expression": f'device.driver == "{driver}"'}}]
    owned = {"apiVersion": RESOURCE_API, "metadata": {"name": name}}
    world.create({**owned, "kind": "DeviceClass", "spec": {"selectors": selectors}})
    for node, cpu in ((costly, "1"), (cheap, "500m")):
        node.patch({"status": {"declaredFeatures": ["DRAExtraNodeAllocatableResources"]}})
        device = {"name": "device", "nodeAllocatableResources": {"cpu": {"overhead": {"perPod": cpu}}}}
        pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": node.name, "pool": pool, "devices": [device]}
        world.create({**owned, "kind": "ResourceSlice", "metadata": {"name": f"{name}-{node}"}, "spec": spec})
    request = {"name": "device", "exactly": {"deviceClassName": name}}
    world.create({**owned, "kind": "ResourceClaim", "spec": {"devices": {"requests": [request]}}})

    own = {"requests": {"cpu": "100m"}, "limits": {"cpu": "1500m"}, "claims": [{"name": "device"}]}
    whole = {
        "resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "2"}},
        "resourceClaims": [{"name": "device", "resourceClaimName": name}],
    }
    pod = world.pod(init=[sidecar() | {"resources": own}], rules=[whole, prefers(costly)])

    pod.wait_accepted(cheap if gate else costly)
