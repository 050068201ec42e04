"""The measurement of a gate's cost raises no false alarm, and misses no large cost. It needs idle cores."""

from tests.support.runs import bin_dir, conformance_run, with_fault

GATE = "NominatedNodeNameForExpectation"


def test_an_unchanged_scheduler_passes_ten_times_of_ten(tmp_path, programs):
    run = conformance_run(tmp_path, "--only=scale.gate-cost", "--repeat=10")

    (case,) = run.cases.values()
    print(case["measurements"], case["duration_s"])
    assert case["runs"] == {"passed": 10}, run.output


def test_a_scheduler_that_is_half_as_slow_again_fails(tmp_path, programs):
    def measured(name, milliseconds):
        (folder := tmp_path / name).mkdir()
        slowed = bin_dir(
            folder, programs, kube_scheduler=with_fault(f"BindsSlowlyWith {GATE} {milliseconds}")
        )
        (case,) = conformance_run(folder, "--only=scale.gate-cost", f"--bin-dir={slowed}").cases.values()
        print(name, case["measurements"])
        return case

    # The relay takes time too.
    usual_ms = measured("usual", 0)["measurements"]["attempt_latency_ms"]["off"]
    slower = measured("slower", usual_ms / 2)

    assert (slower["outcome"], "slow scheduling by less than 20 %" in slower["reason"]) == ("failed", True)
