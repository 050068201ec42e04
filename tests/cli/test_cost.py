"""The cost step on real programs, with few workloads. qualifying/test_cost_controls.py runs them all."""

import json
import subprocess

import pytest

from tests.support.runs import CONFORMANCE, ROOT, TESTED, bin_dir, execute, with_fault

OWN = """schema: 1
workloads:
  - name: few
    size: 8
    steps:
      - create:
          apiVersion: v1
          kind: Pod
          metadata: {name: few-$n}
          spec:
            containers: [{name: main, image: a, ports: [{containerPort: 80, hostPort: 80}]}]
            nodeSelector: {number: "1"}
        until: {tried: 1}
  - name: refused
    steps: [{create: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {contaners: []}}}]
  - name: unserved
    steps: [{create: {apiVersion: example.com/v1, kind: Pod, metadata: {name: a}}}]
"""


def cost_step(folder, *arguments):
    run = execute([CONFORMANCE, "qualify", "--out=out", "--step=cost", *arguments], folder)
    file = run.out / "qualification.json"
    return run, json.loads(file.read_text()) if file.exists() else None


def test_a_scheduler_that_hands_a_port_out_twice_blocks_and_what_cannot_run_is_named(tmp_path, programs):
    (tmp_path / "mine.yaml").write_text(OWN)
    broken = bin_dir(tmp_path, programs, kube_scheduler=with_fault("Without NodePorts"))
    selection = [f"--cost-only={each}" for each in ("few", "refused", "unserved")]

    run, found = cost_step(
        tmp_path, f"--from={TESTED}", f"--to={broken}", "--cost-workloads=mine.yaml", *selection
    )

    left_out = {each["id"]: each for each in found["not_checked"]}
    bindings = next(each for each in found["costs"] if each["metric"] == "requests:CREATE:pods/binding")
    assert run.status == 1, run.output
    assert any("host port" in each["detail"] for each in found["blockers"]), run.output
    assert (run.out / "cost/history.after.jsonl").exists()
    assert (bindings["workload"], bindings["component"], bindings["after"]) == ("few", "kube-scheduler", 1)
    assert "contaners" in left_out["cost.refused:unmeasured"]["detail"]
    assert left_out["cost.unserved:unmeasured"]["decides"]
    assert "does not serve example.com/v1" in left_out["cost.unserved:unmeasured"]["detail"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--cost-only=plian"], "matches no workload. Choose from plain,"),
        (["--cost-workloads=absent.yaml"], "absent.yaml cannot be read"),
        (["--scheduler-command=true {kubeconfig}"], "--step cost does not support --scheduler-command"),
    ],
)
def test_bad_usage(tmp_path, programs, arguments, says):
    run, _ = cost_step(tmp_path, f"--from={TESTED}", f"--to={TESTED}", *arguments)

    assert (run.status, says in run.output) == (2, True), run.output


@pytest.mark.long
def test_a_snapshots_commonest_pods_and_the_example_are_measured_under_stock_settings(tmp_path, programs):
    (tmp_path / "mine.json").write_bytes(subprocess.check_output([CONFORMANCE, "example"]))
    own = ["--snapshot=mine.json", f"--cost-workloads={ROOT}/examples/cost-workloads.yaml", "--stock"]

    run, found = cost_step(
        tmp_path, f"--from={TESTED}", f"--to={TESTED}", *own, "--cost-only=your-*", "--cost-only=batch"
    )

    bound = {each["workload"] for each in found["costs"] if each["metric"] == "requests:CREATE:pods/binding"}
    assert not found["blockers"], run.output
    assert bound == {"your-pods-1", "your-pods-2", "your-pods-3", "batch"}, run.output


@pytest.mark.long
def test_the_write_that_a_gate_is_meant_to_add_is_a_change_and_no_blocker(tmp_path, programs):
    gate = "--gate=NominatedNodeNameForExpectation"

    run, found = cost_step(tmp_path, gate, f"--kube-version={TESTED}", "--cost-only=volumes")

    assert not found["blockers"], run.output
    assert "cost.volumes:kube-scheduler:requests:PATCH:pods/status" in [
        each["id"] for each in found["changes"]
    ]
