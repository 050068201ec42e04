"""What a scenario can read of a component: its metrics, its live heap and its profiles."""

import pytest

from conformance import SetupError


def test_each_component_has_metrics_a_heap_and_profiles(world):
    world.nodes(1)
    world.pod().wait_bound()

    for component in (world.api_server, world.controller_manager, world.scheduler):
        goroutines = component.profile("goroutines")
        assert sum(goroutines.stacks.values()) > 10 < component.count("go_goroutines")
        assert any(name.startswith("k8s.io/") for name in goroutines.by_function())
        assert 10**6 < component.live_heap() < component.count("go_memstats_alloc_bytes_total")
    with pytest.raises(SetupError, match="Name allocations, heap, goroutines"):
        world.scheduler.profile("cpu")


def test_profiles_show_what_the_api_server_does_meanwhile(world):
    before, sampled = world.api_server.profile("allocations"), world.api_server.cpu_profile(1)
    while not sampled.done():
        world.api_server.metrics()

    for profile in (sampled.result(), world.api_server.profile("allocations") - before):
        assert any("prometheus" in name for name in profile.by_function())
