import ssl
from http.client import HTTPSConnection

import pytest

from conformance import Ability
from conformance.providers.spec import ClusterSpec


@pytest.fixture
def spec():
    return ClusterSpec(needs={Ability.INJECT_FAULT})


def test_it_lends_nobody_an_identity(session):
    relay, credentials = session.cluster.relay("kube-scheduler"), session.cluster._wiring.credentials

    def status(path, identity=None):
        tls = ssl.create_default_context(cafile=credentials.authority)
        if identity:
            tls.load_cert_chain(identity)
        connection = HTTPSConnection(*relay.server_address, context=tls)
        try:
            connection.request("GET", path)
            with connection.getresponse() as response:
                return response.status
        finally:
            connection.close()

    assert relay.server_address[0] == "127.0.0.1"
    assert status("/api/v1/nodes", credentials.users["kube-scheduler"]) == 200
    assert status("/api/v1/secrets", credentials.users["kube-scheduler"]) == 403
    assert status("/api/v1/nodes") == status("/api/v1/nodes", credentials.admin) == 401
