"""Reading a snapshot, and telling its workloads."""

import json
import os
import threading
import tracemalloc

import pytest
import yaml

from conformance.base.errors import UsageError
from conformance.workloads.gaps import gaps_for_rehearsal, gaps_of
from conformance.workloads.grouping import workloads_of
from conformance.workloads.reading import cluster_name, read_snapshot, server_version
from tests.support.snapshots import HIDDEN, apart, item, node, pod, pod_spec, shop

FORMS = {
    "a JSON List": lambda items: json.dumps({"kind": "List", "items": items}, indent=4),
    "JSON documents": lambda items: "\n".join(map(json.dumps, items)),
    "a YAML List": lambda items: yaml.safe_dump({"kind": "List", "items": items}),
    "a List and a document": lambda items: (
        json.dumps({"items": items[:-4]}) + "".join(map(json.dumps, items[-4:]))
    ),
    "an empty List too": lambda items: yaml.safe_dump_all([*items, {"kind": "List", "items": None}]),
    "lists of one kind": lambda items: "".join(
        json.dumps({"items": [{**each, "kind": None}], "kind": f"{each['kind']}List"}) for each in items
    ),
    "YAML documents": yaml.safe_dump_all,
}


def read(folder, text, encoding="utf-8"):
    (file := folder / "snapshot").write_text(text, encoding)
    return read_snapshot(file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_without_its_secrets(tmp_path, form, encoding):
    snapshot = read(tmp_path, FORMS[form](shop()), encoding)

    assert (len(snapshot["Node"]), len(snapshot["Pod"])) == (3, 4)
    assert HIDDEN not in json.dumps(snapshot)


def test_an_error_in_utf_16_has_its_line(tmp_path):
    with pytest.raises(UsageError, match="snapshot:3: This is not JSON"):
        read(tmp_path, '{\r\n"kind": "Node",\r\n"data": x\r\n}', "utf-16")


def test_another_encoding_is_refused_with_the_fix(tmp_path):
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        read(tmp_path, "# café\nkind: Node\n", "latin-1")


def test_a_tab_gets_the_parsers_error_with_its_line(tmp_path):
    with pytest.raises(UsageError, match=r"snapshot:3: This is not valid YAML: .*not tabs"):
        read(tmp_path, "kind: Node\nmetadata:\n\tname: n1\n")


def test_pods_count_as_their_topmost_owner(tmp_path):
    of_cron_job = {"ownerReferences": [{"kind": "CronJob", "name": "report", "controller": True}]}
    more = [item("Job", "report-1", "shop", of_cron_job), pod("report-1-x", "n1", "Job/report-1")]

    workloads = workloads_of(read(tmp_path, yaml.safe_dump_all([*shop(), *more])))

    names = ["CronJob/report", "Deployment/web", "Pod/ftp", "StatefulSet/db"]
    assert [each.name for each in workloads] == [f"shop/{name}" for name in names]
    assert [len(each.claims) for each in workloads] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "has no nodes"),
        (yaml.safe_dump_all([pod("lone", "n1")]), "has no nodes"),
        ("NAME STATUS\nn1 Ready", "object 1 is not as Kubernetes stores one"),
        (json.dumps(node("n1") | {"kind": "node"}), "object 1 is not as Kubernetes stores one"),
        (json.dumps(node("n1") | {"apiVersion": "storage.example.com/v1"}), "has no nodes"),
        (json.dumps([node("n1")]), "object 1 is not as Kubernetes stores one"),
        (f'{{"kind": "List", "items": [{HIDDEN}', ":1: This is not JSON"),
        (f"data: [{HIDDEN}", "This is not valid YAML"),
        (json.dumps({"items": [node(f"n{each}") for each in range(6001)]}), "the limit is 6,000"),
        (f'{{\n"kind": "Node",\n"data": {HIDDEN}\n}}', ":3: This is not JSON"),
        (json.dumps(node("n1") | {"data": "x" * 2**25}), "an object of over 16 MiB"),
        ('{"a": ' + "[" * 5000, "nested too deeply"),
        (f"data: *{HIDDEN}", ":1: This is not valid YAML: an alias has no anchor"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "Aliases make"),
    ],
    ids=range(14),
)
def test_a_bad_snapshot_is_refused(tmp_path, text, says):
    with pytest.raises(UsageError, match=says) as refusal:
        read(tmp_path, text)

    assert HIDDEN not in str(refusal.value)


