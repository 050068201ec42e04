"""Files that releases wrote, or took, open whole. Each folder beside this file holds one schema version."""

import json
import shutil
from pathlib import Path

import pytest

from conformance.base.versions import Version
from conformance.explore.folder import earlier_findings
from conformance.explore.replay_file import read_replay
from conformance.history.format import read_history
from conformance.report.defects_file import read_defects
from tests.support.runs import CONFORMANCE, execute


@pytest.fixture(params=sorted(Path(__file__).parent.glob("schema-*")), ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_report(stored, tmp_path):
    before = json.loads((stored / "report.json").read_text())
    for case in before["scenarios"]:
        if case["bundle"]:
            (stored / case["bundle"]).mkdir()
            (stored / case["bundle"] / "failure.txt").touch()

    assert execute([CONFORMANCE, "merge", stored, "--out=out"], tmp_path).status == 0

    # A merge adds the part's number to each cluster's id.
    merged = json.loads((tmp_path / "out/report.json").read_text().replace("-part-1", ""))
    assert merged == before | {"written": merged["written"]}
    assert execute([CONFORMANCE, "compare", stored, "out"], tmp_path).status == 0


def test_history(stored):
    file = stored / "history.jsonl"

    assert list(read_history(file)) == list(map(json.loads, file.read_text().splitlines()))
    assert "invariants hold" in execute([CONFORMANCE, "check", file], stored).output


def test_findings_and_their_replays(stored):
    (folder,) = earlier_findings(stored)
    file = folder / "replay.json"

    assert read_replay(file).as_text() == file.read_text()


def test_known_defects(stored):
    ours, of_autoscaler = read_defects(stored / "known-defects.yaml")

    affected = [each for each in ("1.33.2", "1.34.4", "1.34.5") if ours.affects(Version.parse(each))]
    assert affected == ["1.33.2", "1.34.4"]
    assert (ours.intermittent, ours.found_as) == (True, ("stranded.capacity.*",))
    assert of_autoscaler.of_autoscaler
    # The file quotes the message as its release worded it.
    assert ours.explains("Expected pod sentinel-1 to be bound, but after 12.0 s it was unbound.")
