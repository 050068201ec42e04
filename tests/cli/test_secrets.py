"""Values that scheduling and storage do not read reach no output."""

import base64
import json
import shutil
from pathlib import Path

import pytest

from tests.support.exports import exported, stock_cluster
from tests.support.runs import CONFORMANCE, ROOT, TESTED, conformance_run, execute, write_scenarios

SCENARIOS = """
from pathlib import Path

WIDGET = kinds.Kind("Widget", "example.com/v1", "widgets", namespaced=True)
SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": '{"env": "LEAK-applied"}'}

def make(world, api_version, kind, name, **fields):
    head = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": APPLIED}}
    return world.handle(world.create(head | fields))

def planted(world):
    world.nodes(1)
    applied = world.apply(Path(__file__).with_name("secrets.yaml"))
    applied["Pod/db"].wait_bound()
    return applied

def is_established(definition):
    conditions = definition["status"]["conditions"] or []
    return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)

def env_of(pod):
    return pod["spec"]["containers"][0]["env"][0]["value"]

@scenario("mine.everywhere", controllers=["cronjob"])
def test_everywhere(world):
    db = planted(world)["Pod/db"]
    storage = "storage.k8s.io/v1"
    make(world, storage, "StorageClass", "gluster", provisioner="a.b/c", parameters={"key": "LEAK-class"})
    make(world, storage, "VolumeAttributesClass", "gold", driverName="a.b", parameters={"key": "LEAK-gold"})
    config = [{"opaque": {"driver": "a.b", "parameters": {"key": "LEAK-device"}}}]
    make(world, "resource.k8s.io/v1", "DeviceClass", "gpu", spec={"config": config})
    definition = {
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    }
    make(
        world, "apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=definition
    ).wait_until("to be served", is_established)
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "widget"}}
    world.client.create(WIDGET, widget | {"spec": {"secret": "LEAK-custom"}})
    world.handle(WIDGET, "widget").delete()
    db.patch({"metadata": {"annotations": {"example.com/other": "LEAK-patch"}}})
    debugger = {"name": "debug", "image": "debug", "args": ["LEAK-ephemeral"]}
    world.client.patch(kinds.POD, "db", {"spec": {"ephemeralContainers": [debugger]}}, "ephemeralcontainers")
    world.handle(Pod, "set-0").wait_bound()
    with world.given():
        recorded = [each["object"] for each in world.history.so_far() if each.get("kind") == "Pod"]
        assert {env_of(each) for each in (db.latest, *recorded)} == {"LEAK-env", "LEAK-set"}
    print(db.latest["spec"])
    # An export ends with the pod that fails, so this one comes last.
    last = world.pod("last")
    last.wait_bound()
    last.expect_never_bound()

@scenario("mine.refused")
def test_refused(world):
    container = {"name": "a", "image": "a", "env": [{"name": "LEAK=name", "value": "LEAK-refused"}]}
    make(world, "v1", "Pod", "refused", spec={"containers": [container]})

@scenario("mine.refused-patch")
def test_refused_patch(world):
    db = planted(world)["Pod/db"]
    db.patch({"spec": {"containers": [{"name": "postgres", "image": "a", "args": ["LEAK-new"]}]}})

@scenario("mine.mistyped-patch")
def test_mistyped_patch(world):
    planted(world)["settings"].patch({"immutable": "LEAK-mistyped"})

@scenario("mine.condition")
def test_condition(world):
    planted(world)["Pod/db"].expect_never("to have a password", lambda each: bool(env_of(each)))

@scenario("mine.assertion")
def test_assertion(world, subtests):
    db = planted(world)["Pod/db"]
    with subtests.test():
        assert env_of(db.latest) == "other"
    assert db.latest["spec"]["containers"] == []
"""
INVARIANTS = """
from conformance import Invariant, kinds

class SeesEnvironment(Invariant):
    name = "sees-environment"
    reads = (kinds.POD,)

    def on_change(self, kind, change, item):
        for variable in item["spec"]["containers"][0].get("env", []):
            self.found.append(f"Expected no password, but there was {variable['value']}.")

class SeesProbePort(Invariant):
    name = "sees-probe-port"
    reads = (kinds.POD,)
    keeps = {"spec": {"containers": {"livenessProbe": {"httpGet": {"port": True}}}}}

    def on_change(self, kind, change, item):
        if probe := item["spec"]["containers"][0].get("livenessProbe"):
            self.found.append(f"Expected no probe, but port {probe['httpGet']['port']} had one.")
"""
MARKS = (b"LEAK", base64.b64encode(b"LEAK-secret"))


