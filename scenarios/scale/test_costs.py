"""What a feature costs, above all to pods that do not use it.

Latencies are the means of the scheduler's histograms. Throughput runs from a round's first binding to its
last.
"""

import pytest

from conformance import NOMINATE, Ability, Experiment, Row, World, compare_on_and_off, scenario

NEEDS = (*Experiment.NEEDS, Ability.RESTART_COMPONENT, Ability.CONFIGURE_SCHEDULER)
PAIRS = 6
EXTENSION_POINTS = "scheduler_framework_extension_point_duration_seconds"
ATTEMPTS = "scheduler_scheduling_attempt_duration_seconds"


@scenario(
    "scale.nomination-writes",
    profile="scale",
    since="1.34",
    gates={NOMINATE: True},
    rows=[Row(nodes=10, pods=200)],
    needs=NEEDS,
)
def test_only_pods_with_volumes_pay_for_a_nomination(world: World, row: Row) -> None:
    """The nomination gate costs a pod without volumes no API write at all."""
    run = Experiment(world, row)
    run.planned = 4 * row.pods

    for gate, word in ((True, "on"), (False, "off")):
        world.scheduler.restart(gates={NOMINATE: gate})
        for kind, size in (("no_volume", 0), ("volume", row.volume_bytes)):
            writes = run.meter.writes_per_pod([size] * row.pods)
            world.measure(f"api_writes_per_pod.{kind}.gate_{word}", writes)
            run.expect_placed()
            if not size:
                own = {name: count for name, count in writes.items() if name.startswith("pods")}
                expected = f"a pod without volumes to cost its creation and its binding, with the gate {word}"
                world.expect(own == {"pods": 1, "pods/binding": 1}, expected, f"it cost {own}")
            run.delete(run.bound)


@scenario(
    "scale.nomination-cost",
    profile="scale",
    since="1.34",
    gates={NOMINATE: True},
    rows=[Row(nodes=100, pods=500)],
    needs=NEEDS,
)
def test_throughput_with_the_nomination_gate(world: World, row: Row) -> None:
    """No pod without volumes is nominated; throughput is compared with the gate on and off."""
    if row.pods < 2:
        pytest.skip("A rate needs two pods or more.")
    run = Experiment(world, row, volumes=False)
    run.planned = 2 * PAIRS * row.pods

    def one_round(gate: bool) -> dict[str, float]:
        world.scheduler.stop()
        run.create([0] * row.pods, in_flight=2 * row.pods)
        world.scheduler.start(gates={NOMINATE: gate})
        run.settle()
        run.expect_placed()
        patches = run.meter.api_writes().total(resource="pods", subresource="status")
        world.expect(not patches, "no pod without volumes to be nominated", f"{patches:g} were patched")
        first, *_, last = run.tally.bound_at[-row.pods :]
        figures = {
            # A few bindings can reach the history within one of its milliseconds.
            "throughput_per_s": (row.pods - 1) / max(last - first, 0.001),
            "attempt_latency_ms": 1000 * run.meter.scheduler_mean_s(ATTEMPTS, result="scheduled"),
        }
        run.delete(run.bound)
        return figures

    compare_on_and_off(world, PAIRS, one_round)


@scenario("scale.volume-binding-cost", profile="scale", rows=[Row(nodes=100, pods=300)], needs=NEEDS)
def test_filter_latency_with_volume_binding(world: World, row: Row) -> None:
    """VolumeBinding filters no node for a pod without claims; latency is compared with it on and off."""
    run = Experiment(world, row, volumes=False)
    run.planned = 2 * PAIRS * row.pods

    def one_round(plugin: bool) -> dict[str, float]:
        disabled = [] if plugin else [{"name": "VolumeBinding"}]
        world.scheduler.configure({"profiles": [{"plugins": {"multiPoint": {"disabled": disabled}}}]})
        world.scheduler.restart()
        # One at a time, so that a filter does not wait for a core.
        run.add([0] * row.pods, in_flight=1)
        evaluations = run.meter.scheduler("scheduler_plugin_evaluation_total")
        filtered = evaluations.total(plugin="VolumeBinding", extension_point="Filter")
        world.expect(
            not filtered, "VolumeBinding to skip pods without claims", f"it ran on {filtered:g} nodes"
        )
        run.expect_placed()
        figures = {
            f"{point.lower()}_latency_us": 1e6
            * run.meter.scheduler_mean_s(EXTENSION_POINTS, extension_point=point)
            for point in ("Filter", "PreFilter")
        }
        run.delete(run.bound)
        return figures

    compare_on_and_off(world, PAIRS, one_round)
