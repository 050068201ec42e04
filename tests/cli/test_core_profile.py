"""The real run: the core profile on the default release, from a wheel and an empty folder."""

import json
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.support import installs
from tests.support.runs import CONFORMANCE, ROOT, TESTED, conformance_run, execute, pytest_run

MAIN_AREAS = ["attachment", "binding", "nomination", "placement"]


def allure_results(folder):
    results = [json.loads(file.read_text()) for file in folder.glob("*-result.json")]
    return {result["name"]: result for result in results}


@pytest.mark.busy
@pytest.mark.parametrize(
    ("areas", "least_passed"),
    [
        pytest.param(MAIN_AREAS, 130, id="main-areas"),
        pytest.param([], 500, id="whole", marks=pytest.mark.long),
    ],
)
def test_core_profile_is_green(tmp_path, programs, areas, least_passed):
    selection = ["--profile=core", *(f"--only={area}.*" for area in areas)]
    for name in ("tmp", "home"):
        (tmp_path / name).mkdir()
    kubeconfig = tmp_path / "home/config"

    command = installs.installed(tmp_path / "my venv", installs.wheel(tmp_path / "dist"))
    (empty := tmp_path / "my work").mkdir()
    variables = {"TMPDIR": tmp_path / "tmp", "KUBECONFIG": kubeconfig, "HTTPS_PROXY": "http://127.0.0.1:9"}

    run = execute(
        [command, "run", "--out=out", f"--kube-version={TESTED}", "-n4", *selection], empty, **variables
    )

    assert run.status == 0, run.output
    listed = json.loads(execute([CONFORMANCE, "list", "--json", *selection], tmp_path).output)
    assert run.cases.keys() == {case["id"] for case in listed}
    assert all(f" {id} " in run.output for id in run.cases)
    assert not list((tmp_path / "tmp").iterdir())
    assert not kubeconfig.exists()

    outcomes = Counter(run.outcomes.values())
    assert outcomes.keys() == {"passed", "known-defect", "skipped"}
    assert outcomes["passed"] >= least_passed
    defect = run.cases["placement.deleted-rule-owner-wakes-pod"]
    assert defect["outcome"] == "known-defect"
    assert defect["upstream"] == ["https://github.com/kubernetes/kubernetes/issues/134393"]
    assert (run.out / defect["bundle"] / "timeline.txt").exists()

    skipped = [case for case in run.cases.values() if case["outcome"] == "skipped"]
    assert all(TESTED in case["reason"] for case in skipped)
    assert (run.report["schema"], run.report["result"]) == (1, "partial")
    assert int(ElementTree.parse(run.out / "junit.xml").getroot().get("tests")) == len(listed)

    clusters = {cluster["id"]: cluster for cluster in run.report["clusters"]}
    for word, on in (("on", True), ("off", False)):
        cluster = clusters[run.cases[f"nomination.published-during-prebind[gate={word}]"]["cluster"]]
        scheduler = cluster["components"]["kube-scheduler"]
        assert (scheduler["version"], scheduler["gates"]["NominatedNodeNameForExpectation"]) == ("1.34.3", on)
        assert {"nodes", "provisioner"} <= set(cluster["simulated"])
    assert "attacher" in clusters[run.cases["attachment.limit-is-kept"]["cluster"]]["simulated"]

    allure = allure_results(run.out / "allure-results")
    assert allure.keys() == run.cases.keys()
    result = allure["nomination.published-during-prebind[gate=on]"]
    assert "release claim claim-1" in [step["name"] for step in result["steps"]]
    assert {"gate", "kube_version"} <= {each["name"] for each in result["parameters"]}
    assert [link["url"] for link in result["links"]] == run.cases[result["name"]]["upstream"]
    assert [each["name"] for each in result["attachments"]] == ["timeline"]


def test_plain_pytest_works_too(tmp_path, programs):
    options = ["-n2", "--kube-version=1.34.3", "--alluredir=d", "--only=binding.waits-for-volume"]

    run = pytest_run(tmp_path, ROOT / "scenarios", *options)

    assert run.status == 0, run.output
    assert "Conformance: success. 2 passed." in run.output
    assert allure_results(tmp_path / "d").keys() == run.cases.keys()


@pytest.mark.long
def test_skips(tmp_path, programs):
    skipped, passing = "--only=nomination.cleared-after-rejection", "--only=binding.claim-deleted[gate=off]"

    assert conformance_run(tmp_path, skipped).status == 2
    assert conformance_run(tmp_path, skipped, passing, "--strict", "-n1").status == 1
