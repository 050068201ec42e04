"""Negative controls for the check that stored objects are kept and can be read."""

from base64 import b64encode

import pytest

from conformance.base.errors import ExpectationFailed


def test_a_lost_object_is_named(world):
    claim = world.static_storage().claim()

    with pytest.raises(ExpectationFailed, match="PersistentVolumeClaim claim-1"), world.keeping_objects():
        claim.delete()
        claim.wait_gone()


def test_an_object_that_does_not_decode_is_a_failure(world, session):
    etcd = session.cluster._components["etcd"].client
    # Events have no cache, so nothing else trips over this one.
    key = {"key": b64encode(b"/registry/events/elsewhere/garbage").decode()}

    with pytest.raises(ExpectationFailed, match="every stored Event to be readable"), world.keeping_objects():
        etcd.request("POST", "/v3/kv/put", {**key, "value": b64encode(b"k8s\0garbage").decode()})
    etcd.request("POST", "/v3/kv/deleterange", key)
