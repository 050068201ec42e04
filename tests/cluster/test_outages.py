"""Every fake outlasts a dropped connection and an API server's restart, and still reports a real error."""

import threading
from collections import Counter
from dataclasses import replace

import pytest

from conformance import Ability, Experiment, Row, SetupError
from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.backends.nodes.kubelet import Heartbeats
from conformance.providers.spec import ClusterSpec
from conformance.relay.api import ApiRelay, ApiResponse, Fault

UNDER_LOAD = ClusterSpec(needs={*Experiment.NEEDS, Ability.RESTART_COMPONENT})


class FirstTriesFail(Fault):
    """Each request fails in one way until it has been sent `times` times."""

    times = 1

    def __init__(self):
        self.tries = Counter()

    def answers(self, request, send):
        self.tries[key := repr(request)] += 1
        return send(request) if self.tries[key] % (self.times + 1) == 0 else self.fail(request, send)


class LosesRequests(FirstTriesFail):
    def fail(self, request, send):
        raise ConnectionResetError


class LosesAnswers(FirstTriesFail):
    def fail(self, request, send):
        send(request)
        raise ConnectionResetError


class IsStarting(FirstTriesFail):
    statuses = (401, 403, 429, 500, 503)
    times = len(statuses)

    def answers(self, request, send):
        return ApiResponse(500, b"not ready") if request.path == "/readyz" else super().answers(request, send)

    def fail(self, request, send):
        return ApiResponse.of_failure(self.statuses[self.tries[repr(request)] % self.times], "Starting")


class Intercepts(Fault):
    """`answer` takes the place of the API server for one verb on volumes."""

    def __init__(self, method, answer):
        self._method, self._answer = method, answer

    def answers(self, request, send):
        is_wanted = request.method == self._method and "/persistentvolumes" in request.path
        return self._answer(request, send) if is_wanted else send(request)


every_fault = pytest.mark.parametrize("fault", [LosesRequests, LosesAnswers, IsStarting])


@pytest.fixture
def spec():
    return ClusterSpec(needs={Ability.SCRIPT_ATTACHER, Ability.HOLD_FILTER, Ability.RESTART_COMPONENT})


@pytest.fixture
def relay(session, monkeypatch):
    """The requests of the fakes' own threads go through it. The test's and the watches' do not."""
    client, own = session.cluster.client, session.cluster._wiring.credentials
    relay = ApiRelay(client.configuration.host, own.authority, own.admin, own.serving)
    relayed, direct = Client.with_certificate(relay.url, own.authority, own.admin), client.open

    def route(*arguments):
        thread = threading.current_thread()
        is_direct = thread is threading.main_thread() or thread.name.startswith(("watch", "pods"))
        return (direct if is_direct else relayed.open)(*arguments)

    monkeypatch.setattr(client, "open", route)
    monkeypatch.setattr(client, "pause_s", lambda *_: 0.01)
    yield relay
    session.finalize()
    relayed.close()
    relay.close()


def published(session):
    return sorted(
        int(objects.quantity(each["capacity"])) for each in session.cluster.client.items(kinds.CAPACITY)
    )


@every_fault
def test_provisioner_attacher_kubelet_and_extender(world, session, relay, fault):
    relay.fault = fault()
    (node,) = world.nodes(1)
    world.scheduler.add_extender(binds=True)
    storage = world.zonal_disks(hold=True)
    claim = storage.claim()
    pod = world.pod(claims=[claim])

    storage.reject(claim)
    storage.release(claim)
    volume = claim.wait_bound()
    pod.wait_running()
    pod.delete()
    pod.wait_gone()
    claim.delete()
    volume.wait_gone()

    claim.expect_selections(node, None, node)
    reasons = Counter(each["reason"] for each in session.cluster.client.items(kinds.EVENT, world.namespace))
    assert (reasons["ProvisioningFailed"], reasons["ProvisioningSucceeded"], reasons["Scheduled"]) == (
        1,
        1,
        1,
    )


