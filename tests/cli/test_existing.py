"""The existing provider on a control plane that shows no pods of its own, like a managed one."""

import json
import os
import signal

import pytest

from conformance import container
from conformance.api import kinds, manifests, objects
from conformance.api.client import Client, transport
from conformance.api.watch import Watch
from conformance.base import owners
from conformance.base.components import SCHEDULER
from conformance.base.polling import poll
from conformance.providers.sweep import Sweep
from tests.support import neighbours
from tests.support.neighbours import census, differences
from tests.support.runs import (
    CONFORMANCE,
    ROOT,
    conformance_run,
    execute,
    private_tmp,
    pytest_run,
    write_scenarios,
)

IMMEDIATE = """
@scenario("mine.immediate")
def test_immediate(world):
    world.nodes(1)
    volume = world.storage(immediate=True).claim().wait_bound()
    assert volume.latest["spec"]["csi"]["driver"] == "their.driver"
"""
BYSTANDER = """
@scenario("mine.bystander")
def test_bystander(world):
    world.nodes(1)
    world.pod("bystander", share=0.5).wait_event("NeverSent")
"""
GREEDY = """
@scenario("mine.greedy")
def test_greedy(world):
    (node,) = world.nodes(1)
    world.pod("ballast", share=1, priority=1000).wait_bound(node)
    pod = world.pod("greedy", share=0.1, priority=1000)
    pod.wait_refused()
    pod.expect_nominations()
    assert "conformance.test/run" in pod.latest["metadata"]["labels"]

@scenario("mine.system-priority")
def test_system_priority(world):
    world.nodes(1)
    world.pod(spec={"priorityClassName": "system-node-critical"})

@scenario("mine.undeclared-restart")
def test_restart(world):
    world.scheduler.restart()

@scenario("mine.undeclared-cordon")
def test_cordon(world):
    world.nodes(1)[0].cordon()

@scenario("mine.many-nodes")
def test_many(world):
    world.nodes(3)

@scenario("mine.ballast-is-scheduled")
def test_ballast(world):
    (node,) = world.nodes(1)
    world.pod(share=0.5, on=node).wait_event("Scheduled")

@scenario("mine.bypass")
def test_bypass(world):
    (node,) = world.nodes(1)
    world.pod(share=0.5, spec={"nodeName": node.name})

@scenario("mine.default-request")
def test_default_request(world):
    world.nodes(1)
    spec = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "10m"}}]}
    world.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "theirs"}, "spec": spec})
    world.pod(share=0.5).wait_bound()
    world.pod()

@scenario("mine.second-namespace")
def test_namespaces(world):
    world.apply('''
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: one}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: two}}
''')

@scenario("mine.applied-volume")
def test_volume(world):
    world.apply('''
apiVersion: v1
kind: PersistentVolume
metadata: {name: anybodys}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}
''')

@scenario("mine.applied-classless-claim")
def test_claim(world):
    world.apply('''
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: any}
spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
''')

@scenario("mine.attributes-class")
def test_attributes(world):
    world.nodes(1)
    storage = world.storage()
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttributesClass", "metadata": {"name": "fast"}}
    world.create(head | {"driverName": storage.driver, "parameters": {"tier": "fast"}})
    world.pod(claims=[storage.claim(spec={"volumeAttributesClassName": "fast"})]).wait_bound()

@scenario("mine.red")
def test_red(world):
    world.nodes(1)
    world.pod().wait_refused()
"""


