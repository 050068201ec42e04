"""`qualify` with the versions that people have: a vendor's, a snapshot's, and several minors apart."""

import json
import shutil

import pytest

from conformance.workloads.header import SnapshotHeader
from tests.cli.test_qualify import OLDER, PLAIN, ids, qualify
from tests.support.runs import TESTED, without_earlier_results

QUICK = ("--step=scenarios", f"--only={PLAIN}", "-n1")
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}
POD = {**NODE, "kind": "Pod", "spec": {"containers": [{"name": "a"}]}}
OF_A_LATER_PATCH = f"""
schema: 1
defects:
  - id: of-a-later-patch
    scenario: {PLAIN}
    summary: It is dry
    effect: crash
    affected: {{from: 1.34.90, fixed: 1.34.95}}
    upstream: https://example.com/1
    fails: Expected rain
"""


def write_snapshot(folder, version):
    header = SnapshotHeader(context="a", time="", serverVersion=version, listed=(), forbidden=(), format=1)
    items = [NODE, POD, header.as_item()] if version else [NODE, POD]
    (folder / "snapshot.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return "--snapshot=snapshot.json"


@pytest.mark.parametrize(("version", "says"), [("", "does not record"), ("unknown", "cannot be read")])
def test_a_snapshot_without_a_version_needs_from(tmp_path, version, says):
    run, found = qualify(tmp_path, write_snapshot(tmp_path, version), f"--to={TESTED}")

    assert (run.status, found) == (2, None), run.output
    assert says in run.output and "--from" in run.output


@pytest.mark.long
def test_the_defects_are_those_of_the_vendors_patch_and_from_is_the_snapshots(tmp_path):
    (tmp_path / "defects.yaml").write_text(OF_A_LATER_PATCH)
    snapshot = write_snapshot(tmp_path, f"v{OLDER}+k3s1")

    run, found = qualify(
        tmp_path,
        snapshot,
        "--to=v1.34.92-eks-b3126f4",
        "--source=conda",
        "--known-defects=defects.yaml",
        *QUICK,
    )

    assert (run.status, ids(found, "blockers")) == (1, ["of-a-later-patch"]), run.output
    assert found["from"] == f"{OLDER}+k3s1 (run as {OLDER})"
    asked = [each["asked"] for each in found["warnings"] if each["id"] == "stand-in"]
    assert asked == [f"{OLDER}+k3s1", "1.34.92-eks-b3126f4"]


@pytest.mark.long
def test_a_downgrade_of_two_minors_runs_each_release_once_and_serves_as_a_baseline(tmp_path):
    def runs():
        logs = sorted((tmp_path / "out").glob("hop-*/*.log"))
        return [f"{log.parent.name}/{log.stem}" for log in logs if "--baseline" not in log.read_text()]

    listed = [*QUICK, "--only=capacity.opting-out-wakes-pod[driver=updated]"]
    run, found = qualify(
        tmp_path, f"--from={TESTED}", "--to=1.32.3", *listed, **without_earlier_results(tmp_path)
    )

    assert run.status == 0, run.output
    assert [each["id"] for each in found["hops"]] == ["1.34 to 1.33", "1.33 to 1.32"]
    assert runs() == ["hop-1/from", "hop-1/to", "hop-2/to"]

    shutil.rmtree(tmp_path / "cache/results")
    options = ["--from=1.32.3", f"--to={TESTED}", "--baseline=out", *listed]
    again, _ = qualify(tmp_path, *options, **without_earlier_results(tmp_path))

    assert (again.status, runs()) == (0, ["hop-1/to", "hop-2/to"]), again.output


@pytest.mark.long
def test_no_hop_starts_from_a_release_that_refuses_the_settings(tmp_path):
    gate = "--feature-gates=CSINodeExpandSecret=true"

    run, found = qualify(tmp_path, "--from=1.30.3", "--to=1.32.3", gate, *QUICK)

    assert (run.status, ids(found, "blockers"), len(found["hops"])) == (1, ["settings"], 1), run.output
    assert "later-hops" in ids(found, "not_checked")
