import shutil

import pytest

from tests.support.exports import exported, stock_cluster
from tests.support.runs import CONFORMANCE, NEWEST, ROOT, TESTED, conformance_run, execute

FIXED_LATER = "placement.deleted-rule-owner-wakes-pod"
RELAYED = "queue.refusal-outlasts-a-failed-write[status=429]"


@pytest.mark.long
def test_an_export_tells_an_affected_release_from_a_fixed_one(tmp_path, programs, newest_programs):
    run = conformance_run(tmp_path, f"--only={FIXED_LATER}", f"--only={RELAYED}", "--timeout-scale=0.5")
    bundle, relayed = (run.out / run.cases[each]["bundle"] for each in (FIXED_LATER, RELAYED))

    export = exported(bundle, tmp_path / "for upstream")

    assert "# Deleting the pod that owns" in (export / "issue.md").read_text()
    with stock_cluster(export, TESTED) as reproduce:
        assert reproduce(KUBECONFIG="").status == 2
        shown = reproduce(LASTING_S=5)
        assert (shown.status, "The bug shows" in shown.output) == (1, True), shown.output
        assert reproduce("kubectl", "get", "nodes,pods", "-A", "-oname").output == ""
    with stock_cluster(export, NEWEST) as reproduce:
        assert (fixed := reproduce()).status == 0, fixed.output
    for arguments, said in (
        ([bundle, "--out", export], "is not empty"),
        ([relayed, "--out=x"], "needs a fault"),
    ):
        refused = execute([CONFORMANCE, "export", *arguments], tmp_path)
        assert (refused.status, said in refused.output) == (2, True), refused.output
    if shutil.which("shellcheck"):
        assert execute(["shellcheck", "--severity=warning", export / "reproduce.sh"], tmp_path).output == ""


@pytest.mark.parametrize(
    ("marker", "said"), [(None, "neither failure.txt"), ("a.b: failed\n", "the suite's writes")]
)
def test_what_is_no_bundle_of_this_release_is_refused(tmp_path, marker, said):
    shutil.copy(ROOT / "tests/released/schema-1/history.jsonl", tmp_path)
    if marker:
        (tmp_path / "failure.txt").write_text(marker)

    run = execute([CONFORMANCE, "export", ".", "--out=x"], tmp_path)

    assert (run.status, said in run.output, (tmp_path / "x").exists()) == (2, True, False), run.output


@pytest.mark.long
def test_a_finding_of_explore_is_exported(tmp_path, programs):
    (replay,) = (ROOT / "tests/released/schema-1").glob("*/replay.json")
    execute([CONFORMANCE, "explore", f"--replay={replay}", f"--kube-version={TESTED}", "--out=out"], tmp_path)

    export = exported(tmp_path / "out" / replay.parent.name, tmp_path / "export")

    with stock_cluster(export, TESTED) as reproduce:
        assert (shown := reproduce()).status == 1, shown.output
