"""A control plane that does not start, or is not what was asked for, exits 3 and says why."""

import pytest

from tests.support.runs import bin_dir, conformance_run, when_serving

CASE = "nomination.published-during-prebind[gate=on]"


@pytest.mark.parametrize(
    "component",
    [
        "etcd",
        pytest.param("kube-apiserver", marks=pytest.mark.long),
        pytest.param("kube-controller-manager", marks=pytest.mark.long),
        "kube-scheduler",
    ],
)
def test_component_that_dies_at_start(tmp_path, programs, component):
    wrapper = {component.replace("-", "_"): when_serving('exec "$real" "$@" --no-such-flag')}

    run = conformance_run(tmp_path, "--bin-dir", bin_dir(tmp_path, programs, **wrapper), "--only", CASE)

    assert run.status == 3
    assert f"{component} exited with status" in run.output
    assert "no-such-flag" in run.output
    assert run.outcomes == {CASE: "error"}
    assert "no-such-flag" in (run.out / run.cases[CASE]["bundle"] / "logs" / f"{component}.log").read_text()


def test_program_that_cannot_even_give_its_version(tmp_path, programs):
    folder = bin_dir(tmp_path, programs, kube_scheduler="echo 'fatal error: out of memory' >&2; exit 7")

    run = conformance_run(tmp_path, "--bin-dir", folder)

    assert run.status == 3
    assert run.output.count("fatal error: out of memory") == 1
    assert set(run.outcomes.values()) == {"error"}


def test_gate_that_did_not_take(tmp_path, programs):
    wrapper = when_serving('exec "$real" "$@" --feature-gates=NominatedNodeNameForExpectation=false')
    folder = bin_dir(tmp_path, programs, kube_scheduler=wrapper)

    run = conformance_run(tmp_path, "--bin-dir", folder, "--only", CASE)

    assert run.status == 3
    assert "NominatedNodeNameForExpectation=true, but the running one reports false" in run.output


def test_folder_of_another_version(tmp_path, programs):
    run = conformance_run(tmp_path, "--bin-dir", bin_dir(tmp_path, programs), "--kube-version", "1.33")

    assert run.status == 3
    assert "Kubernetes 1.33 was asked for, but" in run.output
