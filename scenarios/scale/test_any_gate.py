"""What any gate costs. `conformance qualify --gate` runs this."""

from conformance import NOMINATE, Ability, Experiment, Row, SetupError, World, compare_on_and_off, scenario

LEAST_PAIRS, MOST_PAIRS = 6, 40
COUNTED_PODS = 20
SLOWER = 1.2
ATTEMPTS = "scheduler_scheduling_attempt_duration_seconds"


@scenario(
    "scale.gate-cost",
    profile="scale",
    flips=NOMINATE,
    rows=[Row(nodes=20, pods=100)],
    needs=(*Experiment.NEEDS, Ability.RESTART_COMPONENT),
)
def test_latency_with_any_gate(world: World, row: Row, flipped: str) -> None:
    """A gate adds less than 20 % to the time that it takes to schedule a pod."""
    run = Experiment(world, row)
    run.planned = 2 * (MOST_PAIRS * row.pods + 2 * COUNTED_PODS)

    def turn(on: bool) -> None:
        # Whatever has lost its API server would back off, so that starts anew too.
        for each in world.control_plane:
            if each.takes(flipped) or world.api_server.takes(flipped) or each is world.scheduler:
                each.restart(gates={flipped: on} if each.takes(flipped) else None)

    def one_round(on: bool) -> dict[str, float]:
        turn(on)
        # One at a time, so that no attempt waits for a core.
        run.add([0] * row.pods, in_flight=1)
        run.expect_placed()
        latency_ms = 1000 * run.meter.scheduler_mean_s(ATTEMPTS, result="scheduled")
        run.delete(run.bound)
        return {"attempt_latency_ms": latency_ms}

    for on, word in ((True, "on"), (False, "off")):
        turn(on)
        for kind, size in (("no_volume", 0), ("volume", row.volume_bytes)):
            calls = run.meter.calls_per_pod([size] * min(COUNTED_PODS, row.pods))
            world.measure(f"api_calls_per_pod.{kind}.gate_{word}", calls)
            run.expect_placed()
        run.delete(run.bound)
    (interval,) = compare_on_and_off(world, LEAST_PAIRS, one_round, most_pairs=MOST_PAIRS).values()

    assert interval
    seen = f"an attempt took {interval.low:.2f} to {interval.high:.2f} times as long"
    if not interval.is_clear:
        raise SetupError(f"After {MOST_PAIRS} pairs of rounds {seen}, which tells nothing. Use idle cores.")
    world.expect(interval.high < SLOWER, "the gate to slow scheduling by less than 20 %", seen)
