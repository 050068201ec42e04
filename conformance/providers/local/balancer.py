"""The fake load balancer in front of two API servers."""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from conformance.providers.credentials import LOOPBACK
from conformance.relay.api import shut


class Balancer(socketserver.ThreadingTCPServer):
    """A fake load balancer, which passes a new connection's bytes to the first API server that is ready."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int, ready_ports: Callable[[], list[int]]) -> None:
        super().__init__((LOOPBACK, port), socketserver.BaseRequestHandler)
        self._ready_ports = ready_ports
        self._clients: dict[socket.socket, int] = {}
        threading.Thread(target=self.serve_forever, args=[0.1], name="balancer", daemon=True).start()

    def drop(self, port: int) -> None:
        """Close the connections that go to the API server on this port."""
        shut(*(client for client, server_port in list(self._clients.items()) if server_port == port))

    def finish_request(self, request: Any, client_address: object) -> None:
        if not (ports := self._ready_ports()):
            return
        with suppress(OSError), socket.create_connection((LOOPBACK, ports[0])) as server:
            self._clients[request] = ports[0]
            answers = threading.Thread(target=_pass_on, args=[server, request], daemon=True)
            answers.start()
            _pass_on(request, server)
            answers.join()
            del self._clients[request]


def _pass_on(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    shut(source, sink)
