from dataclasses import replace

import pytest

from conformance.providers.local.cluster import LocalCluster
from conformance.providers.options import ClusterOptions
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import ClusterSpec
from conformance.world.session import WorldSession


@pytest.fixture(scope="module")
def pool():
    pool = ClusterPool(LocalCluster, "test")
    yield pool
    pool.discard()


@pytest.fixture
def spec():
    return ClusterSpec()


@pytest.fixture
def session(pool, programs, spec):
    spec = replace(spec, programs=programs, options=ClusterOptions(timeout_scale=1.5))
    session = WorldSession(pool.lease(spec), "test")
    session.open()
    yield session
    session.close()
    pool.release(session.created)


@pytest.fixture
def world(session):
    """A world on a real cluster, for tests of the harness itself."""
    yield session.world
    assert session.conclude(None) is None
