"""The whole core profile on the set-ups that people operate."""

from collections import Counter

import pytest

from conformance.base.versions import Version
from conformance.binaries.cache import NODE
from conformance.binaries.choosing import SOURCES
from tests.support.runs import NEWEST, ROOT, TESTED, conformance_run, execute, source_of


def assert_clean(run):
    counts = Counter(run.outcomes.values())
    assert (run.status, counts.keys()) == (0, {"passed", "known-defect", "skipped"}), run.output
    print(run.output[run.output.rindex("Verdict:") :])


def skipped_for_settings(run):
    return [
        id for id, case in run.cases.items() if case["outcome"] == "skipped" and " your " in case["reason"]
    ]


@pytest.mark.parametrize("release", [TESTED, NEWEST])
def test_stock(tmp_path, request, release):
    if source_of(release) == "go":
        request.getfixturevalue("go")

    run = conformance_run(tmp_path, "--stock", f"--source={source_of(release)}", f"--kube-version={release}")

    assert_clean(run)
    assert all(release in case["reason"] for case in run.cases.values() if case["outcome"] == "skipped")


def test_manifests_that_kubeadm_writes(tmp_path):
    kubeadm = SOURCES["conda"](print).fetch(Version.parse(TESTED), NODE)["kubeadm"]
    (manifests := tmp_path / "manifests").mkdir()
    phase = ["init", "phase", "control-plane", "all", "--dry-run", f"--kubernetes-version=v{TESTED}"]
    execute(
        [kubeadm, *phase, "--apiserver-advertise-address=192.0.2.10"],
        tmp_path,
        KUBEADM_INIT_DRYRUN_DIR=manifests,
    )

    run = conformance_run(tmp_path, f"--cluster-config={manifests}")

    assert_clean(run)
    assert not skipped_for_settings(run)
    assert "192.0.2.10" not in (run.out / "report.json").read_text()


def test_bin_packing(tmp_path):
    run = conformance_run(tmp_path, f"--scheduler-config={ROOT}/examples/bin-packing.yaml")

    assert_clean(run)
    assert 0 < len(skipped_for_settings(run)) < len(run.cases) / 5
