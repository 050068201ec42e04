"""A broken scheduler turns the run red, with evidence that explains it."""

import json
import re
import shlex
from xml.etree import ElementTree

from tests.support.runs import bin_dir, conformance_run, execute, with_fault, write_scenarios


def run_with(fault, case, folder, programs):
    programs_folder = bin_dir(folder, programs, kube_scheduler=with_fault(fault))
    return conformance_run(folder, "--bin-dir", programs_folder, "--only", case, "--timeout-scale=0.5", "-n1")


def test_scheduler_without_volume_binding(tmp_path, programs):
    case = "binding.waits-for-volume[gate=off]"

    run = run_with("Without VolumeBinding", case, tmp_path, programs)

    assert (run.status, run.report["result"]) == (1, "failure")
    assert "Expected claim claim-1 to have a node selected, but it was unbound, with no" in run.output
    assert "(invariant claims-bound-first)" in run.output
    again = execute(shlex.split(run.cases[case]["rerun"]), tmp_path)
    assert again.status == 1
    assert json.loads((tmp_path / "results/latest/report.json").read_text())["scenarios"][0]["id"] == case


def test_slow_scheduler_knows_a_pod_placed_by_hand_before_the_scenario_goes_on(tmp_path, programs):
    file = write_scenarios(
        tmp_path,
        """
        @scenario("mine.ballast")
        def test_ballast(world):
            "The scheduler knows the ballast."
            world.pod("ballast", on=world.nodes(1)[0])
            assert world._scope.cluster.inspect().scheduler_bound_pods("kube-scheduler") == ["ballast"]
        """,
    )
    slow = bin_dir(tmp_path, programs, kube_scheduler=with_fault("HearsLateOf ballast"))

    run = conformance_run(tmp_path, file, "--bin-dir", slow, "-n1")

    assert run.outcomes == {"mine.ballast": "passed"}, run.output


def test_scheduler_whose_nominations_never_arrive(tmp_path, programs):
    run = run_with("LosesNominations", "nomination.published-during-prebind", tmp_path, programs)

    assert run.status == 1
    assert run.outcomes == {
        "nomination.published-during-prebind[gate=on]": "failed",
        "nomination.published-during-prebind[gate=off]": "passed",
    }
    case = run.cases["nomination.published-during-prebind[gate=on]"]
    headline = case["reason"].splitlines()[0]
    assert re.fullmatch(
        r"Expected pod pod-1 to be nominated to node-\d while unbound, "
        r"but it was unbound, not nominated after [\d.]+ s\.",
        headline,
    )
    assert headline in run.output
    assert headline in (run.out / "report.html").read_text()
    assert ElementTree.parse(run.out / "junit.xml").find(".//failure").get("message") == headline

    (bundle,) = (each for each in run.out.iterdir() if each.is_dir() and each.name != "allure-results")
    assert bundle.name == case["bundle"]
    assert "claim claim-1: unbound, selected for node-" in (bundle / "timeline.txt").read_text()
    assert json.loads((bundle / "objects.json").read_text())["pods"][0]["metadata"]["name"] == "pod-1"
    assert (bundle / "history.jsonl").read_text().startswith('{"type":"header"')
    assert "Attempting to schedule pod" in (bundle / "logs/kube-scheduler.log").read_text()
    for file in filter(lambda each: each.is_file(), run.out.rglob("*")):
        assert not re.search(r"PRIVATE KEY|eyJ[\w-]+\.eyJ|Bearer \S", file.read_text()), file