def test_yaml_has_its_aliases_merge_keys_and_numbers(tmp_path):
    text = """
        kind: Node
        metadata: {name: n1, labels: {version: "1.30", built: 2024-01-02}}
        spec: {unschedulable: true}
        status: {capacity: &all {cpu: 4, pods: 110}, allocatable: {<<: *all, cpu: 3.5}}
    """

    (found,) = read(tmp_path, text)["Node"]

    assert found["status"] == {"capacity": {"cpu": 4, "pods": 110}, "allocatable": {"cpu": 3.5, "pods": 110}}
    assert found["metadata"]["labels"] == {"version": "1.30", "built": "2024-01-02"}
    assert found["spec"]["unschedulable"] is True


def test_a_snapshot_comes_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[FORMS["a JSON List"](shop())], daemon=True).start()

    assert len(read_snapshot(pipe)["Node"]) == 3


@pytest.mark.parametrize("form", ["a JSON List", "a YAML List"])
def test_a_list_is_never_in_memory_whole(tmp_path, form):
    fat = [pod(f"web-{number}", "n1", unread="x" * 20_000) for number in range(300)]
    (file := tmp_path / "snapshot").write_text(json.dumps({"items": [node("n1"), *fat]}))
    if form == "a YAML List":
        file.write_text(f"--- {file.read_text()}")

    tracemalloc.start()
    snapshot = read_snapshot(file)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert len(snapshot["Pod"]) == 300
    assert peak < file.stat().st_size / 3


def test_reading_stops_at_the_limit(tmp_path):
    nodes = ", ".join(
        json.dumps({"kind": "Node", "metadata": {"name": f"n{each}"}}) for each in range(12_000)
    )

    with pytest.raises(UsageError, match="too many Nodes"):
        read(tmp_path, f'{{"items": [{nodes}, and no end')


@pytest.mark.parametrize("kind", ["PersistentVolumeClaim", "PersistentVolume", "StorageClass"])
def test_a_file_without_a_kind_of_storage_is_incomplete(tmp_path, kind):
    snapshot = read(tmp_path, yaml.safe_dump_all(each for each in shop() if each["kind"] != kind))

    (gap,) = gaps_of(snapshot)

    assert (gap.cause, gap.subject) == ("incomplete", kind)
    assert f"Export it again with {kind.lower()}" in gap.summary


def deployment(status=None, **fields):
    return item("Deployment", "api", "shop", spec={"template": {"spec": pod_spec(**fields)}}, status=status)


@pytest.mark.parametrize(
    ("items", "lacking"),
    [
        (shop(), []),
        ([deployment()], []),
        ([deployment({"replicas": 2})], ["Pod"]),
        ([deployment(runtimeClassName="kata")], ["RuntimeClass"]),
        ([deployment(affinity=apart({}, namespaceSelector={"matchLabels": {"a": "b"}}))], ["Namespace"]),
        ([item("CSIDriver", "disks", spec={"storageCapacity": True})], ["CSIStorageCapacity"]),
        (
            [*shop(), item("Node", "n4", None, {"annotations": {"csi.volume.kubernetes.io/nodeid": "{}"}})],
            ["CSINode", "CSIDriver"],
        ),
    ],
    ids=range(7),
)
def test_a_kind_is_lacking_only_if_something_refers_to_it(tmp_path, items, lacking):
    snapshot = read(tmp_path, yaml.safe_dump_all([node("n1"), *items]))

    assert [each.subject for each in gaps_of(snapshot)] == lacking


