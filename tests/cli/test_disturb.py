"""`run --disturb`, and faults in a scenario."""

import json

import pytest

from tests.support.runs import (
    CONFORMANCE,
    ROOT,
    assert_no_leftover,
    bin_dir,
    conformance_run,
    execute,
    private_tmp,
    with_fault,
    write_scenarios,
)

PLAIN = """
    @scenario("mine.plain")
    def test_plain(world):
        world.nodes(1)
        pod = world.pod()
        pod.wait_bound()
        pod.expect_no_failed_attempt()
"""
BINDING = "kube-scheduler:create:pods/binding:pod-1:1"
BRISK = "--timeout-scale=0.3"


def test_each_write_gets_each_fault_and_the_next_run_goes_on(tmp_path):
    file = write_scenarios(tmp_path, PLAIN)
    run = conformance_run(tmp_path, file, "--disturb", "--only=*@*:create:*", "-n2", **private_tmp(tmp_path))

    faults = ("refused-500", "refused-429", "answer-lost", "delayed", "killed")
    assert run.outcomes == dict.fromkeys(
        ["mine.plain", *(f"mine.plain@{fault}:{BINDING}" for fault in faults)], "passed"
    ), run.output
    assert (run.status, run.report["result"]) == (0, "success")
    assert run.report["disturbance"] == {"points": 5, "tried": 5, "fired": 5}
    refused = run.cases[f"mine.plain@refused-500:{BINDING}"]
    assert refused["fault"] == "kube-scheduler's request to create pods/binding pod-1 was refused with 500."
    assert "Not counted after it: Expected pod pod-1 never to have an attempt fail" in refused["reason"]
    assert f"--only mine.plain@refused-500:{BINDING}" in refused["rerun"]
    assert_no_leftover(tmp_path)

    earlier = set(run.cases)
    later = conformance_run(tmp_path, file, "--disturb-seconds=29", "--only=*@*:kube-scheduler:*", "-n1")

    assert set(later.cases) & earlier == {"mine.plain"} < set(later.cases)
    (tried,) = json.loads((run.out / "points.json").read_text())["tried"].values()
    assert {*earlier, *later.cases} - {"mine.plain"} <= tried.keys()
    # A point whose fault never fired was tried too, although it is no case in the report.
    assert list(tried.values()) == [1] * (5 + later.report["disturbance"]["tried"])


def test_a_fault_that_never_fires_is_no_pass(tmp_path):
    point = "mine.plain@killed:kube-scheduler:create:pods/binding:pod-2:1"
    run = conformance_run(tmp_path, write_scenarios(tmp_path, PLAIN), f"--only={point}")

    assert (run.status, run.outcomes) == (2, {point: "skipped"})
    assert "never fired" in run.cases[point]["reason"]


@pytest.mark.long
def test_a_scheduler_that_never_retries_is_found_and_can_be_listed(tmp_path, programs):
    # It passes every case in which no attempt fails.
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault("BacksOffFor 3600"))
    file, point = write_scenarios(tmp_path, PLAIN), f"mine.plain@refused-500:{BINDING}"
    run = conformance_run(tmp_path, file, f"--bin-dir={faulty}", "--disturb", f"--only={point}", BRISK)

    assert (run.status, run.outcomes) == (1, {"mine.plain": "passed", point: "failed"}), run.output
    assert "only a restart changed that" in run.cases[point]["reason"]
    assert "was refused with 500" in (run.out / run.cases[point]["bundle"] / "timeline.txt").read_text()

    defect = {
        "scenario": "*@refused-*:kube-scheduler:create:pods/binding:*",
        "affected": "all",
        "upstream": "unreported",
        "fails": "Expected pod * to be bound, but * and only a restart changed that",
    }
    (tmp_path / "mine.yaml").write_text(json.dumps({"schema": 1, "defects": [defect]}))
    listed = conformance_run(
        tmp_path, file, f"--bin-dir={faulty}", f"--only={point}", "--known-defects=mine.yaml", BRISK
    )

    assert (listed.status, listed.outcomes) == (0, {point: "known-defect"})


@pytest.mark.long
def test_shards_divide_the_points(tmp_path):
    file = write_scenarios(tmp_path, PLAIN + PLAIN.replace("plain", "other"))
    for shard in "12":
        (tmp_path / shard).mkdir()
        conformance_run(tmp_path / shard, file, "--disturb", "--only=*@killed:*", f"--shard={shard}/2")
    merged = execute([CONFORMANCE, "merge", "1/out", "2/out", "--out=out"], tmp_path)

    assert (merged.status, len(merged.cases)) == (0, 4), merged.output
    assert merged.report["disturbance"] == {"points": 2, "tried": 2, "fired": 2}


@pytest.mark.long
def test_faults_in_a_scenario(tmp_path):
    example = (ROOT / "docs/writing-scenarios.md").read_text().partition("## Inject a fault")[2]
    example = example.partition("```python\n")[2].partition("```")[0]
    file = write_scenarios(
        tmp_path,
        """
        @scenario("mine.holds", needs=[Ability.INJECT_FAULT])
        def test_holds(world):
            (node,) = world.nodes(1)
            with world.scheduler.writing_late("pods/binding") as fault:
                late = world.pod()
                fault.wait_fired()
                world.wait_for_sentinel()
                late.expect_never_bound()
            late.wait_bound()

            with world.scheduler.hearing_late(kinds.NODE) as fault:
                node.cordon()
                fault.wait_fired()
                world.pod().wait_bound()
            with world.scheduler.missing_changes(kinds.NODE, node) as fault:
                node.uncordon()
                fault.wait_fired()
                (waiting := world.pod()).wait_attempted()
            waiting.wait_bound()

        @scenario("mine.controllers", needs=[Ability.INJECT_FAULT])
        def test_controllers(world):
            world.nodes(1)
            storage, manager = world.storage(), world.controller_manager
            with world.scheduler.being_refused("persistentvolumeclaims", status=409):
                pod = world.pod(claims=[storage.claim("1Gi")])
            pod.wait_bound()
            with manager.killed_after("persistentvolumes/status", verb="update"):
                other = world.pod(claims=[storage.claim("1Gi")])
            other.wait_bound()

        @scenario("mine.misses", needs=[Ability.INJECT_FAULT])
        def test_misses(world):
            with world.scheduler.losing_answer("pods/binding"):
                world.nodes(1)

        @scenario("mine.undeclared")
        def test_undeclared(world):
            with world.scheduler.losing_answer("pods/binding"):
                pass
        """,
    )
    file.write_text(file.read_text() + example)
    run = conformance_run(tmp_path, file, "-n1", "--timeout-scale=0.5")

    assert run.outcomes == {
        **dict.fromkeys(["acme.lost-answer-keeps-the-room", "mine.holds", "mine.controllers"], "passed"),
        **dict.fromkeys(["mine.misses", "mine.undeclared"], "error"),
    }, run.output
    assert "The fault never fired" in run.cases["mine.misses"]["reason"]
    assert "needs=[Ability.INJECT_FAULT]" in run.cases["mine.undeclared"]["reason"]
