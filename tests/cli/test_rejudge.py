"""`qualify --rejudge`, which needs no cluster."""

import json
import shutil

import pytest

from conformance.qualify.folder import Stored, write_qualification
from conformance.results.model import CaseResult, DefectNote, Report
from conformance.verdict.evidence import Evidence, ListedDefect, Listing, SearchResult
from conformance.workloads.matching import Workloads
from tests.support.runs import CONFORMANCE, ROOT, execute

RELEASED = ROOT / "tests/released/schema-1/qualification.json"
WEB = """{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {
  containers: [{name: c}], topologySpreadConstraints: [{topologyKey: zone}]}}}}"""


@pytest.fixture
def stored(tmp_path):
    """A qualification in tmp_path/stored that one new defect blocks."""
    run = Report(scenarios=[CaseResult("a.b", outcome="passed")])
    race = Listing(DefectNote("a.dry", "It is dry"), "a.dry", ("spread",), is_race=True, can_be_met=True)
    evidence = Evidence(
        "1.33.4",
        "1.34.3",
        before=run,
        after=run,
        defects=[ListedDefect("a.dry", ["a.b"], None, race)],
        lifecycle=run,
        search=SearchResult(300, [], [], True),
        early_end=None,
    )
    write_qualification(tmp_path / "stored", Stored(evidence, Workloads(), {}))
    return tmp_path / "stored"


def rejudge(folder, *arguments, accepting=None, out="out"):
    if accepting:
        (folder.parent / "ok.yaml").write_text(
            f"{{schema: 1, accepted: [{{id: {accepting}, reason: Known}}]}}"
        )
        arguments = (*arguments, "--accepted=ok.yaml")
    run = execute([CONFORMANCE, "qualify", f"--rejudge={folder}", f"--out={out}", *arguments], folder.parent)
    file = folder.parent / out / "qualification.json"
    return run, json.loads(file.read_text()) if file.exists() else None


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_accepting_changes_the_verdict_and_not_the_stored_one(stored):
    before = contents(stored)

    run, found = rejudge(stored, accepting="a.dry")

    assert (run.status, found["verdict"], found["accepted"][0]["reason"]) == (0, "go", "Known"), run.output
    assert contents(stored) == before


def test_without_out_the_result_is_linked_as_latest(stored):
    latest = stored.parent / "results/latest"

    for folder in (stored, latest):
        earlier = latest.resolve()
        run = execute([CONFORMANCE, "qualify", f"--rejudge={folder}"], stored.parent)

        assert (run.status, latest.resolve() != earlier) == (1, True), run.output
        assert f"are in {stored}." in (latest / "qualification.html").read_text()
    assert execute([CONFORMANCE, "qualify", "--from=1.33"], stored.parent).status == 2
    assert (latest / "qualification.json").exists()


def test_other_manifests_are_matched_in_place(stored):
    (stored.parent / "web.yaml").write_text(WEB)
    (stored / "to.log").write_text("The log of a run.")

    run, found = rejudge(stored, "--manifests=web.yaml", out="stored")

    assert (run.status, found["blockers"][0]["workloads"]) == (1, ["default/Deployment/web"]), run.output
    assert (stored / "to.log").exists()
    assert rejudge(stored)[1]["blockers"] == found["blockers"]
    assert rejudge(stored.parent / "out", out="stored")[0].status == 1
    assert (stored / "to.log").exists()


def test_fail_on_is_kept_until_it_is_given_again(stored):
    (stored.parent / "web.yaml").write_text(WEB.replace("topologySpreadConstraints", "tolerations"))

    steps = (["--manifests=web.yaml"], ["--fail-on=new-defect"], [], ["--fail-on=blocker"])
    results = [rejudge(stored, *arguments, out="stored") for arguments in steps]

    spared, blocking = (0, ["other-manifests", "a.dry"]), (1, ["other-manifests"])
    seen = [(run.status, [each["id"] for each in found["warnings"]]) for run, found in results]
    assert seen == [spared, blocking, blocking, spared]


@pytest.mark.parametrize(
    ("damage", "arguments", "said"),
    [
        ({}, ["--to=1.35"], "--to does not go with --rejudge"),
        ({}, ["--fail-on=known-defect"], "The choices are: blocker, new-defect"),
        ({}, ["--accepted=missing.yaml"], "cannot be read"),
        ({"qualification-evidence.json": '{"schema": 2}'}, [], "damaged, or from a later release"),
        ({"qualification-evidence.json": "{"}, [], "This is not JSON"),
    ],
)
def test_bad_input_changes_nothing(stored, damage, arguments, said):
    for name, text in damage.items():
        (stored / name).write_text(text)
    before = contents(stored)

    run, _ = rejudge(stored, *arguments, out="stored")

    assert (run.status, said in run.output, contents(stored)) == (2, True, before), run.output


def test_a_released_qualification_opens_whole_even_beside_older_evidence(stored):
    shutil.copy(RELEASED, stored)

    run, found = rejudge(stored)
    assert (run.status, found) == (
        1,
        found | json.loads(RELEASED.read_text()) | {"written": found["written"]},
    )

    run, found = rejudge(stored, accepting="settings")
    assert (run.status, found["blockers"], found["accepted"][0]["id"]) == (3, [], "settings")
