"""Warnings about pods that could not share a volume if it were mounted with an SELinux label."""

from typing import Any

import pytest

from conformance import Ability, Claim, Pod, Storage, World, container, kinds, scenario

WARNING: dict[str, Any] = {
    "since": "1.33",
    "controllers": ["selinux-warning-controller"],
    "needs": [Ability.INSTALL_DRIVER, Ability.END_POD, Ability.SCRIPT_KUBELET],
}
LABELS, POLICIES = "SELinuxLabelConflict", "SELinuxChangePolicyConflict"
PULL = "https://github.com/kubernetes/kubernetes/pull"

RED = {"seLinuxOptions": {"type": "container_t", "level": "s0:c1,c2"}}
BLUE = {"seLinuxOptions": {"type": "container_t", "level": "s0:c3,c4"}}
RECURSIVE = {"seLinuxChangePolicy": "Recursive"}

# Each is at odds with RED.
RIVALS = {
    "other-level": BLUE,
    "other-type": {"seLinuxOptions": {"type": "spc_t", "level": "s0:c1,c2"}},
    "no-level": {"seLinuxOptions": {"type": "container_t"}},
}
# The security contexts of two pods, and what becomes of the first before the second is made.
PEACEFUL: dict[str, tuple[dict[str, Any], dict[str, Any], Any]] = {
    "default-type": (RED, {"seLinuxOptions": {"level": "s0:c1,c2"}}, Pod.wait_running),
    "both-recursive": (RED | RECURSIVE, BLUE | RECURSIVE, Pod.wait_running),
    "first-finished": (RED, BLUE, Pod.succeed),
    "first-deleted": (RED, BLUE, lambda pod: pod.delete(force=True)),
}


def opt_in(world: World, storage: Storage) -> None:
    with world.step("let the driver mount with SELinux labels"):
        world.client.patch(kinds.CSI_DRIVER, storage.driver, {"spec": {"seLinuxMount": True}})


def labelling_storage(world: World) -> Storage:
    world.nodes(1)
    storage = world.static_storage(immediate=True)
    opt_in(world, storage)
    return storage


def user_of(world: World, claim: Claim, context: dict[str, Any], name: str | None = None) -> Pod:
    return world.pod(name, claims=[claim], on="node-1", spec={"securityContext": context})


def wait_seen_by_warning_controller(world: World, storage: Storage) -> None:
    """It has one worker, and this warning shows that it knows the driver too."""
    claim = storage.bound_claim(name=world.name("sentinel-claim"))
    pods = [user_of(world, claim, each, world.name("sentinel")) for each in (RED, BLUE)]
    with world.given():
        for pod in pods:
            pod.wait_event(LABELS)


def expect_conflict(world: World, first: Pod, second: Pod) -> None:
    lines = world.controller_manager.metrics().splitlines()
    words = (
        "selinux_volume_conflict{",
        'property="SELinuxLabel"',
        world.namespace,
        f'"{first}"',
        f'"{second}"',
    )
    is_listed = any(all(word in line for word in words) for line in lines)
    world.expect(is_listed, f"the metrics to list the labels of {first} and {second}", "they did not")


@scenario("volumes.selinux-label-conflict-is-reported", **WARNING, upstream=[f"{PULL}/133425"])
@pytest.mark.parametrize("rival", RIVALS)
def test_both_pods_are_warned(world: World, rival: str) -> None:
    """Two pods that use one volume with different labels each get an event, and the metrics list the pair."""
    storage = labelling_storage(world)
    claim = storage.bound_claim()

    first, second = user_of(world, claim, RED), user_of(world, claim, RIVALS[rival])
    wait_seen_by_warning_controller(world, storage)

    expect_conflict(world, first, second)
    first.wait_event(LABELS)
    second.wait_event(LABELS)


@scenario("volumes.selinux-warns-of-nothing-else", **WARNING, upstream=[f"{PULL}/135629"])
@pytest.mark.parametrize("pods", PEACEFUL)
def test_pods_that_can_share_are_left_alone(world: World, pods: str) -> None:
    """Pods whose labels may be the same, that both relabel, or that do not run together get no warning."""
    of_first, of_second, meanwhile = PEACEFUL[pods]
    storage = labelling_storage(world)
    claim = storage.bound_claim()
    meanwhile(user_of(world, claim, of_first))
    wait_seen_by_warning_controller(world, storage)

    second = user_of(world, claim, of_second)
    wait_seen_by_warning_controller(world, storage)

    second.expect_no_event(LABELS)
    second.expect_no_event(POLICIES)


@scenario("volumes.selinux-conflict-can-arise-later", **WARNING)
@pytest.mark.parametrize("when", ["driver-opts-in", "claim-is-bound"])
def test_pods_are_judged_again(world: World, when: str) -> None:
    """Pods with different labels are warned only once their claim is bound and its driver has opted in."""
    known = labelling_storage(world)
    storage = known if when == "claim-is-bound" else world.static_storage(immediate=True)
    claim = storage.claim("2Gi") if when == "claim-is-bound" else storage.bound_claim()
    first, second = user_of(world, claim, RED), user_of(world, claim, BLUE)
    wait_seen_by_warning_controller(world, known)
    second.expect_no_event(LABELS)

    if when == "claim-is-bound":
        storage.volume("2Gi")
    else:
        opt_in(world, storage)

    first.wait_event(LABELS)
    second.wait_event(LABELS)


@scenario("volumes.selinux-policy-conflict-is-reported", **WARNING, vary={"gate": "SELinuxChangePolicy"})
def test_one_pod_relabels_and_one_does_not(world: World, gate: bool) -> None:
    """With the gate on, pods that differ in seLinuxChangePolicy are warned; off, the field is dropped."""
    claim = labelling_storage(world).bound_claim()

    pods = [user_of(world, claim, each) for each in (RED, RED | RECURSIVE)]

    if gate:
        for pod in pods:
            pod.wait_event(POLICIES)
    else:
        pods[1].expect_never("to have a policy", lambda each: each["spec"]["securityContext"] != RED)
        is_running = 'name="selinux_warning"' in world.controller_manager.metrics()
        world.expect(not is_running, "the warning controller not to run", "it had a queue")


@scenario(
    "volumes.selinux-conflict-within-pod-is-reported",
    since=WARNING["since"],
    controllers=WARNING["controllers"],
    needs=[*WARNING["needs"], Ability.DETECT_STALL],
    vary={"gate": "kube-controller-manager:SELinuxMountReadWriteOncePod"},
)
def test_two_containers_have_two_labels(world: World, gate: bool) -> None:
    """Only with the gate on is a pod warned if its containers mount one volume with different labels."""
    claim = labelling_storage(world).bound_claim(mode="ReadWriteOncePod")
    other = container() | {
        "securityContext": BLUE,
        "volumeMounts": [{"name": claim.name, "mountPath": "/data"}],
    }

    pod = world.pod(claims=[claim], on="node-1", containers=[other], spec={"securityContext": RED})

    if gate:
        pod.wait_event("MultipleSELinuxLabels")
    else:
        # The controller then says nothing about any pod, so no sentinel can show how far it has got.
        world.wait_at_rest()
        pod.expect_no_event("MultipleSELinuxLabels")
