"""Each detector fails a case that would otherwise pass."""

import pytest

from tests.support.runs import bin_dir, conformance_run, when_serving, with_fault, write_scenarios

PLAIN = """
    @scenario("mine.plain")
    def test_plain(world):
        world.nodes(1)
        world.pod().wait_bound()
"""
REPORTS = """cat <<END
E0101 00:00:00.000000 1 panic.go:262] "Observed a panic" panic="mutations: $KUBE_CACHE_MUTATION_DETECTOR"
I0101 00:00:00.000000 1 other.go:1] "Next"
==================
WARNING: DATA RACE
Write at 0x00c000000001 by goroutine 7:
  k8s.io/kubernetes/pkg/scheduler.(*One).write()
      one.go:1 +0x1

Previous read at 0x00c000000001 by goroutine 8:
  runtime.mapaccess1()
      map.go:1 +0x1
  k8s.io/kubernetes/pkg/scheduler.other()
      other.go:2 +0x2

Goroutine 7 (running) created at:
==================
END
exec "$real" "$@"
"""


@pytest.mark.parametrize(
    ("script", "says"),
    [
        (
            when_serving(REPORTS),
            [
                "Expected kube-scheduler not to panic",
                "mutations: true",
                "it had one in scheduler.(*One).write and scheduler.other. (invariant no-data-race)",
                "one.go:1",
                "other.go:2",
            ],
        ),
        (
            with_fault("BlindToDeletionOf Pod"),
            ["to forget every deleted pod, but it still had pod pod-1 in its cache"],
        ),
    ],
    ids=["logs", "left-over"],
)
@pytest.mark.long
def test_a_detector_speaks(tmp_path, programs, script, says):
    faulty = bin_dir(tmp_path, programs, kube_scheduler=script)
    run = conformance_run(
        tmp_path, write_scenarios(tmp_path, PLAIN), f"--bin-dir={faulty}", "--timeout-scale=0.3"
    )

    assert (run.status, run.outcomes) == (1, {"mine.plain": "failed"}), run.output
    assert [each for each in says if each not in run.cases["mine.plain"]["reason"]] == []