def test_the_daemon_sets_of_one_operator_are_each_a_workload(tmp_path):
    owned = {"ownerReferences": [{"kind": "Installation", "name": "default", "controller": True}]}
    spec = {"template": {"spec": pod_spec()}}
    items = [node("n1"), *(item("DaemonSet", name, "shop", owned, spec=spec) for name in ("cni", "csi"))]

    workloads = workloads_of(
        read(tmp_path, yaml.safe_dump_all([*items, pod("cni-x", "n1", "DaemonSet/cni")]))
    )

    assert [each.name for each in workloads] == ["shop/DaemonSet/cni", "shop/DaemonSet/csi"]


def test_yaml_that_is_cut_between_two_items_is_refused(tmp_path):
    with pytest.raises(UsageError, match="cut short"):
        read(tmp_path, yaml.safe_dump({"apiVersion": "v1", "items": shop()}))


def test_each_role_among_an_operators_pods_is_asked_about(tmp_path):
    head, *workers = (pod(name, "n1", "RayCluster/ray") for name in ("head", "worker-1", "worker-2"))
    head["spec"]["nodeSelector"] = {"pool": "heads"}

    workloads = workloads_of(read(tmp_path, yaml.safe_dump_all([*shop(), head, *workers])))

    selectors = {e.name: e.pod["spec"].get("nodeSelector") for e in workloads if "Ray" in e.name}
    assert selectors == {"shop/RayCluster/ray": None, "shop/RayCluster/ray#head": {"pool": "heads"}}


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": {"template": {"spec": pod_spec()}}, "status": "Ready"},
        {"spec": {"template": {"spec": pod_spec()}, "volumeClaimTemplates": [{"spec": {}}]}},
        {"spec": {"template": {"spec": {"tolerations": []}}}},
    ],
    ids=["status-as-text", "nameless-claim", "no-containers"],
)
def test_an_operators_odd_object_spoils_no_snapshot(tmp_path, fields):
    odd = {"apiVersion": "example.com/v1", "kind": "Db", "metadata": {"name": "db"}, **fields}

    snapshot = read(tmp_path, yaml.safe_dump_all([*shop(), odd]))

    assert (len(snapshot["Pod"]), gaps_of(snapshot)) == (4, [])


def header(listed=(), forbidden=(), **fields):
    own = {
        "format": 1,
        "context": "prod",
        "time": "2026-01-02T03:04:05+00:00",
        "serverVersion": "v1.33.4-eks",
    }
    return item("SnapshotHeader", "header", listed=[*listed], forbidden=[*forbidden], **own | fields)


def test_only_a_header_tells_the_clusters_name_and_version(tmp_path):
    ours, kubectls = (read(tmp_path, yaml.safe_dump_all([*first, *shop()])) for first in ([header()], []))

    assert (cluster_name(ours), server_version(ours)) == ("prod", "v1.33.4-eks")
    assert (cluster_name(kubectls), server_version(kubectls)) == (None, None)


@pytest.mark.parametrize(
    ("headers", "says"),
    [
        ([header(format=2, context=None)], "format 2, and this suite reads format 1. Upgrade"),
        ([header(format=None)], "no valid `format`"),
        ([header() | {"forbidden": "Pod"}], "no valid `forbidden`"),
        ([header(), header()], "two snapshots"),
    ],
    ids=range(4),
)
def test_a_bad_header_is_refused(tmp_path, headers, says):
    with pytest.raises(UsageError, match=says):
        read(tmp_path, yaml.safe_dump_all([*headers, *shop()]))


BUDGET = item("PodDisruptionBudget", "all", "shop", spec={"selector": {}}) | {"apiVersion": "policy/v1"}
THREE = [BUDGET, item("PriorityClass", "high", value=9), item("Service", "web", "shop")]
THREE_KINDS = [each["kind"] for each in THREE]
DEVICE_KINDS = ["ResourceClaim", "ResourceSlice", "DeviceClass", "ResourceClaimTemplate"]
OWNED = pod("web-5d-x", "n1", "ReplicaSet/web-5d")
WITH_DEVICE = pod("train", "n1", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}])