def test_run_leaves_the_cluster_as_it_was(tmp_path, theirs):
    before, written = census(theirs.client), theirs.kubeconfig.read_bytes()
    chosen = ["binding.claim-terminating", "capacity.exact-fit", "nomination.refused-on-bound-pod", "mine.*"]
    chosen += ["nomination.published-during-prebind", "nomination.off-by-default"]

    run = conformance_run(
        tmp_path,
        ROOT / "scenarios",
        write_scenarios(tmp_path, GREEDY),
        *theirs.options,
        "--node-selector=spare=True",
        *(f"--only={id}" for id in chosen),
    )

    assert not differences(before, census(theirs.client))
    assert theirs.kubeconfig.read_bytes() == written
    assert {id: outcome for id, outcome in run.outcomes.items() if outcome != "skipped"} == {
        "binding.claim-terminating": "passed",
        "nomination.refused-on-bound-pod[clearing=off]": "passed",
        "mine.greedy": "passed",
        "mine.ballast-is-scheduled": "passed",
        "mine.red": "failed",
    }, run.output
    for id, says in {
        "capacity.exact-fit": "Needs 3 nodes",
        "mine.attributes-class": "fake volumes on real nodes are hostPath",
        "mine.many-nodes": "and there are 2",
        "mine.system-priority": "could preempt someone else's",
        "mine.bypass": "could take resources given to another pod",
        "mine.default-request": "this cluster's admission changes them",
        "mine.second-namespace": "watches only one namespace",
        "mine.applied-volume": "could affect other people's storage",
        "mine.applied-classless-claim": "could affect other people's storage",
        "mine.undeclared-restart": "which only --disruptive allows",
        "mine.undeclared-cordon": "which only --disruptive allows",
        "nomination.refused-on-bound-pod[clearing=on]": "this cluster has it off",
        "nomination.published-during-prebind[gate=off]": "that gate is unknown here",
        "nomination.off-by-default": "it is unknown whether",
    }.items():
        assert says in run.cases[id]["reason"]
    (cluster,) = run.report["clusters"]
    assert cluster["components"][SCHEDULER]["gates"] == {"NominatedNodeNameForExpectation": "unknown"}
    assert cluster["simulated"] == ["provisioner"]
    history = (run.out / run.cases["mine.red"]["bundle"] / "history.jsonl").read_text()
    assert neighbours.THEIRS not in history
    assert json.loads(history.partition("\n")[0])["one_clock"] is False


def test_user_can_vouch_for_an_unknown_gate_also_with_plain_pytest(tmp_path, theirs):
    vouched = "--feature-gates=kube-scheduler:NominatedNodeNameForExpectation=false"
    only = "--only=nomination.published-during-prebind"

    run = pytest_run(tmp_path, ROOT / "scenarios", *theirs.options, vouched, only)

    assert list(run.outcomes.values()) == ["skipped", "passed"], run.output


@pytest.mark.parametrize("ending", [pytest.param(signal.SIGINT, marks=pytest.mark.long), signal.SIGKILL])
def test_ended_run_leaves_the_cluster_as_it_was(tmp_path, theirs, ending):
    before = census(theirs.client)

    status = neighbours.end_a_stuck_run(tmp_path, [*theirs.options, "--disruptive"], ending)

    if ending == signal.SIGKILL:
        poll(lambda: census(theirs.client) == before, neighbours.PATIENCE_S, interval_s=1)
    assert status == {signal.SIGINT: 3, signal.SIGKILL: -9}[ending]
    assert not differences(before, census(theirs.client))


def test_objects_with_a_copy_of_the_label_stay(theirs):
    client, label = theirs.client, {objects.RUN: "copied"}
    copy = manifests.csi_volume("copy", "", "1Gi", "their.driver", {})
    client.create(kinds.VOLUME, manifests.merged(copy, {"metadata": {"labels": label}}))
    client.create(kinds.CSI_DRIVER, {"metadata": {"name": "copy", "labels": label}, "spec": {}})
    own = Client(transport(client.configuration, None))
    own.labels = label
    own.create(kinds.CSI_DRIVER, {"metadata": {"name": "own"}, "spec": {}})

    Sweep(own, "copied", 10).everything()

    assert list(map(objects.name, client.items(kinds.CSI_DRIVER))) == ["copy"]
    assert not objects.is_terminating(client.get(kinds.VOLUME.path(name="copy")))


