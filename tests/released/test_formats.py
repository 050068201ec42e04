"""Files that releases wrote, or took, open whole. Each folder beside this file holds one schema version."""

import json
import shutil
from pathlib import Path

import pytest

from conformance.base.versions import Version
from conformance.disturb.order import read_tried
from conformance.explore.findings import read_findings
from conformance.explore.replay_file import read_replay
from conformance.history.format import read_history
from conformance.history.stored import HistoryReader
from conformance.output.folder import SEARCH, check_folder
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.plugin.settings_file import with_settings
from conformance.qualify.accepted import read_accepted
from conformance.rehearse.folder import read_rehearsal, write_rehearsal
from conformance.relay.driver_file import read_driver
from conformance.results.defects_file import read_defects, read_with_the_suites
from conformance.results.reading import read_report
from conformance.workloads.documents import read_objects
from conformance.workloads.gaps import gaps_for_rehearsal
from conformance.workloads.reading import CONTROLLERS, cluster_name, read_snapshot, server_version
from tests.support.runs import CONFORMANCE, execute


@pytest.fixture(params=sorted(Path(__file__).parent.glob("schema-*")), ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def is_kept(stored, written):
    """Return whether `written` has all that `stored` has. A newer release may add keys."""
    if isinstance(stored, dict):
        return all(key in written and is_kept(each, written[key]) for key, each in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(written) and all(map(is_kept, stored, written))
    return stored == written


def test_report(stored, tmp_path):
    before = json.loads((stored / "report.json").read_text())
    for case in before["scenarios"]:
        if case["bundle"]:
            (stored / case["bundle"]).mkdir()
            (stored / case["bundle"] / "failure.txt").touch()

    assert execute([CONFORMANCE, "merge", stored, "--out=out"], tmp_path).status == 0

    # A merge adds the part's number to each cluster's id.
    merged = json.loads((tmp_path / "out/report.json").read_text().replace("-part-1", ""))
    assert is_kept(before | {"written": merged["written"]}, merged)
    assert execute([CONFORMANCE, "compare", stored, "out"], tmp_path).status == 0


def test_snapshot(stored):
    _, *items = read_objects(stored / "snapshot.json")

    snapshot = read_snapshot(stored / "snapshot.json")

    assert (cluster_name(snapshot), server_version(snapshot)) == ("local", "v1.34.3")
    assert gaps_for_rehearsal(snapshot) == []
    controllers = {(each["kind"], each["metadata"]["name"]): each for each in snapshot[CONTROLLERS]}
    for each in items:
        if controller := controllers.get((each["kind"], each["metadata"]["name"])):
            assert controller["templates"][0]["spec"]["containers"]
        else:
            typed = (
                {"apiVersion": each["apiVersion"], "kind": each["kind"], **e} for e in snapshot[each["kind"]]
            )
            assert any(is_kept(each, own) for own in typed), each


def test_history(stored):
    file = stored / "history.jsonl"

    assert list(read_history(file)) == list(map(json.loads, file.read_text().splitlines()))
    assert "invariants hold" in execute([CONFORMANCE, "check", file], stored).output


def test_findings_and_their_replays(stored):
    (folder,) = check_folder(stored, SEARCH)
    file = folder / "replay.json"

    assert read_replay(file).as_text() == file.read_text()


def test_findings_open_whole(stored):
    (finding,) = read_findings(stored).findings
    of_snapshot = stored / "snapshot"

    assert (finding.known_as, len(finding.steps)) == ("placement.deleted-rule-owner-wakes-pod", 4)
    assert read_findings(of_snapshot).as_json() == json.loads((of_snapshot / "findings.json").read_text())


def test_a_snapshots_findings_are_known_as_the_suites(stored):
    (change,) = read_findings(stored / "snapshot").workloads
    refused = execute([CONFORMANCE, "explore", "--seconds=0", "--out=snapshot"], stored)

    assert (change.name, change.before, change.after) == ("shop/CronJob/report", ["n1", "n2"], ["n2"])
    # The folder is checked before the options, so it was accepted.
    assert "--seconds 0 is not a time" in refused.output


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("known-defects.yaml", read_defects),
        ("accepted.yaml", lambda file: read_accepted(file, ())),
        ("csi-driver.yaml", read_driver),
        ("*/replay.json", read_replay),
        ("report.json", read_report),
        ("points.json", lambda file: read_tried(file.parent)),
        ("findings.json", lambda file: read_findings(file.parent)),
        ("history.jsonl", lambda file: list(HistoryReader(file))),
    ],
)
def test_a_file_that_powershell_has_saved_again(stored, pattern, read):
    (file,) = stored.glob(pattern)
    clean = read(file)

    file.write_text(file.read_text(), encoding="utf-16", newline="\r\n")

    assert read(file) == clean


def test_known_defects(stored):
    ours, of_autoscaler = read_defects(stored / "known-defects.yaml")

    affected = [each for each in ("1.33.2", "1.34.4", "1.34.5") if ours.affects(Version.parse(each))]
    assert affected == ["1.33.2", "1.34.4"]
    assert (ours.intermittent, ours.found_as) == (True, ("stranded.capacity.*",))
    assert of_autoscaler.of_autoscaler
    # The file quotes the message as its release worded it.
    assert ours.explains("Expected pod sentinel-1 to be bound, but after 12.0 s it was unbound.")


def test_a_qualification_is_known_as_the_suites(stored):
    before = (stored / "qualification.json").read_bytes()

    refused = execute([CONFORMANCE, "qualify", "--from=1.33", f"--out={stored}"], stored.parent)

    assert "qualification.json is from an earlier run" in refused.output
    assert (stored / "qualification.json").read_bytes() == before


def test_rehearsal(stored, tmp_path):
    before = json.loads((stored / "rehearsal.json").read_text())

    write_rehearsal(tmp_path, read_rehearsal(stored))

    after = json.loads((tmp_path / "rehearsal.json").read_text())
    for finding in before["findings"]:
        del finding["summary"], finding["advice"]
    assert is_kept(before, after | {"written": before["written"]})


def test_points(stored):
    assert read_tried(stored) == json.loads((stored / "points.json").read_text())["tried"] != {}


def test_accepted_blockers(stored):
    reasons = read_accepted(stored / "accepted.yaml", [each.scenario for each in read_with_the_suites(())])

    assert list(reasons) == ["score.pod-level-requests-of-pod", "devices.*"]


def test_settings(stored):
    given = dict.fromkeys(each.key for each in OPTIONS) | {
        "settings": str(stored / "settings.toml"),
        "workers": None,
    }

    with with_settings(given) as (values, _):
        config = RunConfig.from_options(values)

    assert (list(map(str, config.cluster.versions)), values["workers"]) == (["1.33", "1.34"], 4)
    assert (config.cluster.gates, config.fail_on) == ({"SchedulerAsyncPreemption": True}, ("known-defect",))
    assert config.defects_files == (stored / "known-defects.yaml",)
    assert config.cluster.configuration.taken == ["kube-controller-manager --pvclaimbinder-sync-period=5s"]


def test_csi_driver(stored):
    driver = read_driver(stored / "csi-driver.yaml")

    assert (driver.name, driver.topology_key) == ("local.csi.example.com", "csi.example.com/node")
    assert (driver.parameters, set(driver.abilities)) == ({"thin": "true"}, {"capacity", "ReadWriteOncePod"})
