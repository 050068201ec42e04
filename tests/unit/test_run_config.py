"""Every option reaches the run's description, a worker and the command that reruns a case."""

import math
import os

import pytest

from conformance.base.options import from_values, to_arguments
from conformance.cli.running import run
from conformance.plugin.channel import for_worker, from_controller
from conformance.plugin.config import OPTIONS, Round, RunConfig
from tests.support.runs import ROOT

EXAMPLES = {
    "--only": "binding.*",
    "--shard": "2/3",
    "--kube-version": "1.34.3+vendor.2",
    "--upgrade-from": "1.33",
    "--feature-gates": "kube-scheduler:A=true,B=false",
    "--drain-command": "sh -c 'echo $1' sh {node}",
    "--scale-volume-size": "512Mi",
    "--registry": "mirror.example.com/k8s",
    "--flip-gate": "SomeGate",
    "--cluster-config": str(ROOT / "clusters/kind-profiles/two-workers.yaml"),
    "--scheduler-config": str(ROOT / "examples/bin-packing.yaml"),
    "--component-flag": "kube-apiserver:--watch-cache=false",
    "--scheduler-command": "sh -c 'echo $1' sh {kubeconfig}",
}


def described(arguments):
    return from_values(RunConfig, run.make_context("run", list(arguments)).params)


def test_a_worker_gets_a_configuration_that_came_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, (ROOT / "examples/bin-packing.yaml").read_bytes())
    os.close(writing)
    config = described(["--scheduler-config", f"/dev/fd/{reading}"])
    os.close(reading)

    assert config.cluster.scheduler_config.scheduler
    assert from_controller(for_worker(config)) == config


def test_a_worker_gets_the_round_of_a_disturbed_run():
    config = RunConfig(is_command=True, round=Round(2, frozenset({"a.b@x"}), math.inf))

    assert from_controller(for_worker(config)) == config


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.flag)
def test_option(option):
    values = [EXAMPLES[option.flag]] if option.flag in EXAMPLES else option.choices or ["7"]
    lines = [[option.flag]] if option.is_switch else [[option.flag, value] for value in values]

    configs = list(map(described, lines))

    assert any(config != RunConfig() for config in configs)
    assert [from_controller(for_worker(config)) for config in configs] == configs
    assert [described(to_arguments(config)) for config in configs] == configs
