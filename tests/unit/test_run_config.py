"""Every option reaches the run's description, a worker and the command that reruns a case."""

import pickle
from dataclasses import replace

import pytest

from conformance.base.options import from_values, to_arguments
from conformance.cli.running import run
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.plugin.pytest_options import for_worker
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


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.flag)
def test_option(option):
    values = [EXAMPLES[option.flag]] if option.flag in EXAMPLES else option.choices or ["7"]
    lines = [[option.flag]] if option.is_switch else [[option.flag, value] for value in values]

    configs = list(map(described, lines))

    assert any(config != RunConfig() for config in configs)
    sent = [replace(config, out=config.out.absolute()) for config in configs]
    assert [pickle.loads(for_worker(config)) for config in sent] == sent
    assert not any(b"pathlib" in for_worker(config) for config in sent)
    assert [described(to_arguments(config)) for config in configs] == configs
