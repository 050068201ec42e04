"""--drain-command and --autoscaler, as a user gives them."""

import shlex

import pytest

from tests.support.runs import CONFORMANCE, OF_AUTOSCALER, conformance_run, execute, wrapper


def test_a_users_drainer_gets_the_node_and_the_cluster_and_no_shell(tmp_path, programs):
    script = 'grep -q 127.0.0.1 "$KUBECONFIG" && echo "asked for $1 with $2"; exit 7'
    drainer = wrapper(tmp_path / "my drainer", "unused", script)
    command = shlex.join([str(drainer), "--node={node}", "$HOME *"])

    run = conformance_run(tmp_path, "--only=rollout.attach-outage", f"--drain-command={command}")

    assert run.status == 1, run.output
    (case,) = run.cases.values()
    assert (
        "exited with status 7. Its output ends:\n    asked for --node=node-1 with $HOME *" in case["reason"]
    )
    assert command in shlex.split(case["rerun"])
    assert "asked for" in (run.out / case["bundle"] / "logs/drainer-node-1.log").read_text()
    assert run.report["clusters"][0]["others"] == {"drainer": "my drainer"}
    assert 'aria-label="unavailable pods over time, peaking at 0"' in (run.out / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "variables", "says"),
    [
        (["node-1"], {"KUBECONFIG": ""}, "The default is never used"),
        (["node-1", "--kubeconfig=nowhere"], {}, "cannot be read"),
        (["node-1", "--settle=3m"], {}, "no volume could count as detached"),
        (["node-1", "--timeout=soon"], {}, "is not a time"),
    ],
)
def test_the_reference_refuses_bad_input(tmp_path, arguments, variables, says):
    run = execute([CONFORMANCE, "drain", *arguments], tmp_path, **variables)

    assert run.status == 2
    assert says in run.output


@pytest.mark.long
def test_without_an_autoscaler_only_the_schedulers_side_runs(tmp_path, programs):
    run = conformance_run(tmp_path, "--profile=autoscaling", "-n1")

    assert run.status == 0, run.output
    assert list(run.outcomes.values()).count("passed") == 3
    assert set(run.outcomes.values()) == {"passed", "skipped"}
    assert "no --autoscaler FILE was given" in run.cases["autoscaling.whole-node-volumes"]["reason"]


@pytest.mark.parametrize(
    ("script", "says"),
    [("echo hello", "is not Cluster Autoscaler"), ("echo '--cloud-provider string [aws]'", "lacks the kwok")],
)
def test_a_program_that_is_no_autoscaler_for_us(tmp_path, script, says):
    program = wrapper(tmp_path / "program", "unused", script)

    run = conformance_run(tmp_path, "--profile=autoscaling", f"--autoscaler={program}")

    assert run.status == 2
    assert says in run.output


def test_the_autoscaling_profile(tmp_path, autoscaler, autoscaler_programs):
    release = ["--source=go", f"--kube-version={OF_AUTOSCALER}"]

    run = conformance_run(tmp_path, "--profile=autoscaling", f"--autoscaler={autoscaler}", *release)

    assert run.status == 0, run.output
    assert set(run.outcomes.values()) == {"passed", "known-defect"}
    figures = run.cases["autoscaling.whole-node-volumes"]["measurements"]
    assert figures["rounds"] > figures["linear_rounds"] >= 1
    stamps = {each["others"]["cluster-autoscaler"] for each in run.report["clusters"] if each["others"]}
    assert [stamp[:5] for stamp in stamps] == ["1.36."]


def test_an_autoscaler_that_does_not_start_is_an_error(tmp_path, autoscaler, programs):
    program = wrapper(tmp_path / "program", autoscaler, 'exec "$real" "$@" ${POD_NAMESPACE:+--no-such-flag}')

    run = conformance_run(tmp_path, "--only=autoscaling.from-zero-on-a-promise", f"--autoscaler={program}")

    assert run.status == 3
    assert "cluster-autoscaler exited with status" in run.output