def test_provisioned_volume_goes_whatever_its_name_and_one_made_by_hand_stays(theirs):
    client, names = theirs.client, ["pvc-1a2b3c4d", "by-hand"]
    provisioned = {objects.PROVISIONED_BY: "their.driver"}
    taken = provisioned | {"pv.kubernetes.io/bound-by-controller": "yes"}
    for name, notes in zip(names, (provisioned, taken), strict=True):
        claim = {"namespace": "conformance-short-0", "name": name, "uid": "1a2b3c4d-5e6f"}
        spec = {"claimRef": claim, "persistentVolumeReclaimPolicy": "Retain"}
        volume = manifests.csi_volume(name, "", "1Gi", "their.driver", {})
        client.create(
            kinds.VOLUME, manifests.merged(volume, {"metadata": {"annotations": notes}, "spec": spec})
        )

    def reclaim(_, change, volume):
        if volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete" and objects.name(volume) in names:
            client.delete(kinds.VOLUME.path_of(volume))

    driver = Watch(client, kinds.VOLUME, None, reclaim, print)
    Sweep(client, "short", 30).everything()
    driver.stop()

    assert [name for name in names if client.get(kinds.VOLUME.path(name=name))] == ["by-hand"]
    client.delete(kinds.VOLUME.path(name="by-hand"))


@pytest.fixture
def lone_node(theirs):
    """Adds a node that only `--node-selector=lone` selects."""

    def add(slots):
        labels = {objects.HOSTNAME: "lone", objects.OS: "linux", "lone": ""}
        ready = [{"type": "Ready", "status": "True"}]
        status = {"allocatable": {"cpu": "2", "memory": "4Gi", "pods": str(slots)}, "conditions": ready}
        theirs.client.create(kinds.NODE, {"metadata": {"name": "lone", "labels": labels}, "status": status})
        return [*theirs.options, "--node-selector=lone"]

    yield add
    theirs.client.delete(kinds.POD.path("default", "stranger"), gracePeriodSeconds=0)
    theirs.client.delete(kinds.NODE.path(name="lone"))


def test_node_without_pod_slots_is_not_leased(tmp_path, lone_node):
    run = conformance_run(tmp_path, write_scenarios(tmp_path, BYSTANDER), *lone_node(slots=1))

    assert "10 pod slots free, and there are 0" in run.cases["mine.bystander"]["reason"]


