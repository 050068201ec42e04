"""A fake actor outlives an outage, and nothing else is hidden by its retries."""

import threading

import pytest

from conformance.api.client import ApiError, Unreachable
from conformance.backends.loop import Loop
from conformance.history.recorder import Recorder

ETCD_IS_DOWN = "rpc error: code = Unavailable desc = error reading from server: EOF"


@pytest.fixture
def recorder(tmp_path):
    recorder = Recorder(None, "namespace", tmp_path / "history.jsonl", "scenario")
    yield recorder
    recorder.close()


@pytest.fixture
def loop(recorder):
    loop = Loop("provisioner", recorder)
    yield loop
    loop.stop()


def failing_once(error, done):
    errors = [error]

    def handle(name):
        if errors:
            raise errors.pop()
        done.set()

    return handle


@pytest.mark.parametrize(
    "error", [Unreachable("no answer"), ApiError("POST", 500, ETCD_IS_DOWN), ApiError("POST", 504, "Timeout")]
)
def test_work_is_done_after_an_outage(loop, recorder, error):
    done = threading.Event()

    loop.queue(failing_once(error, done), "claim-1")

    assert done.wait(20)
    assert recorder.abort_reason is None


@pytest.mark.parametrize("error", [ApiError("POST", 500, "failed calling webhook"), KeyError("spec")])
def test_any_other_error_is_reported(loop, recorder, error):
    loop.queue(failing_once(error, threading.Event()), "claim-1")

    assert recorder.wait(lambda: recorder.abort_reason, 20).startswith(
        "The fake provisioner broke on claim-1"
    )
