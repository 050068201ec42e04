"""The loop of somebody who changes the scheduler: build it alone, and run the cases of one plugin."""

import shlex

from tests.support.runs import TESTED, bin_dir, conformance_run, with_fault, wrapper

SCHEDULER, CASE = "kube-scheduler", "filter.spread-allows-max-skew"
SELECTION = ("--plugin=PodTopologySpread", "--only=filter.*-max-skew", "--only=filter.overhead-*")


def test_a_changed_scheduler_changes_the_verdict(tmp_path, programs):
    folder = bin_dir(tmp_path, {SCHEDULER: programs[SCHEDULER]})

    good = conformance_run(tmp_path, f"--bin-dir={folder}", *SELECTION)

    assert (good.status, good.outcomes) == (0, {CASE: "passed"}), good.output
    assert good.output.count(f"so Kubernetes {TESTED} from --source conda supplies") == 1
    assert f"{SCHEDULER} {TESTED} came from {folder}." in good.output
    assert "selected for PodTopologySpread" in (good.out / "summary.md").read_text()
    assert {each["name"]: each["source"] or each["folder"] for each in good.report["programs"]} == {
        "kube-apiserver": "conda",
        SCHEDULER: str(folder),
        "kube-controller-manager": "conda",
    }
    digest = good.report["options"]["--bin-dir"]

    (folder / SCHEDULER).unlink()
    wrapper(folder / SCHEDULER, programs[SCHEDULER].path, with_fault("Without PodTopologySpread"))
    bad = conformance_run(tmp_path, f"--bin-dir={folder}", *SELECTION)

    assert (bad.status, bad.outcomes) == (1, {CASE: "failed"}), bad.output
    assert bad.report["options"]["--bin-dir"] != digest
    assert TESTED in shlex.split(bad.cases[CASE]["rerun"])
