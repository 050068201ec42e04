"""The end of a case and a write that is still under way in the relay."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from conformance.backends.injector import Injection, Injector
from conformance.relay.api import ApiRequest, ApiResponse
from conformance.relay.points import FaultName


def test_a_fault_fires_although_the_watch_shows_the_write_before_its_response():
    changed, is_applied, is_awaited = threading.Condition(), threading.Event(), threading.Event()

    def wait(holds, timeout_s):
        with changed:
            is_awaited.set()
            return changed.wait_for(holds, timeout_s)

    def wake():
        with changed:
            changed.notify_all()

    def send(request):
        is_applied.set()
        assert is_awaited.wait(60)
        return ApiResponse(201, b"{}")

    recorder = SimpleNamespace(wait=wait, wake=wake, action=print, namespaces={"ns"})
    client = SimpleNamespace(request=lambda *_, **__: {"metadata": {"resourceVersion": "1"}})
    scope = SimpleNamespace(recorder=recorder, fakes_client=client, namespace="ns", timeout_s=60)
    injector = Injector(scope, "kube-scheduler", print)
    injector.injections.append(lost := Injection(FaultName.ANSWER_LOST, lambda site: True, moment_s=0))

    with ThreadPoolExecutor() as relay:
        relay.submit(
            injector.answers, ApiRequest("POST", "/api/v1/namespaces/ns/pods/a/binding", "", {}), send
        )
        assert is_applied.wait(60)
        injector.wait_for_responses()

        assert "answered with a time-out" in lost.told
