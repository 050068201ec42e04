"""What the preflight reads, and how its evidence is judged."""

import json
from dataclasses import replace

import pytest

from conformance.base.versions import Version
from conformance.qualify.dry_run import masked
from conformance.qualify.preflight_step import kubelets_against
from conformance.render.qualification import Page
from conformance.verdict.evidence import PreflightResult, Reply
from conformance.verdict.judging import verdict
from conformance.workloads.matching import Workloads, read_cluster_files
from tests.support.evidence import CLEAN, UNKNOWN_GROUP, UNSERVED, dry_run, judged

WARNED = Reply(warnings=("It is deprecated.",))


@pytest.mark.parametrize(
    ("result", "section", "objection"),
    [
        (dry_run(Reply(), UNKNOWN_GROUP), "blockers", "removed-api"),
        (dry_run(Reply("No."), UNSERVED), "blockers", "removed-api"),
        (dry_run(Reply(), UNKNOWN_GROUP, has_definition=True), "doubts", "unusable-definition"),
        (dry_run(UNKNOWN_GROUP, UNKNOWN_GROUP), "not_checked", "no-definition"),
        (dry_run(UNKNOWN_GROUP, UNKNOWN_GROUP, "extensions/v1beta1"), "doubts", "not-served"),
        (dry_run(UNKNOWN_GROUP, UNKNOWN_GROUP, "resource.k8s.io/v1beta1"), "doubts", "not-served"),
        (dry_run(UNSERVED, UNSERVED), "doubts", "not-served"),
        (dry_run(UNSERVED, Reply("No.")), "doubts", "refused-by-both"),
        (dry_run(Reply(), WARNED), "warnings", "new-warning"),
        (dry_run(WARNED, WARNED), "warnings", "warning"),
    ],
)
def test_what_two_replies_mean(result, section, objection):
    findings = judged(replace(CLEAN, preflight=result)).findings

    assert [(name, each.objection) for name, own in findings.items() for each in own] == [
        (section, objection)
    ]


def test_other_manifests_do_not_lift_a_refusal():
    evidence = replace(CLEAN, preflight=dry_run(Reply(), Reply("No.")))

    found = verdict(evidence, Workloads().with_manifests_of(Workloads()), {})

    assert (found.answer, found.findings["warnings"][0].id) == ("no-go", "other-manifests")


@pytest.mark.parametrize("preflight", [None, PreflightResult()])
def test_the_first_screen_says_that_other_manifests_had_no_dry_run(preflight):
    found = verdict(replace(CLEAN, preflight=preflight), Workloads().with_manifests_of(Workloads()), {})

    assert (found.answer, "no dry run" in Page(found, "").overview.explanation) == ("go", True)


@pytest.mark.parametrize(
    ("kustomization", "answer"),
    [
        ("patches: [{path: more.yaml}]", "go"),
        ("patchesStrategicMerge: [./more.yaml]", "go"),
        ("resources: [more.yaml]", "unknown"),
    ],
)
def test_only_a_kustomize_patch_may_be_refused_by_both(tmp_path, kustomization, answer):
    files = {
        "kustomization.yaml": kustomization,
        "more.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 2}}",
        "values.yaml": "{kind: Deployment, replicas: 2}",
        "kubeadm.yaml": "{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    (sent,) = read_cluster_files(None, tmp_path).originals

    (replies,) = dry_run(Reply("No."), Reply("No.")).replies
    result = PreflightResult(1, [replace(replies, is_patch=sent.is_patch)])
    page = Page(judged(replace(CLEAN, preflight=result)), "").as_json()
    assert (page["verdict"], "ns/Widget/w" in page["not_checked"][0]["id"]) == (answer, True)


@pytest.mark.parametrize(
    ("version", "behind"),
    [
        ("v1.30.14-eks-b3126f4", 4),
        ("v1.31.2-gke.1000", 3),
        ("v1.35.0+k3s1", -1),
        ("v1.34.9", 0),
        ("v2.34.0", None),
        ("edge", None),
        (None, None),
    ],
)
def test_the_skew_of_a_kubelet(tmp_path, version, behind):
    node = {"kind": "Node", "metadata": {"name": "a"}, "status": {"nodeInfo": {"kubeletVersion": version}}}
    pod = {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c"}]}}
    (file := tmp_path / "snapshot.json").write_text(json.dumps({"kind": "List", "items": [node, pod]}))

    (kubelets,) = kubelets_against(read_cluster_files(file, None).kubelets, Version.parse("1.34.3"))

    assert (kubelets.nodes, kubelets.minors_behind) == (["a"], behind)


def test_manifests_with_no_workload_are_read_and_rule_out_no_defect(tmp_path):
    (file := tmp_path / "a.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")

    read = read_cluster_files(None, file)

    assert [each.full_name for each in read.originals] == ["ConfigMap/a"]
    assert read.workloads.with_all(["volume"]) is None


@pytest.mark.parametrize(
    "quotation",
    [
        "Invalid value: 4711",
        r'Unsupported value: "a \"4711\": b"',
        'Invalid value: core.EnvVar{Name:"A", Value:"x}: 4711"}',
        'Invalid value: {"name":"A","value":"4711"}',
        "Invalid value: []byte{0x47, 4711}",
        "the rule quotes pin-4711",
    ],
)
def test_a_quoted_value_is_masked(quotation):
    body = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {}, "spec": {"pin": "pin-4711"}}

    (text,) = masked([f"spec.pin: {quotation}: it is wrong"], body)

    assert ("4711" in text, text.startswith("spec.pin: "), text.endswith(": it is wrong")) == (
        False,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("kind", "key", "message", "shown"),
    [
        ("Pod", "value:hunter2", 'unknown field "env[0].value:hunter2"', 'unknown field "env[0].[withheld]"'),
        ("Pod", 'value "pin"', r'unknown field "env[0].value \"pin\""', 'unknown field "env[0].[withheld]"'),
        ("Secret", "PASSWORD=hunter2", "data[PASSWORD=hunter2]: no", "data[[withheld]]: no"),
        ("ConfigMap", "PIN=4711", "data[PIN=4711]: no", "data[[withheld]]: no"),
        ("Pod", "valeuFrom", 'unknown field "env[0].valeuFrom"', 'unknown field "env[0].valeuFrom"'),
    ],
)
def test_a_value_that_ended_up_in_a_key_is_masked(kind, key, message, shown):
    body = {"apiVersion": "v1", "kind": kind, "metadata": {}, "data": [{key: None}]}

    assert masked([message], body) == [shown]
