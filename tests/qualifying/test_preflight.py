"""`qualify --step preflight` on real programs."""

import json
import select
import socket
from pathlib import Path

import pytest

from conformance.api import kinds
from conformance.api.client import ApiError
from conformance.api.kinds import Kind
from conformance.base.polling import poll
from conformance.base.versions import Version
from conformance.providers.local.provider import LocalProvider
from conformance.providers.options import ClusterOptions
from conformance.providers.spec import ClusterSpec
from conformance.qualify.dry_run import DryRun
from conformance.workloads.manifests import UserManifests
from tests.support.runs import CONFORMANCE, TESTED, bin_dir, execute, when_serving

MANIFESTS = Path(__file__).with_name("manifests")
OLDER, PLAIN = "1.33.4", "--only=capacity.exact-fit"
FLOW_SCHEMA = "flowcontrol.apiserver.k8s.io/v1beta3/FlowSchema"
NEVER_CHECKED = {
    "manifests.no-definition:snapshot.storage.k8s.io/v1/VolumeSnapshotClass",
    "manifests.not-served:policy/v1beta1/PodDisruptionBudget",
    "manifests.refused-by-both:shop/Deployment/broken",
    "manifests.refused-by-both:shop/Secret/registry",
    "manifests.refused-by-both:shop/Token/bad",
}


def preflight(folder, *arguments):
    run = execute([CONFORMANCE, "qualify", "--out=out", "--step=preflight", *arguments], folder)
    found = json.loads((run.out / "qualification.json").read_text())
    ids = {name: [each["id"] for each in own] for name, own in found.items() if isinstance(own, list)}
    return run, ids


def of_manifests(ids):
    return {each for each in ids if each.startswith("manifests.")}


def test_a_removed_api_and_an_old_kubelet_block_at_once_and_other_steps_run(tmp_path):
    nodes = [
        {"kind": "Node", "metadata": {"name": name}, "status": {"nodeInfo": {"kubeletVersion": version}}}
        for name, version in (("old", "v1.28.15-eks-b3126f4"), ("control", "v1.29.0"))
    ]
    pod = {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c"}]}}
    (tmp_path / "snapshot.json").write_text(json.dumps({"kind": "List", "items": [*nodes, pod]}))
    inputs = [f"--manifests={MANIFESTS}", "--snapshot=snapshot.json"]

    run, ids = preflight(tmp_path, "--from=1.31.4", "--to=1.32.3", *inputs, "--step=scenarios", PLAIN, "-n1")

    assert ids["blockers"] == [f"manifests.removed-api:{FLOW_SCHEMA}", "kubelets.skew:v1.28.15-eks-b3126f4"]
    assert of_manifests(ids["not_checked"]) == NEVER_CHECKED
    assert run.output.index("FlowSchema") < run.output.index("Running the core profile")
    assert (run.status, {"preflight", "from", "to"} <= set(ids["checked"])) == (1, True)


def test_newly_refused_pods_block_and_no_secret_is_written(tmp_path):
    """The control is the test above, in which both releases accept these pods."""
    run, ids = preflight(tmp_path, f"--from={OLDER}", f"--to={TESTED}", f"--manifests={MANIFESTS}", PLAIN)

    assert (run.status, ids["blockers"]) == (1, ["manifests.refused:guarded/Deployment/prober"])
    assert of_manifests(ids["not_checked"]) == {*NEVER_CHECKED, f"manifests.not-served:{FLOW_SCHEMA}"}
    assert of_manifests(ids["warnings"]) == {
        "manifests.new-warning:guarded/Deployment/prober",
        "manifests.warning:shop/Endpoints/web",
    }
    assert not any("hush" in text for text in (run.output, *map(Path.read_text, run.out.glob("*.*"))))


def test_listed_defects_are_judged_with_no_case(tmp_path):
    defect = "score.pod-level-requests-of-pod"

    run, ids = preflight(tmp_path, f"--from={OLDER}", f"--to={TESTED}", f"--only={defect}")

    assert (ids["new_defects"], (run.out / "to").exists()) == ([defect], False)


@pytest.mark.parametrize(
    ("fatal_flag", "status", "blockers"),
    [("--max-requests-inflight", 1, ["settings"]), ("--secure-port", 3, []), ("--none", 0, [])],
)
def test_a_flag_that_stops_only_a_running_program(tmp_path, programs, fatal_flag, status, blockers):
    script = when_serving(f'case "$*" in *{fatal_flag}=*) exit 1;; esac\nexec "$real" "$@"')
    new = bin_dir(tmp_path, programs, kube_apiserver=script)
    flag = "--component-flag=kube-apiserver:--max-requests-inflight=500"

    run, ids = preflight(tmp_path, f"--from={TESTED}", f"--to={new}", flag, PLAIN)

    assert (run.status, ids["blockers"]) == (status, blockers), run.output


def test_the_api_server_calls_no_webhook_and_its_quotations_are_masked(tmp_path):
    provider = LocalProvider(ClusterOptions(), Version.parse(TESTED), print)
    with socket.create_server(("127.0.0.1", 0)) as hook, provider.started(ClusterSpec()) as cluster:
        for file in MANIFESTS.iterdir():
            text = file.read_text().replace("127.0.0.1:1/", f"127.0.0.1:{hook.getsockname()[1]}/")
            (tmp_path / file.name).write_text(text)
        originals, client = {each.name: each for each in UserManifests(tmp_path).originals}, cluster.client

        def is_called():
            return bool(select.select([hook], [], [], 0)[0])

        replies = DryRun(client, lambda: True).replies(list(originals.values()))

        assert replies[originals["converted"]].is_accepted
        assert (is_called(), client.get("/apis/metrics.k8s.io")) == (False, None)
        assert "hush" not in replies[originals["bad"]].refusal
        # The controls: the API server does quote both values, and it does call a webhook that exists.
        with pytest.raises(ApiError, match=r"(?s)(?=.*hush-..token).*not ok: hush-checked"):
            client.create(Kind("Token", "cert-manager.io/v1", "tokens", True), originals["bad"].body, "shop")
        webhook = originals["everything"].body
        webhook["webhooks"][0] |= {"failurePolicy": "Ignore", "timeoutSeconds": 1}
        client.request("POST", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", webhook)
        anything = {"metadata": {"generateName": "any-"}}
        assert poll(lambda: bool(client.create(kinds.CONFIG_MAP, anything, "shop")) and is_called(), 20)