@every_fault
def test_node_group_and_its_capacity(world, session, relay, fault):
    relay.fault = fault()
    world.storage(pool="1Gi", tracking=True)
    group = world.node_group("zone-a")

    session.cluster.client.create(kinds.NODE, group.node("new"))

    assert world.history.wait(lambda: group.ready, world.timeout_s) == ["new"]
    assert published(session) == [2**30]
    session.cluster.client.delete(kinds.NODE.path(name="new"))
    assert world.history.wait(lambda: not world.history.all(kinds.CAPACITY), world.timeout_s)


def test_heartbeats_go_on_after_a_refusal_at_start(world, session, relay):
    relay.fault = fault = IsStarting()
    scope, renewals = session.scope, threading.Semaphore(0)
    heartbeats = Heartbeats(scope, lambda node: renewals.release() or True)
    heartbeats._interval_s = 0

    heartbeats.renew("node-1")

    assert all(renewals.acquire(timeout=world.timeout_s) for _ in range(3))
    assert fault.tries
    relay.fault = Fault()


@pytest.mark.parametrize("spec", [UNDER_LOAD], ids=["bulk"])
def test_bulk_storage(world, session, relay):
    relay.fault = LosesAnswers()
    run = Experiment(world, Row(nodes=1, pods=3))

    run.add([2**30] * 3)
    run.expect_placed()
    run.delete(run.bound)

    def is_free():
        return [objects.quantity(each["capacity"]) for each in world.history.all(kinds.CAPACITY)] == [
            100 * 2**30
        ]

    assert world.history.wait(lambda: is_free() and not world.history.all(kinds.VOLUME), world.timeout_s)


@pytest.mark.parametrize("spec", [UNDER_LOAD], ids=["bulk"])
def test_api_server_is_killed_before_it_has_answered_a_delete(world, relay):
    """`delete` returns once the watch shows the deletion, which can be before the fake has its answer."""
    is_killed = threading.Event()

    def answer_never(request, send):
        relay.fault = Fault()
        send(request)
        is_killed.wait(world.timeout_s)
        raise ConnectionResetError

    relay.fault = Intercepts("DELETE", answer_never)
    run = Experiment(world, Row(nodes=1, pods=2))
    run.add([60 * 2**30])
    run.delete(run.bound)

    with world.api_server.stopped():
        is_killed.set()
    world.controller_manager.restart()
    world.scheduler.restart()

    # It fits only if the first volume's room was given back.
    run.add([60 * 2**30])
    run.expect_placed()


@pytest.mark.parametrize("status", [401, 403, 409, 422, 500])
def test_refusal_of_a_ready_server_is_an_error(session, relay, status):
    relay.fault = Intercepts("DELETE", lambda *_: ApiResponse.of_failure(status, "Refused"))
    session.world.nodes(1)
    claim = session.world.storage(immediate=True).claim()
    volume = claim.wait_bound()

    claim.delete()

    with pytest.raises(SetupError, match=f"The fake provisioner broke on .* refused with {status}"):
        volume.wait_gone()


def test_waiting_fake_can_be_stopped(world, relay):
    is_asked = threading.Event()

    def drop(request, send):
        is_asked.set()
        raise ConnectionResetError

    relay.fault = Intercepts("POST", drop)
    world.nodes(1)
    storage = world.static_storage(immediate=True)
    manifest = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": storage.driver}
    provisioner = world.provisioner(world.create(manifest | {"metadata": {"name": world.namespace}}))
    storage.claim(spec={"storageClassName": world.namespace})
    assert is_asked.wait(world.timeout_s)

    provisioner.stop()

    assert world.history.abort_reason is None


def test_scenario_does_not_wait_for_a_server_that_it_has_stopped(session):
    client = session.scope.fakes_client
    client._timeouts = replace(client._timeouts, wait_s=0.5)
    session.world.api_server.stop()

    with pytest.raises(SetupError, match="got no answer"):
        session.world.nodes(1)