@pytest.mark.parametrize(
    ("mishap", "says"),
    [
        ("deletion", "Node lone was deleted"),
        ("failure", "stopped being Ready"),
        ("stranger", "was preempted"),
    ],
)
@pytest.mark.long
def test_outside_cause_is_an_error(tmp_path, theirs, lone_node, mishap, says):
    client, node, options = theirs.client, kinds.NODE.path(name="lone"), lone_node(slots=110)
    stranger = manifests.pod_spec(main=container({"cpu": "2"})) | {"nodeSelector": {"lone": ""}}
    mishaps = {
        "deletion": lambda: client.delete(node),
        "failure": lambda: client.patch(
            f"{node}/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        ),
        "stranger": lambda: client.create(
            kinds.POD, {"metadata": {"name": "stranger"}, "spec": stranger}, "default"
        ),
    }

    def interfere(_, change, pod):
        if objects.name(pod) == "bystander" and objects.bound_node(pod):
            mishaps.pop(mishap, str)()

    watch = Watch(client, kinds.POD, None, interfere, print)
    run = conformance_run(tmp_path, write_scenarios(tmp_path, BYSTANDER), *options)
    watch.stop()

    assert run.outcomes == {"mine.bystander": "error"}, run.output
    assert says in run.cases["mine.bystander"]["reason"]


@pytest.fixture
def their_class(theirs):
    """Its provisioner, like the real one, takes a claim up once the volume controller has handed it over."""
    client, asked = theirs.client, []
    manifest = {"metadata": {"name": "theirs"}, "provisioner": "their.driver"}
    client.create(kinds.STORAGE_CLASS, manifest | {"volumeBindingMode": "WaitForFirstConsumer"})

    def provision(_, change, claim):
        notes, name = objects.annotations(claim), f"pvc-{objects.uid(claim)}"
        if change == "DELETED":
            client.delete(kinds.VOLUME.path(name=name))
        elif notes.get("volume.kubernetes.io/storage-provisioner") == "their.driver" and name not in asked:
            asked.append(name)
            topology = {objects.HOSTNAME: objects.selected_node(claim) or "a"}
            volume = manifests.csi_volume(
                name, claim["spec"]["storageClassName"], "1Gi", "their.driver", topology
            )
            volume["spec"]["claimRef"] = manifests.claim_reference(claim)
            client.create(kinds.VOLUME, volume)

    watch = Watch(client, kinds.CLAIM, None, provision, print)
    yield asked
    watch.stop()
    client.delete(kinds.STORAGE_CLASS.path(name="theirs"))


@pytest.mark.long
def test_their_class_serves_held_and_immediate_claims(tmp_path, theirs, their_class):
    before = census(theirs.client)
    vouched = "--feature-gates=kube-scheduler:NominatedNodeNameForExpectation=false"
    held, deleted = "nomination.published-during-prebind[gate=off]", "binding.claim-deleted[gate=off]"
    scenarios = [ROOT / "scenarios", write_scenarios(tmp_path, IMMEDIATE)]
    only = [f"--only={id}" for id in (held, deleted, "mine.*")]

    run = conformance_run(tmp_path, *scenarios, *theirs.options, "--storage-class=theirs", vouched, *only)

    assert run.report["result"] == "success", run.output
    assert {each["storage"] for each in run.report["clusters"]} == {"class theirs"}
    assert run.report["clusters"][0]["simulated"] == ["webhook that holds claims"]
    assert their_class
    assert not differences(before, census(theirs.client))


def test_class_with_an_unclaimed_volume_is_refused(tmp_path, theirs):
    theirs.client.create(kinds.STORAGE_CLASS, {"metadata": {"name": "mixed"}, "provisioner": "their.driver"})
    theirs.client.create(kinds.VOLUME, manifests.csi_volume("spare", "mixed", "1Gi", "their.driver", {}))

    run = conformance_run(tmp_path, *theirs.options, "--storage-class=mixed")

    assert run.status == 2
    assert "has an unclaimed volume, spare" in run.output


@pytest.mark.long
def test_clean_touches_a_cluster_only_if_it_is_named(tmp_path, theirs):
    own = Client(transport(theirs.client.configuration, None))
    for run in ("aaaaaa", "bbbbbb"):
        own.labels = {objects.RUN: run}
        own.create(kinds.NAMESPACE, {"metadata": {"name": f"conformance-{run}-0"}})
    variables = private_tmp(tmp_path)
    (abandoned := tmp_path / "tmp/conformance-killed").mkdir()
    note = {"kubeconfig": str(theirs.kubeconfig), "context": "local", "run": "aaaaaa"}
    os.close(owners.claim(abandoned))
    owners.write_note(abandoned, note)

    def left_after(*options):
        cleaned = execute([CONFORMANCE, "clean", *options], tmp_path, **variables)
        assert cleaned.status == 0, cleaned.output
        found = theirs.client.items(kinds.NAMESPACE, labels=objects.RUN)
        return [objects.labels(each)[objects.RUN] for each in found], cleaned.output

    runs, said = left_after()
    assert (runs, "conformance clean --kubeconfig" in said) == (["aaaaaa", "bbbbbb"], True)
    runs, said = left_after(*theirs.options[1:])
    assert (runs, "--run-id bbbbbb" in said, abandoned.exists()) == (["bbbbbb"], True, False)
    assert left_after(*theirs.options[1:], "--run-id=bbbbbb")[0] == []


@pytest.mark.parametrize(
    ("argument", "says"),
    [
        ("--context=locl", "Did you mean local?"),
        ("--kube-version=1.33", "this cluster runs 1.34.3"),
        ("--feature-gates=ClearingNominatedNodeNameAfterBinding=true", "this cluster has it off"),
        ("--node-selector=pool=none", "matches no node"),
        ("--node-selector=a b", "is not a label selector"),
        ("--storage-class=fast", "is not on this cluster"),
        ("-n2", "Leave out -n"),
    ],
)
def test_bad_options(tmp_path, theirs, argument, says):
    run = execute([CONFORMANCE, "run", "--out=out", *theirs.options, argument], tmp_path)

    assert (run.status, run.out.exists()) == (2, False), run.output
    assert says in run.output
