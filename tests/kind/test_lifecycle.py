"""Programs and kubelets are replaced under work in flight, and a cluster goes however its run ends."""

import signal

import pytest

from conformance.base.polling import poll
from conformance.binaries.images.docker import docker
from tests.controls.table import ON_KIND
from tests.support import neighbours
from tests.support.runs import TESTED, conformance_run

BUILT = ["--provider=kind", "--node-image=build"]
KUBEADM_UPGRADE = ["--storage=scripted", "--upgrade-from=1.33.4", "--only=lifecycle.kubeadm-upgrade"]


def test_gate_flip_and_upgrade_with_the_real_driver(tmp_path, csi_bin_dir):
    only = [
        "--only=lifecycle.nomination-gate-flip[clearing=off]",
        "--only=lifecycle.clearing-gate-flip[gate=on]",
        "--only=lifecycle.upgrade-downgrade-upgrade",
    ]

    run = conformance_run(
        tmp_path, *BUILT, f"--csi-bin-dir={csi_bin_dir}", "--upgrade-from=1.33.4", "-n1", *only
    )

    assert run.report["result"] == "success", run.output
    upgrade = run.cases["lifecycle.upgrade-downgrade-upgrade"]
    assert [each["version"] for each in upgrade["restarts"]] == [TESTED] * 3 + ["1.33.4"] * 3 + [TESTED] * 3
    (cluster,) = (each for each in run.report["clusters"] if each["id"] == upgrade["cluster"])
    assert cluster["others"]["kubelet"] == "v1.33.4"


def test_a_flipped_gate_reaches_the_kubelets(tmp_path):
    gate = "InPlacePodVerticalScaling"

    run = conformance_run(
        tmp_path, *BUILT, "--storage=scripted", f"--flip-gate={gate}", "--only=lifecycle.gate-flip", "-n1"
    )

    (case,) = run.cases.values()
    assert case["outcome"] == "passed", run.output
    of_kubelets = [each["gates"] for each in case["restarts"] if each["component"] == "kubelet"]
    assert of_kubelets == [{gate: False}, {gate: True}]


def test_kubeadm_upgrades_etcd_and_the_kubelets(tmp_path):
    run = conformance_run(tmp_path, *BUILT, *KUBEADM_UPGRADE, f"--kube-version={TESTED}")

    (case,) = run.cases.values()
    assert case["outcome"] == "passed", run.output
    versions = [(each["component"], each["version"]) for each in case["restarts"]]
    assert [version for name, version in versions if name == "kubelet"] == [TESTED] * 3 + ["1.33.4"] * 3
    assert [version[:3] for name, version in versions if name == "etcd"] == ["3.6"]


def test_the_kubeadm_upgrade_fails_on_a_release_that_replaces_pods(tmp_path):
    ((id, control),) = ON_KIND.items()

    run = conformance_run(tmp_path, *BUILT, *KUBEADM_UPGRADE, f"--kube-version={control.release}")

    assert run.outcomes == {id: "failed"}, run.output
    assert control.says in run.cases[id]["reason"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ended_run_leaves_no_container(tmp_path, monkeypatch, leftovers, ending):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    neighbours.end_a_stuck_run(tmp_path, [*BUILT, f"--kube-version={TESTED}", "--storage=scripted"], ending)

    assert poll(lambda: not leftovers(), neighbours.PATIENCE_S, interval_s=1), leftovers()


def test_image_that_does_not_boot(tmp_path, build_image, leftovers):
    container = docker("create", build_image()).strip()
    broken = docker(
        "commit", '--change=ENTRYPOINT ["/bin/sh", "-c", "echo Error: no init"]', container
    ).strip()
    docker("rm", container)
    try:
        options = ["--provider=kind", f"--node-image={broken}", "--storage=scripted", "-n1"]
        run = conformance_run(tmp_path, *options, "--only=binding.claim-deleted", TMPDIR=tmp_path / "tmp")
    finally:
        docker("image", "rm", broken)

    assert run.status == 3
    assert "kind could not create a cluster" in run.output
    serial = (run.out / run.report["scenarios"][0]["bundle"]).glob("logs/*/serial.log")
    assert "Error: no init" in next(serial).read_text()
    assert not leftovers()


def test_registry_that_is_down(tmp_path):
    run = conformance_run(tmp_path, "--provider=kind", "--registry=127.0.0.1:9/mirror")

    assert run.status == 3
    assert "127.0.0.1:9/mirror/kindest/node:v1.34.3 could not be pulled" in run.output