def replica_set(name):
    return item("ReplicaSet", name, "shop", spec={"template": {"spec": pod_spec()}})


@pytest.mark.parametrize(
    ("items", "incomplete", "not_listed", "for_explore"),
    [
        ([], THREE_KINDS[:1], THREE_KINDS[1:], []),
        (THREE[2:], [], THREE_KINDS[:2], []),
        (THREE, [], [], []),
        ([header(THREE_KINDS)], [], [], []),
        ([header(THREE_KINDS[:2], ["Service"])], ["Service"], [], []),
        ([header(THREE_KINDS, ["Pod"]), deployment({"replicas": 2})], ["Pod"], [], ["Pod"]),
        ([header(THREE_KINDS, ["VolumeAttachment"])], ["VolumeAttachment"], [], ["VolumeAttachment"]),
        ([header([*THREE_KINDS, "RuntimeClass"]), deployment(runtimeClassName="kata")], [], [], []),
        ([*THREE, WITH_DEVICE], DEVICE_KINDS, [], []),
        ([*THREE, WITH_DEVICE | {"status": {"phase": "Succeeded"}}], [], [], []),
        ([header(THREE_KINDS + DEVICE_KINDS), WITH_DEVICE], [], [], []),
        ([*THREE, OWNED, replica_set("other")], ["ReplicaSet"], [], []),
        ([*THREE, OWNED, replica_set("web-5d")], [], [], []),
        ([header([*THREE_KINDS, "ReplicaSet"]), OWNED], [], [], []),
    ],
    ids=range(14),
)
def test_what_a_rehearsal_lacks(tmp_path, items, incomplete, not_listed, for_explore):
    snapshot = read(tmp_path, yaml.safe_dump_all([*items, node("n1")]))

    found = [(each.subject, each.cause) for each in gaps_for_rehearsal(snapshot)]

    assert found == [(e, "incomplete") for e in incomplete] + [(e, "not-listed") for e in not_listed]
    assert [each.subject for each in gaps_of(snapshot)] == for_explore


def test_what_the_scheduler_and_the_controllers_read_is_kept(tmp_path):
    cpu = {"cpu": "2"}
    resized = {"allocatedResources": cpu, "resources": {"requests": cpu}}
    status = resized | {"containerStatuses": [{"name": "main", **resized}], "startTime": "2026-01-02"}
    labelled = {"metadata": {"labels": {"app": "db"}}}
    spec = {"template": labelled | {"spec": pod_spec()}, "volumeClaimTemplates": [labelled]}
    cached = pod("p", "n1", volumes=[{"name": "cache", "emptyDir": {"medium": "Memory"}}])
    items = [node("n1"), BUDGET, cached | {"status": status}, item("StatefulSet", "db", "shop", spec=spec)]

    snapshot = read(tmp_path, yaml.safe_dump_all(items))

    (template,) = snapshot["controllers"][0]["templates"]
    assert snapshot["PodDisruptionBudget"][0]["spec"] == {"selector": {}}
    assert snapshot["Pod"][0]["status"] == status
    assert snapshot["Pod"][0]["spec"]["volumes"] == [{"name": "token"}, {"name": "cache", "emptyDir": {}}]
    assert (template["metadata"], template["claims"]) == (labelled["metadata"], {"claim-1": labelled})


def test_an_allocations_config_is_dropped(tmp_path):
    results = [{"request": "gpu", "driver": "gpu.example.com", "pool": "n1", "device": "gpu-0"}]
    devices = {"results": results, "config": [{"opaque": {"parameters": {"key": HIDDEN}}}]}
    status = {"allocation": {"devices": devices}, "devices": [{"data": HIDDEN}]}

    snapshot = read(tmp_path, yaml.safe_dump_all([node("n1"), item("ResourceClaim", "c", status=status)]))

    assert snapshot["ResourceClaim"][0]["status"] == {"allocation": {"devices": {"results": results}}}