def leaks(folder):
    """Return the text around the first mark of each file that has one."""
    contents = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    assert contents
    return {
        str(file.relative_to(folder)): content[max(content.index(mark) - 80, 0) :][:160]
        for file, content in contents.items()
        for mark in MARKS
        if mark in content
    }


def run_in(folder, *arguments):
    shutil.copy(Path(__file__).with_name("secrets.yaml"), folder)
    return conformance_run(folder, write_scenarios(folder, SCENARIOS), "-n1", *arguments)


@pytest.fixture(scope="module")
def run(tmp_path_factory, programs):
    return run_in(tmp_path_factory.mktemp("secrets"))


def test_no_output_of_a_run_has_a_value(run):
    says = {
        "mine.everywhere": ("failed", "never to be bound"),
        "mine.refused": ("error", 'env[0].name: Invalid value: "[withheld]"'),
        "mine.refused-patch": ("error", "pod updates may not change fields"),
        "mine.mistyped-patch": ("error", "cannot unmarshal string"),
        "mine.condition": ("failed", 'env[0].value is "[withheld]"'),
        "mine.assertion": ("failed", "'[withheld]' == 'other'"),
    }

    assert leaks(run.out) == {}
    assert "LEAK" not in run.output
    assert run.outcomes == {id: outcome for id, (outcome, _) in says.items()}, run.output
    assert [id for id, (_, text) in says.items() if text not in run.cases[id]["reason"]] == [], run.output


def test_a_bundle_keeps_what_scheduling_and_storage_read(run):
    bundle = run.out / "mine.everywhere"
    pods = json.loads((bundle / "objects.json").read_text())["pods"]
    (db,) = (each for each in pods if each["metadata"]["name"] == "db")

    assert db["spec"]["containers"] == [
        {"name": "postgres", "image": "postgres:17", "resources": {"requests": {"cpu": "10m"}}}
    ]
    assert '"claimRef"' in (bundle / "logs/audit.log").read_text()
    assert "Successfully assigned" in (bundle / "timeline.txt").read_text()
    assert "invariants hold" in execute([CONFORMANCE, "check", bundle], bundle).output


def test_an_export_has_no_value_and_reproduces(run, tmp_path):
    export = exported(run.out / "mine.everywhere", tmp_path / "export")

    assert leaks(export) == {}
    with stock_cluster(export, TESTED) as reproduce:
        shown = reproduce()
    assert (shown.status, "The bug shows" in shown.output) == (1, True), shown.output


@pytest.mark.long
def test_own_invariants_see_whole_objects_and_check_says_what_it_lacks(tmp_path, programs):
    (tmp_path / "own.py").write_text(INVARIANTS)

    run = run_in(tmp_path, "--only=mine.condition", "--invariants=own.py")
    checked = execute([CONFORMANCE, "check", run.out / "mine.condition", "--invariants=own.py"], tmp_path)

    assert leaks(run.out) == {}
    assert "Expected no password, but there was [withheld]." in run.cases["mine.condition"]["reason"]
    assert "port 80 had one" in run.cases["mine.condition"]["reason"]
    assert "port 80 had one" in checked.output
    assert "Cannot judge, since it reads spec.containers.env, which" in checked.output


def test_an_export_of_a_released_bundle_has_no_value(tmp_path):
    bundle = ROOT / "tests/released/schema-1/mine.released"

    export = exported(bundle, tmp_path / "export")

    assert leaks(bundle).keys() == {"failure.txt", "history.jsonl"}
    assert leaks(export) == {}
    assert "image: postgres:17" in next(export.glob("manifests/*-pod-db.yaml")).read_text()
