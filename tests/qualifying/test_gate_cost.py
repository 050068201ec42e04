"""The measurement of a gate's cost raises no false alarm, and misses no large cost. It needs idle cores."""

from tests.support.runs import bin_dir, conformance_run, with_fault

# The scheduler takes it, but only a kubelet reads it.
GATE = "MemoryQoS"
COST = ("--only=scale.gate-cost", f"--flip-gate=kube-scheduler:{GATE}")
CASE = f"scale.gate-cost[flipped=kube-scheduler:{GATE},pods=100]"
TRIAL_MS = 2


def test_an_unchanged_scheduler_passes_ten_times_of_ten(tmp_path, programs):
    run = conformance_run(tmp_path, *COST, "--repeat=10")

    case = run.cases[CASE]
    print(case["measurements"], case["duration_s"])
    assert case["runs"] == {"passed": 10}, run.output


def test_a_scheduler_that_is_half_as_slow_again_fails(tmp_path, programs):
    def measured(name, milliseconds):
        (folder := tmp_path / name).mkdir()
        slowed = bin_dir(
            folder, programs, kube_scheduler=with_fault(f"BindsSlowlyWith {GATE} {milliseconds}")
        )
        case = conformance_run(folder, *COST, f"--bin-dir={slowed}").cases[CASE]
        print(name, milliseconds, case["measurements"]["attempt_latency_ms_ratio"])
        return case, case["measurements"]["attempt_latency_ms_ratio"]["median"]

    # A delay costs more than its length, since the programs go idle.
    _, ratio = measured("trial", TRIAL_MS)
    slower, _ = measured("slower", TRIAL_MS * 0.5 / (ratio - 1))

    assert (slower["outcome"], "slow scheduling by less than 20 %" in slower["reason"]) == ("failed", True)
