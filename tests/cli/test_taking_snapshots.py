"""`conformance snapshot` against a real API server."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
import yaml

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER
from conformance.base.data import cluster_data
from conformance.base.polling import poll
from conformance.base.versions import Version
from conformance.binaries.resolve import kubectl
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.local.wiring import AUDIT_LOG
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import ClusterSpec
from conformance.workloads.gaps import gaps_for_rehearsal
from conformance.workloads.header import HEADER
from conformance.workloads.reading import CONTROLLERS, cluster_name, header_of, read_snapshot, server_version
from conformance.workloads.taking import KINDS
from tests.support.runs import CONFORMANCE, ROOT, TESTED, execute
from tests.support.snapshots import HIDDEN, bound_claim, item, node, pod_spec

DOCS = (ROOT / "docs/operators.md").read_text()
ROLE = yaml.safe_load(re.search(r"```yaml\n(.*?)```", DOCS, re.DOTALL)[1])
RBAC = "/apis/rbac.authorization.k8s.io/v1"
PODS = 1100
PATIENCE_S = 60


def every_kind():
    """Objects with HIDDEN in each kind of place that must stay out of a snapshot."""
    labels = {"app": "web"}
    spec = pod_spec(volumes=[{"name": "cache", "emptyDir": {}}], serviceAccountName="default")
    spec["containers"][0]["image"] = HIDDEN
    template = {"metadata": {"labels": labels, "annotations": {"key": HIDDEN}}, "spec": spec}
    selected = {"selector": {"matchLabels": labels}, "template": template}
    job = {"template": manifests.merged(template, {"spec": {"restartPolicy": "Never"}})}
    room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data", "labels": {"tier": "gold"}}, "spec": room}]
    config = [{"opaque": {"driver": "gpu.example.com", "parameters": {"key": HIDDEN}}}]
    devices = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}], "config": config}
    pool = {"name": "n1", "generation": 1, "resourceSliceCount": 1}
    attachment = {"attacher": "disks", "nodeName": "n1", "source": {"persistentVolumeName": "pv-files"}}
    yield from (item("Namespace", "shop"), node("n1"), *bound_claim("files", "a"))
    yield item("CSINode", "n1", spec={"drivers": [{"name": "disks", "nodeID": "n1"}]})
    yield item("CSIDriver", "disks", spec={"storageCapacity": True})
    yield item("CSIStorageCapacity", "a", "shop", storageClassName="disks", capacity="9Gi")
    yield item("StorageClass", "disks", provisioner="disks", parameters={"key": HIDDEN})
    yield item("VolumeAttachment", "files", spec=attachment)
    yield item("RuntimeClass", "kata", handler="kata")
    yield item("PriorityClass", "high", value=9, description=HIDDEN)
    yield item("Service", "web", "shop", spec={"selector": labels, "ports": [{"port": 80, "name": HIDDEN}]})
    yield item("PodDisruptionBudget", "all", "shop", spec={"selector": {}, "maxUnavailable": 0})
    yield item("Deployment", "web", "shop", spec=selected)
    yield item("StatefulSet", "db", "shop", spec=selected | {"volumeClaimTemplates": claims})
    yield item("DaemonSet", "agent", "shop", spec=selected)
    yield item("Job", "once", "shop", spec=job)
    yield item("CronJob", "yearly", "shop", spec={"schedule": "@yearly", "jobTemplate": {"spec": job}})
    yield item("DeviceClass", "gpu", spec={"config": config})
    yield item("ResourceSlice", "n1", spec={"driver": "gpu.example.com", "nodeName": "n1", "pool": pool})
    yield item("ResourceClaim", "gpu", "shop", spec={"devices": devices})
    yield item("ResourceClaimTemplate", "gpu", "shop", spec={"spec": {"devices": devices}})


def create(client, manifest):
    kind = next(each for each in KINDS if each.name == manifest["kind"])
    del manifest["metadata"]["resourceVersion"]
    client.create(kind, manifest | {"apiVersion": kind.api_version}, objects.namespace(manifest))


def add_pods(client):
    spec = pod_spec(nodeName="n1", serviceAccountName="default")
    with ThreadPoolExecutor(4) as writers:
        pods = (item("Pod", f"p{number}", "default", spec=spec) for number in range(PODS))
        list(writers.map(lambda each: create(client, each), pods))


@contextmanager
def started(programs, flags):
    """A control plane that logs every request of its administrator, also as another user."""
    with pytest.MonkeyPatch.context() as patch:
        rules = [{"level": "Metadata", "users": ["conformance"]}]
        patch.setitem(cluster_data("control-plane")["audit"], "rules", rules)
        patch.setitem(cluster_data("local"), API_SERVER, cluster_data("local")[API_SERVER] | flags)
        pool = ClusterPool(LocalCluster, "theirs")
        try:
            controllers = ["--controllers=*,-node-lifecycle-controller"]
            yield pool.lease(ClusterSpec(programs=programs, controller_manager=controllers))
        finally:
            pool.discard()


@pytest.fixture(scope="module")
def cluster(programs):
    with started(programs, {}) as cluster:
        for each in every_kind():
            create(cluster.client, each)
        assert poll(lambda: len(cluster.client.items(kinds.POD, "shop")) == 4, PATIENCE_S)
        cluster.stop(CONTROLLER_MANAGER)
        add_pods(cluster.client)
        yield cluster


def user_without(cluster, folder, *plurals):
    """Write the kubeconfig of a user who has the documented role, less these kinds. Return the name."""
    name = "-".join(("reader", *plurals))
    rules = [each | {"resources": list({*each["resources"]} - {*plurals})} for each in ROLE["rules"]]
    role = {"metadata": {"name": name}, "rules": [each for each in rules if each["resources"]]}
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": name}]}
    cluster.client.request("POST", f"{RBAC}/clusterroles", role)
    cluster.client.request("POST", f"{RBAC}/clusterrolebindings", {"metadata": {"name": name}, **binding})
    review = {"spec": {"user": name, "resourceAttributes": {"verb": "list", "resource": "pods"}}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    assert poll(lambda: cluster.client.request("POST", reviews, review)["status"]["allowed"], PATIENCE_S)
    content = json.loads(cluster._wiring.kubeconfig(cluster._wiring.credentials.admin).read_text())
    content["users"][0]["user"]["as"] = name
    (folder / "config").write_text(json.dumps(content))
    return name


def take(folder):
    return execute(
        [CONFORMANCE, "snapshot", "--kubeconfig=config", "--context=local", "--out=s.json"], folder
    )


@pytest.fixture(scope="module")
def taken(cluster, tmp_path_factory):
    user_without(cluster, folder := tmp_path_factory.mktemp("taken"))
    run = take(folder)
    assert run.status == 0, run.output
    return folder / "s.json"


def test_it_reads_like_the_output_of_the_documented_kubectl_line(taken, tmp_path):
    line = re.search(r"^kubectl get .*?(?= >)", DOCS, re.DOTALL | re.MULTILINE)[0].replace("\\\n", "")
    line += "," + re.search(r"add `(deviceclasses.*?)`", DOCS)[1]
    program, _ = kubectl(Version.parse(TESTED), None, print, "conda")
    options = [f"--kubeconfig={taken.parent / 'config'}", f"--cache-dir={tmp_path}"]
    with (full := tmp_path / "full.json").open("w") as stream:
        subprocess.run([program, *line.split()[1:], *options], stdout=stream, check=True)

    ours, theirs = read_snapshot(taken), read_snapshot(full)

    assert (cluster_name(ours), server_version(ours), gaps_for_rehearsal(ours)) == ("local", f"v{TESTED}", [])
    del ours[HEADER]
    assert ours == theirs
    assert {kind for kind, own in ours.items() if own} == {*cluster_data("snapshot")["kinds"], CONTROLLERS}
    assert len({each["kind"] for each in ours[CONTROLLERS]}) == 6
    assert HIDDEN in full.read_text()


def test_the_file_can_be_shared(taken):
    text = taken.read_text()

    assert [each for each in (HIDDEN, "127.0.0.1", '"image"', '"env"', "managedFields") if each in text] == []


def test_it_only_reads_and_in_pages(cluster, taken):
    events = map(json.loads, (cluster._wiring.folder / AUDIT_LOG).read_text().splitlines())
    own = [
        each
        for each in events
        if each.get("impersonatedUser", {}).get("username") == "reader" and "kubectl" not in each["userAgent"]
    ]

    assert {each["verb"] for each in own} == {"get", "list"}
    assert all("limit=" in each["requestURI"] for each in own if each["verb"] == "list")
    assert sum("/pods?limit=500" in each["requestURI"] for each in own) == 3
    assert len(read_snapshot(taken)["Pod"]) == PODS + 4


def test_forbidden_kinds_are_named_and_recorded(cluster, tmp_path):
    user_without(cluster, tmp_path, "poddisruptionbudgets", "resourceslices")

    run = take(tmp_path)

    snapshot = read_snapshot(tmp_path / "s.json")
    assert (run.status, "poddisruptionbudgets, resourceslices." in run.output) == (3, True), run.output
    assert header_of(snapshot).forbidden == ("PodDisruptionBudget", "ResourceSlice")
    assert [(each.subject, each.decides) for each in gaps_for_rehearsal(snapshot)] == [
        ("PodDisruptionBudget", True),
        ("ResourceSlice", True),
    ]


def test_without_nodes_the_earlier_snapshot_stays(cluster, taken, tmp_path):
    user_without(cluster, tmp_path, "nodes")
    (tmp_path / "s.json").write_bytes(taken.read_bytes())

    run = take(tmp_path)

    assert (run.status, "s.json was not written" in run.output) == (3, True), run.output
    assert (tmp_path / "s.json").read_bytes() == taken.read_bytes()


@pytest.mark.long
def test_a_list_outlasts_its_continue_token(programs):
    def has_expired():
        # etcd compacts only up to a revision that has been written.
        client.patch(
            kinds.NAMESPACE.path(name="default"), {"metadata": {"labels": {"n": str(next(numbers))}}}
        )
        with suppress(ApiError):
            return not client.request("GET", path, None, {"limit": "1", "continue": token})
        return True

    with started(programs, {"etcd-compaction-interval": "1s", "watch-cache": "false"}) as cluster:
        client, path, numbers = cluster.client, kinds.POD.path(), iter(range(10**6))
        assert poll(lambda: client.items(kinds.SERVICE_ACCOUNT, "default"), PATIENCE_S)
        cluster.stop(CONTROLLER_MANAGER)
        add_pods(client)
        strict, lasting = client.pages(path), client.pages(path, outlast_expiry=True)
        _, first = next(strict), next(lasting)
        token = first["metadata"]["continue"]
        assert poll(has_expired, PATIENCE_S, 0.3)

        names = [objects.name(each) for page in (first, *lasting) for each in page["items"]]

        assert names == sorted(f"p{number}" for number in range(PODS))
        with pytest.raises(ApiError, match="410"):
            next(strict)
