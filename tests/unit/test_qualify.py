"""The inputs of a qualification, and the steps of a bisection."""

from pathlib import Path

import pytest

from conformance.base.errors import UsageError
from conformance.base.versions import Version
from conformance.output.folder import remove_parts
from conformance.qualify.accepted import read_accepted
from conformance.qualify.bisecting import ancestors, deciding_gate, narrowed
from conformance.qualify.folder import QUALIFICATION_PARTS
from conformance.results.defects_file import read_with_the_suites
from conformance.workloads.matching import read_workloads


def test_workloads_are_told_by_their_fields(tmp_path):
    (tmp_path / "values.yaml").write_text("replicas: 3")
    (tmp_path / "app.yaml").write_text("""
        {apiVersion: v1, kind: List, items: [
          {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {
            volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOncePod]}}],
            template: {spec: {containers: [{name: c}]}}}},
          {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {
            template: {spec: {containers: [{name: c, resources: {limits: {example.com/gpu: 1}}}],
            topologySpreadConstraints: [{labelSelector: {}}]}}}}]}
    """.replace("{apiVersion: v1", "--- {apiVersion: v1", 1).strip())  # fmt: skip

    workloads = read_workloads(None, tmp_path)

    assert workloads.with_all(["single-pod-claim", "volume", "preemption"]) == ["default/StatefulSet/db"]
    assert workloads.with_all(["empty-spread", "extended-resource"]) == ["shop/Deployment/web"]
    assert workloads.with_all(["spread", "volume"]) == workloads.with_all(["ephemeral-volume"]) == []
    assert workloads.with_all(["preemption"]) is None


@pytest.mark.parametrize("name", ["upgrade/report.json", "search.log"])
def test_the_files_of_others_are_not_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")

    with pytest.raises(UsageError, match="would be lost"):
        remove_parts(tmp_path, QUALIFICATION_PARTS)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has `schema: 1`"),
        ("{schema: 2, accepted: []}", "reads schema 1"),
        ("{schema: 1, accepted: [a.b]}", "accepted.yaml:1: accepted: This must be a map"),
        ("{schema: 1, accepted: [{id: a.b}]}", "reason: This key is missing"),
        ("{schema: 1, accepted: [{id: a.b, reson: x}]}", "Did you mean reason?"),
        ("{schema: 1, accepted: [{id: '*', reason: x}]}", "would accept anything"),
    ],
)
def test_a_bad_file_of_accepted_blockers(tmp_path, text, said):
    (file := tmp_path / "accepted.yaml").write_text(text)

    with pytest.raises(UsageError, match=said):
        read_accepted(file, ())


@pytest.mark.parametrize("pattern", ["*e*", "*.*", "s*", "*/*", "*[*", "*pod*", "*ing*", "*ent*"])
def test_a_pattern_for_nearly_everything_is_refused(tmp_path, pattern):
    with pytest.raises(UsageError, match="would accept anything"):
        accepted(tmp_path, pattern)


@pytest.mark.parametrize("pattern", ["devices.*", "*pod-level*", "dev*", "*/DaemonSet/*", "qa/*", "a.b"])
def test_a_pattern_that_names_something_is_read(tmp_path, pattern):
    assert accepted(tmp_path, pattern) == {pattern: "x"}


def accepted(folder, pattern):
    (file := folder / "accepted.yaml").write_text(
        f"{{schema: 1, accepted: [{{id: '{pattern}', reason: x}}]}}"
    )
    return read_accepted(file, [each.scenario for each in read_with_the_suites(())])


def test_bisecting_goes_round_what_cannot_be_judged():
    places = list(map(Path, "abcdefg"))
    outcomes = dict(zip(places, (False, False, False, None, True, True, True), strict=True))

    assert narrowed(places, outcomes.get) == places[2:5]


def test_only_ancestors_of_the_bad_release_are_tried():
    releases = map(Version.parse, ["1.31.9", "1.32.0", "1.32.5", "1.33.0-rc.1", "1.33.0", "1.33.1", "1.33.2"])

    tried = ancestors(Version.parse("1.31.2"), Version.parse("1.33.2"), list(releases))

    assert list(map(str, tried)) == ["1.32.0", "1.33.0", "1.33.1"]


def test_a_gate_is_found_among_gates_that_refuse_each_other():
    assert deciding_gate("ABCDE", lambda some: None if "A" in some else "D" in some) == "D"
    assert deciding_gate("ABCD", lambda some: {"A", "D"} <= set(some)) is None
