"""An error in a fake is an error of the case."""

from unittest.mock import Mock

import pytest

from conformance.api.client import ApiError
from conformance.backends.loop import Fake
from conformance.history.recorder import Recorder


@pytest.fixture
def recorder(tmp_path):
    recorder = Recorder(None, "namespace", tmp_path / "history.jsonl", "scenario")
    yield recorder
    recorder.close()


@pytest.fixture
def loop(recorder):
    loop = Fake(Mock(recorder=recorder), "provisioner")
    yield loop
    loop.stop()


@pytest.mark.parametrize("error", [ApiError("POST", 500, "failed calling webhook"), KeyError("spec")])
def test_error_is_reported(loop, recorder, error):
    def handle(name):
        raise error

    loop.queue(handle, "claim-1")

    assert recorder.wait(lambda: recorder.abort_reason, 20).startswith(
        "The fake provisioner broke on claim-1"
    )
