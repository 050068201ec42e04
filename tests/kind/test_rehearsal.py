"""A rehearsal of a kind cluster's snapshot, compared with what `kubectl drain` then does to that cluster."""

import json
import re
from collections import Counter
from contextlib import closing

import pytest

from conformance.api import kinds, kubeconfig, manifests, objects
from conformance.base.polling import poll
from conformance.base.timeouts import Timeouts
from conformance.base.versions import Version
from conformance.binaries.resolve import kubectl
from conformance.providers.kind.machine import find_kind
from conformance.providers.kind.nodes import KindNodes
from tests.support.runs import CONFORMANCE, TESTED, execute

SHOP = "shop"
REPLICAS = {
    "shop/Deployment/healthy": 2,
    "shop/Deployment/guarded": 1,
    "shop/Deployment/one-per-worker": 2,
    "shop/StatefulSet/local": 1,
}
PATIENCE_S = 300
# kubectl asks for a refused eviction again until this time is over.
DRAIN_S = 90


@pytest.fixture
def cluster(build_image):
    with closing(KindNodes(find_kind(print), "two-workers", build_image(), Timeouts())) as nodes:
        context = f"kind-{nodes.name}"
        with closing(kubeconfig.connect(nodes.kubeconfig, context, nodes.folder)) as client:
            yield client, nodes, [f"--kubeconfig={nodes.kubeconfig}", f"--context={context}"]


def create_workloads(client, worker):
    """Create workloads whose fate in a drain does not depend on how the scheduler breaks a tie."""

    def create(kind, name, **fields):
        client.create(kind, {"metadata": {"name": name}, **fields}, SHOP)

    def app(kind, name, pod, **more):
        labels, replicas = {"app": name}, REPLICAS[f"{SHOP}/{kind.name}/{name}"]
        template = {"metadata": {"labels": labels}, "spec": manifests.pod_spec() | pod}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        create(kind, name, spec=spec | more)

    client.create(kinds.NAMESPACE, {"metadata": {"name": SHOP}})
    assert poll(lambda: client.items(kinds.SERVICE_ACCOUNT, SHOP), PATIENCE_S)
    create(kinds.POD, "bare", spec=manifests.pod_spec())
    app(kinds.DEPLOYMENT, "one-per-worker", manifests.anti_affinity({"app": "one-per-worker"}))
    for name in ("healthy", "guarded"):
        app(kinds.DEPLOYMENT, name, {})
        create(kinds.BUDGET, name, spec={"minAvailable": 1, "selector": {"matchLabels": {"app": name}}})

    storage_class = {
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    client.create(kinds.STORAGE_CLASS, {"metadata": {"name": "local"}, **storage_class})
    volume = manifests.csi_volume("local", "local", "1Gi", "", {objects.HOSTNAME: worker})
    del volume["spec"]["csi"]
    volume["spec"]["hostPath"] = {"path": "/var/lib/shop", "type": "DirectoryOrCreate"}
    client.create(kinds.VOLUME, volume)
    pod = manifests.pod_spec(["data"]) | {"volumes": []}
    app(kinds.STATEFUL_SET, "local", pod, volumeClaimTemplates=[manifests.claim("data", "local", "1Gi")])


def workload_of(pod):
    (owner,) = pod["metadata"].get("ownerReferences") or [{"kind": "Pod", "name": objects.name(pod)}]
    kind, name = owner["kind"], owner["name"]
    if kind == "ReplicaSet":
        kind, name = "Deployment", name.rpartition("-")[0]
    return f"{objects.namespace(pod)}/{kind}/{name}"


def wait_for_pods(client, is_settled):
    """Wait until every workload has its replicas and every pod of the cluster is settled. Return the pods."""
    pods = []

    def are_settled():
        pods[:] = client.items(kinds.POD)
        return Counter(map(workload_of, pods)) >= Counter(REPLICAS) and all(map(is_settled, pods))

    assert poll(are_settled, PATIENCE_S, interval_s=1), [each for each in pods if not is_settled(each)]
    return pods


def is_unschedulable(pod):
    return (objects.condition(pod, "PodScheduled") or {}).get("reason") == "Unschedulable"


def drain_and_uncordon(client, run_kubectl, node):
    """Yield what kubectl and the real cluster show, as a rehearsal's kind of finding and a workload."""
    drain = ["drain", node, "--ignore-daemonsets", f"--timeout={DRAIN_S}s"]
    run = run_kubectl(*drain)
    if refused := re.search(r"declare no controller \(use --force to override\): (.*)$", run.output, re.M):
        for namespace, name in re.findall(r"([\w-]+)/([\w-]+)", refused[1].partition("cannot delete")[0]):
            yield "unmanaged", f"{namespace}/Pod/{name}"
        run = run_kubectl(*drain, "--force")

    pods = wait_for_pods(client, lambda pod: objects.is_available(pod) or is_unschedulable(pod))
    on_node = (each for each in pods if objects.bound_node(each) == node)
    staying = [each for each in on_node if objects.controller(each) not in ("DaemonSet", "Node")]
    assert bool(run.status) == bool(staying), run.output
    for pod in staying:
        assert re.search(rf'"{objects.name(pod)}".* disruption budget', run.output), run.output
        yield "drain-blocked", workload_of(pod)
    for pod in filter(is_unschedulable, pods):
        yield "pending", workload_of(pod)

    assert run_kubectl("uncordon", node).status == 0
    wait_for_pods(client, objects.is_available)


def test_a_rehearsal_predicts_the_real_drain(tmp_path, cluster):
    client, nodes, options = cluster
    program, _ = kubectl(Version.parse(TESTED), None, print, "conda")

    def run_kubectl(*arguments):
        run = execute([program, *options, f"--cache-dir={tmp_path / 'kubectl'}", *arguments], tmp_path)
        print(run.output)
        return run

    create_workloads(client, nodes.workers[0])
    wait_for_pods(client, objects.is_available)
    taken = execute([CONFORMANCE, "snapshot", *options, "--out=snapshot.json"], tmp_path)
    assert taken.status == 0, taken.output
    steps = ["--step=drain", "--in-place", f"--to={TESTED}", "--timeout-scale=5"]
    rehearsed = execute([CONFORMANCE, "rehearse", "--snapshot=snapshot.json", "--out=out", *steps], tmp_path)
    print(rehearsed.output)

    observed = {each for node in nodes.names for each in drain_and_uncordon(client, run_kubectl, node)}

    assert observed == {
        ("drain-blocked", "shop/Deployment/guarded"),
        ("unmanaged", "shop/Pod/bare"),
        ("pending", "shop/Deployment/one-per-worker"),
        ("pending", "shop/StatefulSet/local"),
    }
    result = json.loads((rehearsed.out / "rehearsal.json").read_text())
    assert (rehearsed.status, result["error"] or None) == (1, None)
    assert {(each["kind"], each["workload"]) for each in result["findings"]} == observed
    gaps = [each["id"] for each in result["not_checked"]]
    assert not [each for each in gaps if re.match(r"\w+\.(changed|refused|incomplete):", each)]
