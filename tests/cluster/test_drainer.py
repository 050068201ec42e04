"""The reference drainer on what a rollout world does not have."""

import time
from contextlib import closing

import pytest

from conformance import Ability
from conformance.api import kinds, objects
from conformance.drainer import volumes as volumes_module
from conformance.drainer.view import View
from conformance.drainer.volumes import Volumes
from conformance.providers.spec import ClusterSpec
from tests.support.runs import CONFORMANCE, execute


@pytest.fixture
def spec():
    return ClusterSpec(needs={Ability.DRAIN})


@pytest.fixture
def drain(session, tmp_path):
    kubeconfig = session.cluster.admin_kubeconfig()
    return lambda *arguments: execute([CONFORMANCE, "drain", *arguments], tmp_path, KUBECONFIG=kubeconfig)


def test_pods_of_other_kinds(world, drain):
    (old,) = world.nodes(1)
    deployment = world.deployment(3)
    shared = world.stateful_set(
        2, claims=[world.static_storage(immediate=True).bound_claim(mode="ReadWriteMany")]
    )
    deployment.wait_ready()
    shared.wait_ready()
    bare = world.pod("bare", on=old)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d", "controller": True}
    daemon = world.pod("daemon", on=old, metadata={"ownerReferences": [owner]})
    (new,) = world.nodes(1)

    misspelt, refused = drain("nod-1"), drain(old.name)

    assert (misspelt.status, refused.status) == (2, 2)
    assert "Did you mean node-1?" in misspelt.output
    assert "No controller would replace pod" in refused.output
    old.expect_never("to be cordoned", lambda node: node["spec"].get("unschedulable"))

    bare.delete(force=True)
    drained = drain(old.name, "--settle=0.2", "--slowest=0")

    assert drained.status == 0, drained.output
    assert (drained.output.count("Evicted"), drained.output.count("Detached")) == (5, 1)
    assert {pod.wait_bound() for pod in (*deployment.wait_ready(), *shared.wait_ready())} == {new}
    daemon.expect_never_evicted()


def test_a_budget_that_never_allows_an_eviction(world, drain):
    (node,) = world.nodes(1)
    (pod,) = world.stateful_set(1, labels={"app": "a"}).wait_ready()
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "a"}}}
    world.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    )

    run = drain(node.name, "--pause-timeout=1")

    assert run.status == 1
    assert "No pod could be evicted for 1 s" in run.output
    assert "disruption budget" in run.output
    pod.expect_never_evicted()


def test_a_pod_that_keeps_coming_back(world, drain):
    (node,) = world.nodes(1)
    (first,) = world.deployment(1, rules=[{"nodeName": node.name}]).wait_ready()
    # So the node is never empty between a pod and its replacement.
    first.hold_termination()

    run = drain(node.name, "--slowest=0")

    assert run.status == 1
    assert "keeps putting pods on the cordoned node" in run.output


def test_a_detach_from_an_earlier_drain_is_waited_for(world, drain):
    (node,) = world.nodes(1)
    (pod,) = world.stateful_set(1).wait_ready()
    spec = {"attacher": "a", "nodeName": node.name, "source": {"persistentVolumeName": "stuck"}}
    world.create(
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "VolumeAttachment",
            "metadata": {"name": "a"},
            "spec": spec,
        }
    )

    run = drain(node.name, "--settle=0", "--detach-timeout=1")

    assert run.status == 1
    assert "stuck has not detached in 1 s" in run.output
    pod.expect_never_evicted()


def test_an_absence_must_hold_where_there_is_no_attachment(world, session, monkeypatch):
    (node,) = world.nodes(1)
    pod = world.pod(claims=[world.static_storage(immediate=True).bound_claim()], on=node)
    clock = type("Clock", (), {"now": time.monotonic(), "monotonic": lambda self: self.now})()
    monkeypatch.setattr(volumes_module, "time", clock)
    client, gone_at = session.cluster.client, clock.now

    with closing(View(client)) as view:
        volumes = Volumes(client, view, node.name, settle_s=10)
        (volume,) = volumes.of(pod.latest)

        def is_detached_after(seconds, listed):
            entries = [{"name": volume.name_on_node, "devicePath": ""}] * listed
            path = f"{kinds.NODE.path(name=node.name)}/status"
            written = client.patch(path, {"status": {"volumesAttached": entries}})
            assert view.wait(
                lambda: objects.version(view.current(kinds.NODE, written)) >= objects.version(written), 30
            )
            clock.now += seconds
            return volumes.is_detached(volume, gone_at)

        steps = [(60, True), (9, False), (1, True), (9, False), (2, False)]
        assert [is_detached_after(*step) for step in steps] == [False, False, False, False, True]
