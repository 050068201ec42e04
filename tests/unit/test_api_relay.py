"""The relay adds no fault of its own."""

import ssl
import threading
from contextlib import closing
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

from conformance.providers.credentials import LOOPBACK, Credentials
from conformance.relay.api import ApiRelay


class EndsIdleConnections(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PATCH(self):
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()
        self.close_connection = True


class Upstream(HTTPServer):
    def __init__(self, certificate):
        super().__init__((LOOPBACK, 0), EndsIdleConnections)
        self.closed = threading.Semaphore(0)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close_request(self, request):
        super().close_request(request)
        self.closed.release()


def test_a_write_arrives_after_the_api_server_has_ended_an_idle_connection(tmp_path):
    own = Credentials(tmp_path)
    with Upstream(own.serving) as upstream:
        relay = ApiRelay(f"https://{LOOPBACK}:{upstream.server_port}", own.authority, own.admin, own.serving)
        component = HTTPSConnection(LOOPBACK, relay.server_port, context=relay.identified)
        with closing(relay), closing(component):
            for _ in range(2):
                component.request("PATCH", "/api/v1/namespaces/a/pods/b/status")
                with component.getresponse() as response:
                    assert response.status == 200
                assert upstream.closed.acquire(timeout=20)
        upstream.shutdown()
