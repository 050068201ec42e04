"""Every flag of the user's is checked against the real programs, whether the suite passes it on or not."""

import json

import pytest
import yaml

from conformance.base.errors import UsageError
from conformance.plugin.config import RunConfig
from conformance.providers.settings_check import check_flags
from tests.support.runs import CONFORMANCE, ROOT, TESTED, conformance_run, execute

SECRET = "s3cr3t"


def kubeadm_file(folder, section, **flags):
    arguments = {"extraArgs": [{"name": name.replace("_", "-"), "value": v} for name, v in flags.items()]}
    document = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration"}
    document[section] = {"local": arguments} if section == "etcd" else arguments
    (folder / "kubeadm.yaml").write_text(yaml.safe_dump(document))
    return str(folder / "kubeadm.yaml")


def check(programs, **values):
    check_flags(RunConfig.from_options(values).cluster, programs)


@pytest.mark.parametrize(
    ("section", "flags", "says"),
    [
        ("apiServer", {"cloud_provider": "external"}, "kube-apiserver 1.34.3 has no flag --cloud-provider"),
        (
            "apiServer",
            {"cloud_config": f"/{SECRET}", "insecure_port": "0"},
            "(?s)--cloud-config.*--insecure-port",
        ),
        ("apiServer", {"audit_log_maxage": SECRET}, "cannot parse your value of --audit-log-maxage"),
        ("apiServer", {"runtime_config": "settings.k8s.io/v1alpha1=true"}, "unknown api groups settings"),
        ("controllerManager", {"cloud_provider": SECRET}, "built-in cloud providers are disabled"),
        ("controllerManager", {"controllers": "*,-gone"}, "not in the list of known controllers"),
        ("scheduler", {"show_hidden_metrics_for_version": "1.32"}, "Only the previous minor"),
        ("etcd", {"enable_v2": "true"}, "etcd 3.6.* has no flag --enable-v2"),
    ],
)
def test_a_flag_with_which_a_program_would_not_start(tmp_path, programs, section, flags, says):
    with pytest.raises(UsageError, match=says) as refusal:
        check(programs, cluster_config=kubeadm_file(tmp_path, section, **flags))

    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("section", "flags"),
    [
        ("apiServer", {"authorization_mode": "Node,Webhook", "oidc_client_id": "a", "audit_log_path": "/a"}),
        ("apiServer", {"advertise_address": "$(HOST_IP)", "v": "2", "logging_format": "json"}),
        ("controllerManager", {"cloud_provider": "external", "allocate_node_cidrs": "true"}),
        ("scheduler", {"show_hidden_metrics_for_version": "1.33", "kube_api_qps": "7"}),
        ("etcd", {"quota_backend_bytes": "8589934592", "listen_metrics_urls": "http://0.0.0.0:2381"}),
    ],
)
def test_flags_that_need_the_users_machine_are_accepted(tmp_path, programs, section, flags):
    assert check(programs, cluster_config=kubeadm_file(tmp_path, section, **flags)) is None


def test_run_refuses_a_replaced_flag(tmp_path, programs):
    flag = "--component-flag=kube-apiserver:--cloud-provider=external"

    run = conformance_run(tmp_path, ROOT / "scenarios/score", flag)

    assert (run.status, "has no flag --cloud-provider" in run.output) == (2, True), run.output


@pytest.mark.long
def test_a_flag_that_the_new_release_has_dropped_blocks(tmp_path):
    file = kubeadm_file(tmp_path, "apiServer", cloud_provider="external")
    argv = [
        CONFORMANCE,
        "qualify",
        "--from=1.32.3",
        f"--to={TESTED}",
        f"--cluster-config={file}",
        "--out=out",
    ]

    run = execute(argv, tmp_path)

    (blocker,) = json.loads((run.out / "qualification.json").read_text())["blockers"]
    assert (run.status, "has no flag --cloud-provider" in blocker["detail"]) == (1, True)
