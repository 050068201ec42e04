"""Which profile takes a pod, and how many nodes it looks at."""

from conformance import Ability, World, prefers, scenario

NEEDS = [Ability.CONFIGURE_SCHEDULER, Ability.EVEN_NODES]
DEFAULT = {"schedulerName": "default-scheduler"}


@scenario("queue.scheduler-name-picks-the-profile", needs=NEEDS)
def test_each_pod_gets_its_own_profile(world: World) -> None:
    """A pod is placed by the profile that it names, and left alone if the scheduler has none such."""
    busy, empty = world.nodes(2)
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    unbalanced = {"multiPoint": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}}
    packer = {"schedulerName": "packer", "pluginConfig": [packing], "plugins": unbalanced}
    world.scheduler.configure({"profiles": [DEFAULT, packer]})
    world.pod("ballast", share=0.6, on=busy)

    foreign = world.pod("foreign", spec={"schedulerName": "somebody-else"})
    world.pod("packed", share=0.1, spec={"schedulerName": "packer"}).wait_accepted(busy)
    world.pod("plain", share=0.1).wait_accepted(empty)

    foreign.expect_never_bound()
    foreign.expect_no_failed_attempt()


@scenario("queue.search-stops-at-its-percentage", needs=[*NEEDS, Ability.SIZE_NODE, Ability.SCRIPT_KUBELET])
def test_low_percentage_misses_the_best_node_in_its_turn(world: World) -> None:
    """Scoring 100 of 110 nodes misses the best node once in 11 attempts; scoring all of them never does."""
    best = world.nodes(110)[-1]
    thorough = {"schedulerName": "thorough", "percentageOfNodesToScore": 100}
    inheriting = {**DEFAULT, "percentageOfNodesToScore": None}
    # With one worker, each search goes on exactly where the last has stopped.
    fields = {"parallelism": 1, "percentageOfNodesToScore": 10, "profiles": [inheriting, thorough]}
    world.scheduler.configure(fields)

    for profile, misses in (("default-scheduler", 1), ("thorough", 0)):
        pods = [world.pod(rules=[prefers(best)], spec={"schedulerName": profile}) for _ in range(11)]
        missed = sum(pod.wait_accepted() != best for pod in pods)
        world.expect(missed == misses, f"{profile} to miss {best} {misses} in 11 times", f"it did {missed}")
