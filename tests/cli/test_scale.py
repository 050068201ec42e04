"""The scale profile's smallest rows, for real. `--profile scale` runs the others."""

import pytest

from tests.support.runs import conformance_run

PROGRAMS = {"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "harness"}


@pytest.mark.long
def test_the_200_pod_row(tmp_path, programs):
    run = conformance_run(tmp_path, "--only=scale.fill[pods=200,*", "--only=scale.no-volumes[pods=200]")

    assert run.status == 0, run.output
    assert list(run.outcomes.values()) == ["passed"] * 3
    tracked, blind = (run.cases[f"scale.fill[pods=200,tracking={word}]"] for word in ("on", "off"))
    figures, chart = tracked["measurements"], tracked["chart"]
    assert figures["pods"] == figures["bound"] == chart["series"]["bound pods"][-1] == 200
    assert figures["rejections"] == chart["series"]["rejections"][-1]
    assert 0 < figures["to_99_percent_s"] <= figures["wall_s"] <= chart["seconds"][-1]
    assert figures["cpu_s"].keys() == figures["peak_mb"].keys() == PROGRAMS
    assert min(*figures["cpu_s"].values(), *figures["peak_mb"].values()) > 0
    assert min(figures[name] for name in ("pods_per_s", "slowdown", "capacity_writes_per_s")) > 0
    assert 0 < figures["binding_latency_s"]["p50"] <= figures["binding_latency_s"]["p99"]
    assert 0 < figures["api_latency_ms"]["p50"] <= figures["api_latency_ms"]["p99"]
    assert figures["api_writes_per_pod"]["pods"] == 1
    assert blind["measurements"]["capacity_writes_per_s"] == 0
    assert "Rejections" in run.output
    assert 'aria-label="bound pods over time, ending at 200"' in (run.out / "report.html").read_text()
    assert all({"nodes", "provisioner"} <= set(each["simulated"]) for each in run.report["clusters"])


@pytest.mark.long
def test_other_sizes_with_ephemeral_claims_and_late_capacities(tmp_path, programs):
    sizes = ["--scale-nodes=2", "--scale-volume-size=10Gi", "--scale-claims=ephemeral"]
    pace = ["--capacity-delay=1", "--capacity-qps=2"]

    run = conformance_run(tmp_path, "--only=scale.fill[*tracking=on]", "--only=scale.churn", *sizes, *pace)

    assert run.outcomes == dict.fromkeys(
        ("scale.fill[pods=20,tracking=on]", "scale.churn[pods=20]"), "passed"
    )
    assert run.cases["scale.churn[pods=20]"]["measurements"]["waves"] > 1


@pytest.mark.long
def test_what_features_cost(tmp_path, programs):
    only = ["--only=scale.nomination-*", "--only=scale.volume-binding-cost"]

    run = conformance_run(tmp_path, *only, "--scale-nodes=2", "--scale-pods=10", "--scale-volume-size=1Gi")

    assert list(run.outcomes.values()) == ["passed"] * 3, run.output
    figures = {name: value for case in run.cases.values() for name, value in case["measurements"].items()}
    assert figures["api_writes_per_pod.volume.gate_on"]["pods/status"] >= 1
    for name in ("filter_latency_us_ratio", "throughput_per_s_ratio"):
        assert 0 < figures[name]["min"] <= figures[name]["median"] <= figures[name]["max"]


def test_the_1000_pod_row_with_the_real_driver(tmp_path, programs, csi_bin_dir):
    real = ["--storage=hostpath", f"--csi-bin-dir={csi_bin_dir}"]

    run = conformance_run(tmp_path, "--only=scale.fill[pods=1000*,tracking=on]", *real)

    assert run.outcomes == {
        "scale.fill[pods=1000,tracking=on]": "passed",
        "scale.fill[pods=10000,tracking=on]": "skipped",
    }, run.output
    figures = run.cases["scale.fill[pods=1000,tracking=on]"]["measurements"]
    assert figures["bound"] == 1000
    assert figures["cpu_s"].keys() == PROGRAMS | {"hostpathplugin", "csi-provisioner"}
