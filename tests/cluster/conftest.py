import pytest

from conformance.providers.cluster import ClusterSpec
from conformance.providers.local.provider import LocalProvider
from conformance.world.session import WorldSession


@pytest.fixture(scope="module")
def provider():
    provider = LocalProvider("test", start_timeout_s=90)
    yield provider
    provider.discard()


@pytest.fixture
def spec():
    return ClusterSpec()


@pytest.fixture
def session(provider, programs, spec):
    session = WorldSession(provider.lease(programs, spec), "test", timeout_s=30)
    session.open()
    yield session
    session.close()
    provider.release(session.created)


@pytest.fixture
def world(session):
    """A world on a real cluster, for tests of the harness itself."""
    yield session.world
    assert session.conclude(None) is None
