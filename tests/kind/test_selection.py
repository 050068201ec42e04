"""A short run on real kubelets."""

import pytest

from conformance.binaries.images.docker import docker
from tests.support.runs import ROOT, conformance_run, write_scenarios

CHOSEN = {
    "binding.waits-for-volume[gate=on]": "passed",
    "binding.moves-after-rejection[gate=on,node=out-of-capacity]": "passed",
    "placement.anti-affinity-counts-terminating-pod[rule_on=new]": "passed",
    "capacity.claims-of-one-pod-must-fit-together": "known-defect",
    "binding.node-deleted[gate=on]": "passed",
    "attachment.listed-only-once-attached": "passed",
    "filter.pod-size-adds-up[pod=sidecar]": "passed",
    "mine.without-the-plugin": "failed",
}
# The negative control: this scheduler does not wait for volumes.
WITHOUT_THE_PLUGIN = """
OFF = {"profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": "VolumeBinding"}]}}}]}

@scenario("mine.without-the-plugin", scheduler=OFF)
def test_pod_waits(world):
    world.nodes(1)
    world.pod(claims=[world.storage(hold=True).claim()]).wait_bound()
"""


@pytest.mark.parametrize("storage", ["scripted", "hostpath"])
def test_selection(tmp_path, request, build_image, leftovers, storage):
    # The image is then all that a run needs: the driver is in it, and the programs are read out of it.
    with_driver = [f"--csi-bin-dir={request.getfixturevalue('csi_bin_dir')}"] if storage == "hostpath" else []
    image = build_image(*with_driver)
    (tmp_path / "home").mkdir()

    run = conformance_run(
        tmp_path,
        ROOT / "scenarios",
        write_scenarios(tmp_path, WITHOUT_THE_PLUGIN),
        *("--provider=kind", f"--node-image={image}", f"--storage={storage}", "-n1"),
        *(f"--only={id}" for id in CHOSEN),
        TMPDIR=tmp_path / "tmp",
        KUBECONFIG=tmp_path / "home/config",
    )

    assert run.outcomes == CHOSEN, run.output
    on_fake_nodes = {"binding.node-deleted[gate=on]"}
    if storage == "scripted":
        on_fake_nodes.add("attachment.listed-only-once-attached")
    clusters = {each["id"]: each for each in run.report["clusters"]}
    for id, case in run.cases.items():
        cluster, is_fake = clusters[case["cluster"]], id in on_fake_nodes
        assert (case["nodes"], "nodes" in cluster["simulated"]) == ("fake" if is_fake else "real", is_fake)
        assert (cluster["provider"], cluster["storage"]) == ("kind", "scripted" if is_fake else storage)
        assert cluster["others"].get("kubelet") == (None if is_fake else "v1.34.3")
    assert f"on real kubelets, and {len(on_fake_nodes)} on fake nodes." in run.output
    assert len({cluster["startup_s"] for cluster in run.report["clusters"]}) == 1
    red = run.cases["mine.without-the-plugin"]
    assert "(invariant claims-bound-first)" in red["reason"]
    logs = run.out / red["bundle"] / "logs"
    assert "Attempting to schedule pod" in (logs / "kube-scheduler.log").read_text()
    (kubelet, *_) = logs.glob("kind/*-control-plane/kubelet.log")
    assert not any("PRIVATE KEY" in file.read_text() for file in run.out.rglob("*") if file.is_file())
    assert not leftovers()
    assert kubelet.parent.name.removesuffix("-control-plane") not in docker("network", "ls")
    assert not list((tmp_path / "home").iterdir())
    assert not (tmp_path / ".pytest-kind").exists()
