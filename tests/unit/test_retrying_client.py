"""Which failures a fake's client repeats. tests/cluster/test_outages.py has the rest, with a real server."""

from unittest.mock import Mock

import pytest

from conformance.api.client import ApiError, Unreachable
from conformance.backends.retrying_client import RetryingClient, Stopped
from conformance.base.timeouts import Timeouts

ETCD_IS_DOWN = "rpc error: code = Unavailable desc = error reading from server: EOF"


def client_of(read, **timeouts):
    inner = Mock(read=Mock(side_effect=read), pause_s=lambda *_: 0, labels={})
    return RetryingClient(inner, Mock(abort_reason=None), Timeouts(**timeouts))


@pytest.mark.parametrize(
    "error", [Unreachable("no answer"), ApiError("POST", 500, ETCD_IS_DOWN), ApiError("POST", 504, "Timeout")]
)
def test_outage_is_outlasted(error):
    assert client_of([error, error, error, b"answer"]).read("GET", "/path") == b"answer"


def test_server_may_become_ready_just_after_its_refusal():
    answers = [ApiError("GET", 403, "not yet ready to handle request"), b"ok", b"answer"]

    assert client_of(answers).read("GET", "/path") == b"answer"


def test_conflict_of_a_first_post_is_real():
    with pytest.raises(ApiError, match="already exists"):
        client_of([ApiError("POST", 409, "already exists")]).read(
            "POST", "/path", {"metadata": {"name": "a"}}
        )


def test_credentials_that_are_refused_for_good_are_reported():
    with pytest.raises(ApiError, match="401"):
        client_of(ApiError("GET", 401, "Unauthorized"), start_s=0.01).read("GET", "/path")


@pytest.mark.parametrize(
    ("readiness", "raised"), [(ApiError("GET", 500, "not ready"), Stopped), (b"ok", ApiError)]
)
def test_refusal_as_the_world_ends_counts_only_from_a_ready_server(readiness, raised):
    refusal = ApiError("GET", 403, "Forbidden")
    client = client_of([refusal, readiness, refusal])
    client.stop()

    with pytest.raises(raised):
        client.read("GET", "/path")
