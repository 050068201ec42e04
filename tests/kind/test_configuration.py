"""The user's settings on real kubelets."""

from tests.support.runs import ROOT, conformance_run, write_scenarios

THEIRS = """
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
featureGates: {NominatedNodeNameForExpectation: true}
networking: {apiServerAddress: 192.0.2.10}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs: {default-not-ready-toleration-seconds: "77", enable-admission-plugins: AlwaysPullImages}
"""
PACKED = """
@scenario("mine.packed")
def test_packed(world):
    busy, idle = world.nodes(2)
    world.pod(share=0.5, on=busy)
    pod = world.pod(share=0.1, claims=[world.storage().claim()])
    pod.wait_bound(busy)
    pod.wait_running()
    assert pod.latest["spec"]["schedulerName"] == "batch"
    assert 77 in [each.get("tolerationSeconds") for each in pod.latest["spec"]["tolerations"]]
"""


def test_settings_take_effect(tmp_path, build_image, csi_bin_dir):
    (tmp_path / "kind.yaml").write_text(THEIRS)

    run = conformance_run(
        tmp_path,
        write_scenarios(tmp_path, PACKED),
        *("--provider=kind", f"--node-image={build_image(f'--csi-bin-dir={csi_bin_dir}')}"),
        *("--cluster-config=kind.yaml", f"--scheduler-config={ROOT}/examples/bin-packing.yaml"),
        "--scheduler-name=batch",
    )

    assert run.outcomes == {"mine.packed": "passed"}, run.output
    (cluster,) = run.report["clusters"]
    assert cluster["components"]["kube-scheduler"]["gates"]["NominatedNodeNameForExpectation"] is True
    assert "kind networking" in cluster["configuration"]["replaced"]
    assert "Not checked: admission plugin AlwaysPullImages" in run.output
