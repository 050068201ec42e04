import re
import ssl
import threading
from http.client import HTTPSConnection

import psutil
import pytest

from conformance import NOMINATE
from conformance.api import gauges, kinds
from conformance.base.data import KNOWN_DEFECTS
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.versions import reports_progress
from conformance.history.format import read_history
from conformance.providers.spec import ClusterSpec
from conformance.results.defects_file import read_defects

PROGRAMS = {"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"}


def listening():
    return {
        child.name(): [each.laddr for each in child.net_connections() if each.status == psutil.CONN_LISTEN]
        for child in psutil.Process().children()
        if child.name() in PROGRAMS
    }


def test_listens_on_loopback_only(world):
    world.scheduler.start()

    assert {name: {each.ip for each in found} for name, found in listening().items()} == {
        name: {"127.0.0.1"} for name in PROGRAMS
    }


def test_killed_etcd_starts_again(world):
    world.etcd.restart()

    assert world.client.get(kinds.NAMESPACE, world.namespace)


def test_api_server_wants_the_runs_own_credentials(world):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = HTTPSConnection(*listening()["kube-apiserver"][0], context=context)

    connection.request("GET", "/api/v1/pods")

    with connection.getresponse() as answer:
        assert answer.status == 401
    connection.close()


def test_scheduler_has_only_its_own_role(session):
    def may(verb, resource):
        spec = {"user": "system:kube-scheduler", "resourceAttributes": {"verb": verb, "resource": resource}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return session.cluster.client.request("POST", path, {"spec": spec})["status"]["allowed"]

    assert (may("list", "nodes"), may("delete", "nodes")) == (True, False)


def test_a_wait_sees_a_state_that_has_already_passed(world, session):
    (node,) = world.nodes(1)
    pod = world.pod(spec={"schedulerName": "nobody"})
    client, path = session.cluster.client, kinds.POD.path(world.namespace, pod.name)
    for nominee in (node.name, None):
        client.patch(f"{path}/status", {"status": {"nominatedNodeName": nominee}})
    pod.expect_nominations(node, None)

    pod.wait_nominated(node)
    with pytest.raises(ExpectationFailed, match="to have been never set, but it was node-1, then cleared"):
        pod.expect_nominations()


def test_record_goes_on_across_an_api_server_restart(world, session):
    world.nodes(1)

    world.api_server.restart()
    world.nodes(1)

    assert session.conclude(None) is None
    changes = [each for each in read_history(session.history) if each.get("kind") == "Node"]
    assert [each["object"]["metadata"]["name"] for each in changes] == ["node-1", "node-2"]


def test_changes_that_the_watch_cannot_resume_over_are_replayed(world, session, monkeypatch):
    (node,) = world.nodes(1)
    client, reconnect = session.cluster.client, threading.Event()
    open_request, start = client.open, session.cluster.start

    def late_to_watch(method, path, body=None, query=None, *rest):
        if "watch" in (query or {}):
            reconnect.wait()
        return open_request(method, path, body, query, *rest)

    def start_write_and_restart(component, launch):
        """The second start forgets the writes, which no watch has shown."""
        start(component, launch)
        for turn in "123":
            client.patch(kinds.NODE.path(name=node.name), {"metadata": {"labels": {"turn": turn}}})
        facts = start(component, launch)
        reconnect.set()
        return facts

    monkeypatch.setattr(client, "open", late_to_watch)
    monkeypatch.setattr(session.cluster, "start", start_write_and_restart)
    try:
        world.api_server.restart()
    finally:
        reconnect.set()

    assert [each["metadata"]["labels"].get("turn") for each in node.past()] == [None, "1", "2", "3"]


def test_a_restart_with_another_program_is_reported(world, session, programs, tmp_path):
    other = tmp_path / "my scheduler"
    other.write_text(f'#!/bin/sh\ntouch "$0.ran"\nexec "{programs["kube-scheduler"].path}" "$@"\n')
    other.chmod(0o755)

    world.scheduler.restart(release=other, gates={NOMINATE: True})
    (tmp_path / "my scheduler.ran").unlink()
    world.scheduler.restart()

    assert (tmp_path / "my scheduler.ran").exists()
    assert [each["gates"] for each in session.report.restarts] == [{"NominatedNodeNameForExpectation": True}]


def test_record_that_cannot_be_finished_is_no_pass(session):
    session.world.api_server.stop()

    verdict = session.conclude(None)

    assert isinstance(verdict, SetupError)
    assert "has a gap" in str(verdict)


LONG_BACKOFF = {"podInitialBackoffSeconds": 600, "podMaxBackoffSeconds": 600}


@pytest.mark.parametrize("spec", [ClusterSpec(scheduler=LONG_BACKOFF)])
def test_scheduler_tells_its_queue_and_backoff(session, world):
    world.nodes(1)
    world.pod("parked", spec={"nodeSelector": {"no": "such-node"}}).wait_refused()
    inspection = session.cluster.inspect()
    assert inspection.scheduler_queue_length() == 0

    with world.denying("pods/binding", "backing-off"):
        world.pod("backing-off").wait_attempt_failed()

    assert inspection.scheduler_queue_length() == 1
    assert inspection.longest_backoff_s() == 600


def test_the_api_server_serves_consistent_reads_from_its_cache(session, programs):
    """On etcd 3.4.16 it would go to etcd for each."""
    if not reports_progress(programs["etcd"].version):
        pytest.skip("Needs Go, to build the release's etcd.")
    session.cluster.client.items(kinds.POD, labels="a=b")

    metrics = session.cluster.client.read("GET", "/metrics", None, {}).decode()

    assert re.search(
        r'apiserver_watch_cache_consistent_read_total\{.*resource="pods".*success="true"', metrics
    )


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_gauge_that_counts_a_deleted_pod_fails_a_release_that_is_not_known_for_it(
    session, programs, monkeypatch, is_listed
):
    """The tested release really has that bug."""
    if not is_listed:
        monkeypatch.setattr(gauges, "FORGETS_DELETED_PODS", programs["kube-scheduler"].version)
    session.world.nodes(1)
    session.world.pod(share=2).wait_refused()
    session.scope.close()

    found = session.cluster.check_scheduler(session.created, 20 if is_listed else 3)

    left = 'but it had scheduler_unschedulable_pods{plugin="NodeResourcesFit"} at 1.'
    assert [(each.invariant, each.text.endswith(left)) for each in found] == (
        [] if is_listed else [("scheduler-gauges-at-zero", True)]
    )


def test_the_gauges_are_spared_only_on_releases_with_a_listed_defect():
    listed = [each for each in read_defects(KNOWN_DEFECTS) if "scheduler_unschedulable_pods" in each.summary]

    fixes = [span.fixed.numbers[:2] for each in listed for span in each.affected]
    assert max(fixes) == gauges.FORGETS_DELETED_PODS.numbers
