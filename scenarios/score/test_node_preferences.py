"""Scoring nodes by their taints, labels and images."""

from typing import Any

import pytest

from conformance import Ability, Node, World, container, scenario, sidecar

UPSTREAM = "https://github.com/kubernetes/kubernetes/pull"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
RED, GREEN, BLUE = (f"conformance.test/{colour}" for colour in ("red", "green", "blue"))
# Only a fake node can claim to have an image.
WITH_IMAGES = [Ability.SIZE_NODE, Ability.EVEN_NODES]
IMAGE = "conformance.test/large"
IMAGES = [
    {"names": ["conformance.test/unused:latest"], "sizeBytes": 3000 * 2**20},
    {"names": [f"{IMAGE}:1", f"{IMAGE}:latest"], "sizeBytes": 2000 * 2**20},
]
IMAGE_VOLUME = {"volumes": [{"name": "data", "image": {"reference": IMAGE}}]}
Fields = dict[str, Any]


def liking(weights: dict[str, int]) -> Fields:
    terms = [
        {"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "Exists"}]}}
        for key, weight in weights.items()
    ]
    return {PREFERRED: terms}


@scenario("score.soft-taints-are-counted", needs=[Ability.CHANGE_NODE, Ability.EVEN_NODES])
def test_fewest_untolerated_taints(world: World) -> None:
    """A pod goes to the node with the fewest PreferNoSchedule taints that none of its tolerations match."""
    twice, once = world.nodes(2)
    for node, key in ((twice, RED), (twice, GREEN), (once, BLUE)):
        node.taint(key, "PreferNoSchedule")
    world.pod("ballast", share=0.1, on=once)
    listed = [{"key": key, "operator": "Exists"} for key in ("conformance.test/unrelated", RED, GREEN)]

    world.pod("intolerant").wait_accepted(once)
    other_effect = [each | {"effect": "NoSchedule"} for each in listed]
    world.pod("other-effect", spec={"tolerations": other_effect}).wait_accepted(once)
    world.pod("tolerant", spec={"tolerations": listed}).wait_accepted(twice)


@scenario("score.node-preferences-add-up", needs=[Ability.CHANGE_NODE, Ability.EVEN_NODES])
def test_heaviest_sum_wins(world: World) -> None:
    """A pod goes to the node whose matching preferences weigh most together."""
    (red,), (both,) = world.nodes(1, labels={RED: ""}), world.nodes(1, labels={GREEN: "", BLUE: ""})
    world.pod("ballast", share=0.1, on=both)

    for name, weight, right in (("by-sum", 40, both), ("by-weight", 80, red)):
        preferences = liking({RED: weight, GREEN: 30, BLUE: 30})
        world.pod(name, spec={"affinity": {"nodeAffinity": preferences}}).wait_accepted(right)


@scenario(
    "score.added-preference-steers-profile",
    needs=[Ability.CHANGE_NODE, Ability.EVEN_NODES, Ability.CONFIGURE_SCHEDULER],
)
def test_profile_has_a_preference(world: World) -> None:
    """A profile's addedAffinity steers the pods of that profile, and no others."""
    added = {"name": "NodeAffinity", "args": {"addedAffinity": liking({RED: 1})}}
    profiles = [{"schedulerName": "default-scheduler"}, {"schedulerName": "steered", "pluginConfig": [added]}]
    world.scheduler.configure({"profiles": profiles})
    (red,), (idle,) = world.nodes(1, labels={RED: ""}), world.nodes(1)
    world.pod("ballast", share=0.3, on=red)

    world.pod("steered", spec={"schedulerName": "steered"}).wait_accepted(red)
    world.pod("free").wait_accepted(idle)


def idle_and_stocked(world: World, load: int = 1) -> tuple[Node, Node]:
    """One node has a large image, and so many tenths of it are taken. The better one is node-2."""
    first, second = world.nodes(2, resources={"cpu": "10", "memory": "100Gi"})
    idle, stocked = (first, second) if load < 5 else (second, first)
    stocked.patch({"status": {"images": IMAGES}})
    world.pod("ballast", requests={"cpu": str(load), "memory": f"{10 * load}Gi"}, on=stocked)
    return idle, stocked


@scenario("score.image-draws-pod", needs=[*WITH_IMAGES, Ability.SCRIPT_KUBELET])
def test_node_has_the_image(world: World) -> None:
    """A pod goes to a node that lists its large image by any name, where no tag means `latest`."""
    idle, stocked = idle_and_stocked(world)

    for name, tag, right in (
        ("tagged", ":latest", stocked),
        ("untagged", "", stocked),
        ("other", ":2", idle),
    ):
        world.pod(name, containers=[{"image": IMAGE + tag}]).wait_accepted(right)


@scenario(
    "score.changed-node-is-scored-anew", needs=[*WITH_IMAGES, Ability.CHANGE_NODE, Ability.SCRIPT_KUBELET]
)
def test_image_moves_and_taint_appears(world: World) -> None:
    """A running scheduler scores a node by the images and the PreferNoSchedule taints that it has now."""
    idle, stocked = idle_and_stocked(world)
    large = [{"image": IMAGE}]
    world.pod("before", containers=large).wait_accepted(stocked)

    stocked.patch({"status": {"images": IMAGES[:1]}})
    world.wait_seen_by_scheduler(stocked)
    world.pod("image-removed", containers=large).wait_accepted(idle)

    stocked.patch({"status": {"images": IMAGES}})
    world.wait_seen_by_scheduler(stocked)
    world.pod("image-pulled", containers=large).wait_accepted(stocked)

    idle.taint(RED, "PreferNoSchedule")
    world.wait_seen_by_scheduler(idle)
    world.pod("taint-added").wait_accepted(stocked)


@scenario(
    "score.init-image-draws-pod",
    since="1.30",
    needs=[*WITH_IMAGES, Ability.SCRIPT_KUBELET],
    upstream=[f"{UPSTREAM}/123366"],
)
def test_node_has_the_image_of_an_init_container(world: World) -> None:
    """From 1.30 the images of init containers and sidecars draw a pod too."""
    _, stocked = idle_and_stocked(world)

    world.pod("init", init=[container() | {"image": IMAGE}]).wait_accepted(stocked)
    world.pod("sidecar", init=[sidecar() | {"image": IMAGE}]).wait_accepted(stocked)


@scenario(
    "score.image-volume-counts-like-container",
    since="1.36",
    needs=[*WITH_IMAGES, Ability.SCRIPT_KUBELET],
    upstream=[f"{UPSTREAM}/130231", f"{UPSTREAM}/138951"],
)
@pytest.mark.parametrize("node", ["nearly-empty", "nearly-full"])
def test_node_has_the_image_of_a_volume(world: World, node: str) -> None:
    """The image of a volume draws a pod as strongly as that of a container, and no more."""
    idle, stocked = idle_and_stocked(world, load=1 if node == "nearly-empty" else 8)
    right = stocked if node == "nearly-empty" else idle

    world.pod("container", containers=[{"image": IMAGE}]).wait_accepted(right)
    world.pod("volume", spec=IMAGE_VOLUME).wait_accepted(right)
