"""The user's settings, scheduler and invariants, on real programs."""

import json
import socket

import pytest
import yaml

from tests.support.runs import (
    CONFORMANCE,
    ROOT,
    TESTED,
    assert_no_leftover,
    bin_dir,
    conformance_run,
    execute,
    private_tmp,
    with_fault,
    write_scenarios,
)

SECRET = "s3cr3t"
SCHEDULER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
TAKE_EFFECT = """
@scenario("mine.settings")
def test_settings(world):
    busy, idle = world.nodes(2)
    world.pod(share=0.5, on=busy)
    pod = world.pod(share=0.1)
    pod.wait_accepted(busy)
    assert pod.latest["spec"]["containers"][0]["imagePullPolicy"] == "Always"
    assert pod.latest["spec"]["serviceAccountName"] == "default"

@scenario("mine.leases")
def test_leases(world):
    kept, failed = world.nodes(2)
    is_tainted = lambda node: any("unreachable" in each["key"] for each in node["spec"].get("taints", []))
    failed.fail()
    failed.patch({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    failed.wait_until("to be taken for lost", lambda node: "stopped posting" in str(node["status"]))
    kept.expect_never("to be unreachable", is_tainted, for_s=2)
"""
INVARIANTS = """
from conformance import Invariant, kinds

class NoImmediateClass(Invariant):
    name = "no-immediate-class"
    reads = (kinds.STORAGE_CLASS,)

    def on_change(self, kind, change, item):
        assert item["volumeBindingMode"] != "Immediate", "Expected no Immediate class, but there was one."
"""
CLASSES = """
import pytest

@scenario("mine.class")
@pytest.mark.parametrize("immediate", [True, False])
def test_class(world, immediate):
    world.nodes(1)
    world.pod(claims=[world.storage(immediate=immediate).claim()]).wait_bound()
"""


def written(file, document):
    file.write_text(yaml.safe_dump(document))
    return file


def test_settings_take_effect_and_nothing_of_a_machine_does(tmp_path, programs):
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        theirs.setblocking(False)
        address = f"http://127.0.0.1:{theirs.getsockname()[1]}/{SECRET}"
        api_server = {"enable-admission-plugins": "AlwaysPullImages", "etcd-servers": address}
        kubeadm = {
            "apiVersion": "kubeadm.k8s.io/v1beta3",
            "kind": "ClusterConfiguration",
            "apiServer": {"extraArgs": api_server},
            "scheduler": {"extraArgs": {"feature-gates": "NominatedNodeNameForExpectation=true"}},
        }
        packing = yaml.safe_load((ROOT / "examples/bin-packing.yaml").read_text())
        packing["extenders"] = [{"urlPrefix": address, "filterVerb": "filter"}]

        run = conformance_run(
            tmp_path,
            ROOT / "scenarios/score",
            write_scenarios(tmp_path, TAKE_EFFECT),
            f"--cluster-config={written(tmp_path / 'kubeadm.yaml', kubeadm)}",
            f"--scheduler-config={written(tmp_path / 'packing.yaml', packing)}",
            "--component-flag=kube-controller-manager:--node-monitor-grace-period=6s",
            "--component-flag=kube-controller-manager:--node-monitor-period=1s",
            *("--only=mine.*", "--only=score.soft-taints-are-counted", "-n1"),
        )

        with pytest.raises(BlockingIOError):
            theirs.accept()
    assert list(run.outcomes.values()).count("passed") == 2, run.output
    assert "scoringStrategy to MostAllocated" in run.cases["score.soft-taints-are-counted"]["reason"]
    (cluster,) = run.report["clusters"]
    assert cluster["components"]["kube-scheduler"]["gates"]["NominatedNodeNameForExpectation"] is True
    assert cluster["configuration"]["base"] == "stock"
    assert "kube-apiserver --enable-admission-plugins=AlwaysPullImages" in cluster["configuration"]["taken"]
    assert {"kube-apiserver --etcd-servers", "kube-scheduler extenders"} <= {
        *cluster["configuration"]["replaced"]
    }
    assert "Not checked: the scheduler's 1 extender" in run.output
    assert not [
        file for file in run.out.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]


@pytest.mark.long
def test_plugin_that_is_off_skips_its_cases_and_excuses_no_other(tmp_path, programs):
    off = SCHEDULER | {"profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": "VolumeBinding"}]}}}]}
    option = f"--scheduler-config={written(tmp_path / 'off.yaml', off)}"
    with_claim, with_taint = "binding.waits-for-volume[gate=off]", "filter.toleration-must-match[by=value]"

    run = conformance_run(tmp_path, option, f"--only={with_taint}")

    assert (run.outcomes, run.report["result"]) == ({with_taint: "passed"}, "partial"), run.output
    first = next(line for line in (run.out / "summary.md").read_text().splitlines() if line.startswith("- "))
    assert first.startswith("- Not checked: VolumeBinding")
    assert run.output.startswith("Not checked: VolumeBinding")
    assert run.report["not_checked"][0].startswith("VolumeBinding")

    broken = bin_dir(tmp_path, programs, kube_scheduler=with_fault("Without TaintToleration"))
    run = conformance_run(
        tmp_path, option, f"--bin-dir={broken}", f"--only={with_claim}", f"--only={with_taint}", "-n1"
    )

    assert run.outcomes == {with_claim: "skipped", with_taint: "failed"}, run.output
    assert "turns VolumeBinding off" in run.cases[with_claim]["reason"]


