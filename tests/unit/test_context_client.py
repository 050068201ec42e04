"""A kubeconfig's client against a server on loopback that refuses as an API server does."""

import json
import ssl
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
import urllib3
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from conformance.api import client as client_module
from conformance.api import kinds
from conformance.api.client import ApiError
from conformance.api.kubeconfig import connected
from conformance.api.watch import Watch
from conformance.base.errors import SetupError
from conformance.providers.existing.survey import api_version

EXEC = "client.authentication.k8s.io/v1"
ROOT = trustme.CA()
INTERMEDIATE = ROOT.create_child_ca()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        status, body, *headers = self.server.answer(self)
        content = json.dumps(body).encode()
        self.send_response(status)
        for header in (("Content-Length", len(content)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def cluster(tmp_path):
    @contextmanager
    def connect(answer, user=None, authority=ROOT, issuer=INTERMEDIATE):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        issuer.issue_cert("127.0.0.1").configure_cert(tls)
        ROOT.configure_trust(tls)
        tls.verify_mode = ssl.CERT_OPTIONAL
        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            server.socket, server.answer = tls.wrap_socket(server.socket, server_side=True), answer
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            authority.cert_pem.write_to_path(tmp_path / "ca.pem")
            place = {"server": f"https://127.0.0.1:{server.server_port}", "certificate-authority": "ca.pem"}
            content = {
                "clusters": [{"name": "c", "cluster": place}],
                "users": [{"name": "u", "user": user or {"token": "t"}}],
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            }
            (tmp_path / "config").write_text(yaml.safe_dump(content))
            try:
                with connected(tmp_path / "config", "c") as client:
                    yield client
            finally:
                server.shutdown()

    return connect


class Plugin:
    def __init__(self, folder):
        self._folder = folder
        (folder / "plugin").write_text("#!/bin/sh\necho >> runs\ncat credential.json\n")
        (folder / "plugin").chmod(0o755)
        self.user = {"exec": {"apiVersion": EXEC, "command": "./plugin"}}

    def gives(self, **status):
        credential = {"apiVersion": EXEC, "kind": "ExecCredential", "status": status}
        (self._folder / "credential.json").write_text(json.dumps(credential))

    @property
    def runs(self):
        return len((self._folder / "runs").read_text())


def echo(request):
    return 200, {"token": request.headers["Authorization"]}


def only_new(request):
    return (200 if request.headers["Authorization"] == "Bearer new" else 401), {}


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_plugin_runs_again_only_once_its_token_has_expired(tmp_path, cluster, monkeypatch):
    (plugin := Plugin(tmp_path)).gives(token="old", expirationTimestamp=in_seconds(200))

    with cluster(echo, plugin.user) as client:
        plugin.gives(token="new", expirationTimestamp=in_seconds(3600))
        before = {client.get("/")["token"] for _ in range(5)}
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 201)
        after = {client.get("/")["token"] for _ in range(5)}

    assert (before, after, plugin.runs) == ({"Bearer old"}, {"Bearer new"}, 2)


def test_401_reruns_the_plugin_once(tmp_path, cluster):
    (plugin := Plugin(tmp_path)).gives(token="old")

    with cluster(only_new, plugin.user) as client:
        with pytest.raises(ApiError, match="401"):
            client.get("/")
        plugin.gives(token="new")

        assert (client.get("/"), client.get("/"), plugin.runs) == ({}, {}, 3)


def test_rotated_token_file_is_read_again(tmp_path, cluster, monkeypatch):
    (tmp_path / "token").write_text("old\n")

    with cluster(echo, {"tokenFile": "token"}) as client:
        (tmp_path / "token").write_text("new\n")
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 61)

        assert client.get("/")["token"] == "Bearer new"


def test_rotated_certificate_of_a_plugin_is_used(tmp_path, cluster):
    def give(name):
        pem = ROOT.issue_cert(name).private_key_and_cert_chain_pem.bytes().decode()
        plugin.gives(clientCertificateData=pem, clientKeyData=pem)

    def by_certificate(request):
        return (200 if request.connection.getpeercert()["subjectAltName"] == (("DNS", "new"),) else 401), {}

    plugin = Plugin(tmp_path)
    give("old")

    with cluster(by_certificate, plugin.user) as client:
        give("new")

        assert client.get("/") == {}


def test_retry_after_is_waited_for(cluster, monkeypatch):
    answers, pauses = [(429, {}, ("Retry-After", "8")), (429, {}), (200, {})], []
    monkeypatch.setattr(client_module.time, "sleep", pauses.append)

    with cluster(lambda _: answers.pop(0)) as client:
        client.get("/")

    assert pauses == [8, 0.12]


def test_refused_watch_pauses_ever_longer_and_as_it_is_told(cluster):
    answers = [(200, {"metadata": {"resourceVersion": "1"}, "items": []}), *[(500, {})] * 3]
    pauses, done = [], threading.Event()

    with cluster(lambda _: answers.pop(0) if answers else (429, {}, ("Retry-After", "8"))) as client:

        def noted(least_s, failures, error, pause_s=client.pause_s):
            pauses.append((failures, pause_s(least_s, failures, error)))
            if len(pauses) == 4:
                done.set()
            return 0

        client.pause_s = noted
        watch = Watch(client, kinds.POD, "ns", print, print)
        assert done.wait(30)
        watch.stop()

    assert all(pause_s == 0.1 * 2**failures for failures, pause_s in pauses[:3])
    assert (max(failures for failures, _ in pauses) > 1, pauses[3][1]) == (True, 8)


@pytest.mark.parametrize("status", [401, 403, 500, 502, 503])
def test_broken_aggregated_api_is_passed_over(cluster, status):
    answers = {
        "/apis": {"groups": [{"preferredVersion": {"groupVersion": "metrics.k8s.io/v1beta1"}}]},
        "/api/v1": {"resources": [{"name": "nodes", "kind": "Node", "namespaced": False, "verbs": []}]},
    }

    with cluster(lambda each: (200, answers[each.path]) if each.path in answers else (status, {})) as client:
        assert list(client.served_kinds()) == [kinds.NODE]


def test_intermediate_authority_is_enough(cluster):
    with cluster(echo, authority=INTERMEDIATE) as client:
        assert client.get("/") == {"token": "Bearer t"}


def without_key_usage(authority):
    made = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    kept = [each for each in made.extensions if not isinstance(each.value, x509.KeyUsage)]
    validity = made.not_valid_before_utc, made.not_valid_after_utc
    builder = x509.CertificateBuilder(made.issuer, made.subject, key.public_key(), 1, *validity, kept)
    pem = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return trustme.CA.from_pem(pem, authority.private_key_pem.bytes())


def test_older_authority_is_trusted_although_python_3_13_is_strict(cluster, monkeypatch):
    older = without_key_usage(trustme.CA())
    strict = partial(urllib3.util.create_urllib3_context, verify_flags=ssl.VERIFY_X509_STRICT)
    monkeypatch.setattr(urllib3.util, "create_urllib3_context", strict)

    with cluster(echo, authority=older, issuer=older) as client:
        assert client.get("/") == {"token": "Bearer t"}


def test_other_authority_is_told_as_a_failure_of_tls(cluster):
    with cluster(echo, authority=trustme.CA()) as client, pytest.raises(SetupError, match="TLS connection"):
        api_version(client)
