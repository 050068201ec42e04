"""What `qualify` reads of the user's manifests and snapshot, and what it concludes."""

import pytest
import yaml
from pydantic import TypeAdapter

from conformance.base.errors import UsageError
from conformance.workloads.matching import Workloads, read_workloads
from tests.support.snapshots import HIDDEN, item, node, pod, pod_spec, using

SPREAD = {"topologySpreadConstraints": [{"topologyKey": "zone"}]}
WEB = "default/Deployment/web"


def manifest(kind="Deployment", api="apps/v1", metadata=None, spec=None, **fields):
    spec = spec or {"template": {"spec": pod_spec(**fields)}}
    return yaml.safe_dump(
        {"apiVersion": api, "kind": kind, "metadata": metadata or {"name": "web"}, "spec": spec}
    )


def patch(**fields):
    return manifest(spec={"template": {"spec": fields}})


def read(folder, files):
    """Read these files beside a workload that has no trigger."""
    for name, text in {"plain.yaml": manifest(metadata={"name": "plain"}), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return read_workloads(None, folder)


ROLES = {"roles": [{"template": {"spec": pod_spec()}}, {"template": {"spec": pod_spec(**SPREAD)}}]}
OWNED = {"name": "web-1", "ownerReferences": [{"kind": "Deployment", "name": "web", "controller": True}]}
FOUND = {
    "a custom kind": ({"a.yaml": manifest("Rollout", "argoproj.io/v1", **SPREAD)}, "default/Rollout/web"),
    "a second template": ({"a.yaml": manifest("Train", "example.com/v1", spec=ROLES)}, "default/Train/web"),
    "a custom Service": ({"a.yaml": manifest("Service", "knative.dev/v1", **SPREAD)}, "default/Service/web"),
    "a ReplicationController": (
        {"a.yaml": manifest("ReplicationController", "v1", **SPREAD)},
        "default/ReplicationController/web",
    ),
    "a revision without its owner": ({"a.yaml": manifest("ReplicaSet", metadata=OWNED, **SPREAD)}, WEB),
    "a namesake": ({"prod/web.yaml": manifest(**SPREAD), "staging/web.yaml": manifest()}, WEB),
    "a patched base": (
        {"base/web.yaml": manifest(**SPREAD), "prod/web.yaml": manifest(spec={"replicas": 3})},
        WEB,
    ),
    "a patch": ({"base/web.yaml": manifest(), "prod/web.yaml": patch(**SPREAD)}, WEB),
    "capitals": ({"WEB.YAML": manifest(**SPREAD)}, WEB),
    "generateName": (
        {"a.yaml": manifest("Job", "batch/v1", {"generateName": "migrate-"}, **SPREAD)},
        "default/Job/migrate-",
    ),
}


@pytest.mark.parametrize("case", FOUND)
def test_a_workload_is_found(tmp_path, case):
    files, name = FOUND[case]

    workloads = read(tmp_path, files)

    assert workloads.with_all(["spread"]) == [name]
    assert workloads.with_all(["sidecar"]) == []


def rule(kind, when="required", **fields):
    term = {"topologyKey": "zone", **fields}
    terms = [term] if when == "required" else [{"weight": 1, "podAffinityTerm": term}]
    return {"affinity": {kind: {f"{when}DuringSchedulingIgnoredDuringExecution": terms}}}


NOT_IN = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["a"]}]}
BY_NAME = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name"}]}]}
TRIGGERS = {
    "": {"nodeSelector": {}, "resources": {}, "affinity": {"podAffinity": {}}},
    "volume ephemeral-volume": {"volumes": [{"ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]},
    "inline-disk in-tree-volume": {"volumes": [{"portworxVolume": {"volumeID": "a"}}]},
    "spread empty-spread": {"topologySpreadConstraints": [{"labelSelector": {"matchLabels": {}}}]},
    "affinity pod-rule": rule("podAffinity"),
    "anti-affinity pod-rule hard-rule namespace-selector": rule("podAntiAffinity", namespaceSelector={}),
    "namespace-selector negative-namespace-selector": rule(
        "podAffinity", "preferred", namespaceSelector=NOT_IN
    ),
    "node-rule": {"nodeSelector": {"pool": "a"}},
    "node-rule node-name": {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": BY_NAME}}
    },
    "sidecar sidecar-port": {"initContainers": [{"restartPolicy": "Always", "ports": [{"hostPort": 80}]}]},
    "anti-affinity pod-rule hard-rule priority-conflict": rule(
        "podAntiAffinity", labelSelector={"matchExpressions": [{"key": "a", "operator": "Gt"}]}
    ),
    "preemption": {"priorityClassName": "high"},
    "scheduling-gate": {"schedulingGates": [{"name": "a"}]},
    "best-effort": {"containers": [{"name": "c", "resources": {"requests": {"ephemeral-storage": "1Gi"}}}]},
    "image-volume": {"volumes": [{"image": {"reference": "a"}}]},
    "huge-amount": {"initContainers": [{"resources": {"requests": {"memory": "10E", "cpu": "${CPU}"}}}]},
    "selinux": {"securityContext": {"seLinuxOptions": {"level": "s0"}}},
    "gang": {"schedulingGroup": {"podGroupName": "a"}},
    "pod-level-requests": {"resources": {"requests": {"cpu": 1}}},
    "device": {"resourceClaims": [{"name": "gpu"}]},
    "extended-resource": {"initContainers": [{"resources": {"limits": {"example.com/gpu": 1}}}]},
}


@pytest.mark.parametrize("triggers", TRIGGERS)
def test_a_workload_has_just_the_triggers_of_its_fields(tmp_path, triggers):
    (file := tmp_path / "web.yaml").write_text(manifest(**TRIGGERS[triggers]))

    (workload,) = read_workloads(None, file).manifests.workloads

    assert set(workload.triggers) == {"any", *triggers.split()}


@pytest.mark.parametrize(("policy", "meeting"), [("Delete", ["default/StatefulSet/web"]), ("Retain", [])])
def test_only_a_retention_policy_that_deletes_is_a_trigger(tmp_path, policy, meeting):
    spec = {"template": {"spec": pod_spec()}, "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}

    assert (
        read(tmp_path, {"a.yaml": manifest("StatefulSet", spec=spec)}).with_all(["retention-policy"])
        == meeting
    )


def driver(publishes):
    return item("CSIDriver", "d", apiVersion="storage.k8s.io/v1", spec={"storageCapacity": publishes})


def volumes(*handles):
    specs = [{"csi": {"driver": "d", "volumeHandle": each}} for each in handles]
    return [item("PersistentVolume", f"v{index}", spec=each) for index, each in enumerate(specs)]


@pytest.mark.parametrize(
    ("trigger", "others", "is_met"),
    [
        ("preemption", [], False),
        ("preemption", [pod("urgent", "n1", priority=5)], True),
        ("capacity-tracking", [driver(False)], False),
        ("capacity-tracking", [driver(True)], True),
        # The export may not have asked for drivers.
        ("capacity-tracking", [], True),
        ("shared-handle", volumes("a", "b"), False),
        ("shared-handle", volumes("a", "a"), True),
    ],
)
def test_only_a_snapshot_rules_out_a_trigger_of_the_whole_cluster(tmp_path, trigger, others, is_met):
    running = pod("web-x", "n1", "Deployment/web", namespace="default", **SPREAD)
    (tmp_path / "snapshot").write_text(yaml.safe_dump_all([node("n1"), running, *others]))
    (tmp_path / "web.yaml").write_text(manifest(**SPREAD))

    assert read_workloads(tmp_path / "snapshot", None).with_all(["spread", trigger]) == [WEB] * is_met
    assert read_workloads(None, tmp_path / "web.yaml").with_all(["spread", trigger]) == [WEB]


def test_the_output_of_helm_may_begin_with_what_it_has_pulled(tmp_path):
    (file := tmp_path / "all").write_text(
        f"Pulled: example.com/web:1\nDigest: sha256:ab\n---\n{manifest(**SPREAD)}"
    )

    assert read_workloads(None, file).with_all(["spread"]) == [WEB]


def test_a_base_and_its_patch_have_their_triggers_together(tmp_path):
    files = {"base.yaml": manifest(**SPREAD), "patch.yaml": patch(volumes=using("data"))}

    assert read(tmp_path, files).with_all(["spread", "volume"]) == [WEB]
    assert read(tmp_path, files).files_of([WEB]) == {WEB: ("base.yaml", "patch.yaml")}


def test_links_are_followed_even_in_a_circle(tmp_path):
    for name in ("mine", "shared"):
        (tmp_path / name).mkdir()
    (tmp_path / "shared/web.yaml").write_text(manifest(**SPREAD))
    (tmp_path / "mine/shared").symlink_to("../shared")
    (tmp_path / "shared/back").symlink_to("../mine")
    (tmp_path / "mine/gone").symlink_to("../gone")

    workloads = read(tmp_path / "mine", {})

    assert workloads.with_all(["spread"]) == [WEB]
    assert [each.id for each in workloads.gaps] == ["manifests.unread:gone"]


@pytest.mark.parametrize(("on_host", "meeting"), [(True, [WEB]), (False, [])])
def test_a_port_on_the_hosts_network_is_a_host_port(tmp_path, on_host, meeting):
    sidecar = {"name": "proxy", "restartPolicy": "Always", "ports": [{"containerPort": 80}]}

    workloads = read(tmp_path, {"a.yaml": manifest(hostNetwork=on_host, initContainers=[sidecar])})

    assert workloads.with_all(["sidecar-port"]) == meeting


def test_a_claim_that_is_not_among_the_manifests_may_have_any_mode(tmp_path):
    files = {"web.yaml": manifest(volumes=using("data"))}
    claim = manifest("PersistentVolumeClaim", "v1", {"name": "data"}, {"accessModes": ["ReadWriteOnce"]})

    assert read(tmp_path, files).with_all(["single-pod-claim"]) is None
    assert read(tmp_path, {"claim.yaml": claim}).with_all(["single-pod-claim"]) == []


def test_a_manifest_does_not_hide_its_namesake_in_the_snapshot(tmp_path):
    running = pod("web-x", "n1", "Deployment/web", namespace="default", **SPREAD)
    (tmp_path / "snapshot").write_text(yaml.safe_dump_all([node("n1"), running]))
    (tmp_path / "web.yaml").write_text(manifest())

    assert read_workloads(tmp_path / "snapshot", tmp_path / "web.yaml").with_all(["spread"]) == [WEB]


def test_stored_workloads_hold_no_field_values_and_can_take_other_manifests(tmp_path):
    running = pod("db-0", "n1", "StatefulSet/db", nodeSelector={"team": HIDDEN})
    (tmp_path / "snapshot").write_text(yaml.safe_dump_all([node("n1"), running]))
    (tmp_path / "old.yaml").write_text(manifest(**SPREAD))
    (tmp_path / "new.yaml").write_text(manifest())
    adapter = TypeAdapter(Workloads)

    stored = adapter.dump_json(read_workloads(tmp_path / "snapshot", tmp_path / "old.yaml"))
    opened = adapter.validate_json(stored)
    changed = opened.with_manifests_of(read_workloads(None, tmp_path / "new.yaml"))

    assert HIDDEN.encode() not in stored
    assert (opened.with_all(["spread"]), changed.with_all(["spread"])) == ([WEB], [])
    assert changed.with_all(["node-rule"]) == ["shop/StatefulSet/db"]


def test_a_trigger_that_was_not_looked_for_is_not_ruled_out(tmp_path):
    adapter = TypeAdapter(Workloads)
    stored = adapter.dump_json(read(tmp_path, {})).replace(b'"sidecar",', b"")

    assert adapter.validate_json(stored).with_all(["sidecar"]) is None


SCHEMA = {
    "properties": {"template": {"properties": {"spec": {"properties": {"containers": {"type": "array"}}}}}}
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("values.yaml", "kind: DaemonSet\nreplicas: 2"),
        ("kustomization.yaml", "kind: Kustomization\nresources: [plain.yaml]"),
        ("kustomization.yaml", "resources: [plain.yaml]\npatches: [{path: plain.yaml}]"),
        ("list.yaml", "apiVersion: v1\nkind: List\nitems: null"),
        ("list.json", '{"apiVersion": "v1", "items": null, "kind": "List", "metadata": {}}'),
        ("kind.yaml", "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes: [{role: worker}]"),
        ("crd.yaml", manifest("CustomResourceDefinition", "apiextensions.k8s.io/v1", spec=SCHEMA)),
        ("ingress.yaml", manifest("Ingress", "networking.k8s.io/v1", spec={"rules": []})),
        ("README.md", manifest()),
        ("empty.yaml", "# Nothing yet.\n---\n"),
    ],
    ids=range(10),
)
def test_a_file_with_no_workload_is_passed_over(tmp_path, name, text):
    workloads = read(tmp_path, {name: text})

    assert (len(workloads), workloads.with_all(["spread"])) == (1, [])


@pytest.mark.parametrize(
    ("name", "text", "subject"),
    [
        ("a.yaml", manifest("Kafka", "kafka.strimzi.io/v1", spec={"replicas": 3}), "default/Kafka/web"),
        ("a.yaml", patch(**SPREAD), WEB),
        ("a.yaml", manifest("deployment"), None),
        ("a.yaml", manifest().replace("kind:", "Kind:"), None),
        ("a.yaml", f"kind: Deployment\ndata: [{HIDDEN}", None),
        ("a.yaml", "kind: List\nitems: {spec: {containers: [{name: a}]}}", None),
        ("a.json", f'{{"kind": {HIDDEN}', None),
        ("templates/a.yaml", "kind: Deployment\nmetadata:\n  name: {{ .Release.Name }}", None),
        ("a.yaml.j2", "{% include 'web' %}", None),
        ("web", manifest(), None),
        ("Chart.yaml", "apiVersion: v2\ndependencies: [{name: redis}]", None),
        ("kustomization.yaml", f"resources: ['https://{HIDDEN}@example.com/base']", None),
        ("kustomization.yaml", "patches: [{patch: '- op: add', target: {kind: Deployment}}]", None),
        ("kustomization.yaml", "helmCharts: [{name: redis}]", None),
    ],
    ids=range(14),
)
def test_what_may_be_a_workload_and_was_not_read_is_named(tmp_path, name, text, subject):
    workloads = read(tmp_path, {name: text})

    assert workloads.with_all(["sidecar"]) is None
    (doubt,) = workloads.gaps
    assert doubt.id == f"manifests.unread:{subject or name}"
    assert HIDDEN not in repr(doubt)


def test_manifests_of_which_nothing_can_be_read_are_refused_with_the_cause(tmp_path):
    (tmp_path / "web.yaml").write_text("{{- if .Values.web }}\nkind: Deployment\n{{- end }}")

    with pytest.raises(UsageError, match=r"web\.yaml.*template, render it") as refusal:
        read_workloads(None, tmp_path)

    assert "snapshot" not in str(refusal.value)


BARE = {"head": {"template": {"spec": pod_spec()}}, "worker": {"podSpec": pod_spec(**SPREAD)}}


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        (manifest(**SPREAD) + manifest("Service", "v1", spec={"ports": []}), "a.yaml"),
        ("version https://git-lfs.example/spec/v1\noid sha256:abc\nsize 1\n", "a.yaml"),
        (manifest("Ray", "example.com/v1", spec=BARE), "default/Ray/web"),
        (
            manifest(metadata={"name": "plain"}, spec={"template": pod_spec(**SPREAD)}),
            "default/Deployment/plain",
        ),
    ],
    ids=["no-separator", "only-text", "bare-pod-spec", "template-without-spec"],
)
def test_a_workload_in_a_damaged_or_unknown_shape_is_named(tmp_path, text, subject):
    workloads = read(tmp_path, {"a.yaml": text})

    assert [each.id for each in workloads.gaps] == [f"manifests.unread:{subject}"]
    assert workloads.with_all(["spread"]) is None


@pytest.mark.parametrize(
    ("kind", "api", "spec"),
    [
        ("Service", "v1", {"selector": {"app": "web"}, "ports": [{"port": 80}]}),
        ("PodDisruptionBudget", "policy/v1beta1", {"minAvailable": "50%"}),
        ("PodSecurityPolicy", "policy/v1beta1", {"privileged": False}),
        ("PriorityClass", "scheduling.k8s.io/v1", {"value": 1}),
        ("ResourceClaimTemplate", "resource.k8s.io/v1alpha2", {"spec": {"resourceClassName": "gpu"}}),
        ("DeviceTaintRule", "resource.k8s.io/v1alpha3", {"taint": {"key": "broken"}}),
        ("SnapshotHeader", "conformance.test/v1", {"format": 1}),
    ],
)
def test_a_kind_that_only_a_rehearsal_reads_is_no_workload_and_no_gap(tmp_path, kind, api, spec):
    workloads = read(tmp_path, {"a.yaml": manifest(kind, api, spec=spec)})

    assert (len(workloads), workloads.gaps) == (1, [])