@pytest.mark.parametrize(
    ("option", "says"),
    [
        (
            "--component-flag=kube-controller-manager:--pvclaimbinder-period=1s",
            "mean --pvclaimbinder-sync-period",
        ),
        ("--component-flag=kube-controller-manager:--pvclaimbinder-sync-period=soon", "invalid duration"),
        ("--component-flag=kube-apiserver:--enable-admission-plugins=LimitRange", "Did you mean LimitRanger"),
        ("--component-flag=kube-scheduler:--feature-gates=Nothing=true", "has no feature gate Nothing"),
        ("--scheduler-config=typo.yaml", 'unknown field "profile"'),
    ],
)
def test_what_the_programs_refuse_is_bad_usage(tmp_path, programs, option, says):
    written(tmp_path / "typo.yaml", SCHEDULER | {"profile": []})

    run = conformance_run(tmp_path, ROOT / "scenarios/score", option)

    assert (run.status, says in run.output.replace("\\", "")) == (2, True), run.output


def test_another_scheduler(tmp_path, programs):
    command = f"--scheduler-command={programs['kube-scheduler'].path} --secure-port=0"
    chosen = {
        "binding.waits-for-volume[gate=off]": "",
        "filter.larger-node-wakes-pod[resource=extended]": "",
        "binding.waits-for-volume[gate=on]": "state it in --feature-gates",
        "queue.extender-overrules-preference[by=filter,sent=nodes]": "reads kube-scheduler's log",
    }
    options = ["--scheduler-name=mine", "-n1", *(f"--only={id}" for id in chosen)]

    run = conformance_run(tmp_path, f"{command} --config={{config}}", *options, **private_tmp(tmp_path))

    assert run.outcomes == {id: "skipped" if says else "passed" for id, says in chosen.items()}, run.output
    assert all(says in run.cases[id]["reason"] for id, says in chosen.items())
    assert run.report["clusters"][0]["components"]["kube-scheduler"]["version"] == "unknown"
    assert_no_leftover(tmp_path)


@pytest.mark.long
def test_scheduler_that_takes_no_pod_is_an_error(tmp_path, programs):
    flags = "--secure-port=0 --leader-elect=false --kubeconfig={kubeconfig}"
    options = ["--scheduler-name=mine", "--timeout-scale=0.4", "--only=binding.waits-for-volume[gate=off]"]

    run = conformance_run(
        tmp_path, f"--scheduler-command={programs['kube-scheduler'].path} {flags}", *options
    )

    assert (run.status, "whose schedulerName is mine" in run.output) == (3, True), run.output


def test_own_invariant_from_a_settings_file(tmp_path, programs):
    (tmp_path / "ours.py").write_text(INVARIANTS)
    (tmp_path / "conformance.toml").write_text(
        'invariants = ["ours.py"]\nscheduler-name = "ours"\nworkers = 1'
    )

    run = conformance_run(tmp_path, write_scenarios(tmp_path, CLASSES))

    assert run.outcomes == {"mine.class[immediate=on]": "failed", "mine.class[immediate=off]": "passed"}, (
        run.output
    )
    red = run.cases["mine.class[immediate=on]"]
    assert ("(invariant no-immediate-class)" in red["reason"], "--invariants" in red["rerun"]) == (True, True)
    assert '"schedulerName":"ours"' in (run.out / red["bundle"] / "history.jsonl").read_text()
    assert execute([CONFORMANCE, "check", run.out / red["bundle"]], tmp_path).status == 1


@pytest.mark.long
def test_invariant_of_a_kind_that_is_not_served_is_an_error(tmp_path, programs):
    unserved = INVARIANTS.replace("kinds.STORAGE_CLASS", 'kinds.Kind("Widget", "example.com/v1", "widgets")')
    (tmp_path / "ours.py").write_text(unserved)

    run = conformance_run(tmp_path, write_scenarios(tmp_path, CLASSES), "--invariants=ours.py", "-n1")

    assert (run.status, "reads widgets, which are not recorded" in run.output) == (3, True), run.output


@pytest.mark.long
def test_explore_takes_the_settings(tmp_path, programs):
    options = [f"--scheduler-config={ROOT}/examples/bin-packing.yaml", "--scheduler-name=batch"]

    run = execute(
        [
            CONFORMANCE,
            "explore",
            "--out=out",
            f"--kube-version={TESTED}",
            "--seconds=20",
            "--seed=1",
            "-n2",
            *options,
        ],
        tmp_path,
    )

    found = json.loads((run.out / "findings.json").read_text())
    assert (run.status, found["cases"] > 0) == (0, True), run.output
    assert found["cluster"]["configuration"]["scheduler_name"] == "batch"
