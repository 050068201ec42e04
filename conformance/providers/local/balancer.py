"""Fakes the load balancer in front of two API servers. It passes bytes on, so TLS stays end to end."""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from conformance.providers.credentials import LOOPBACK

_CHUNK = 1 << 16


class Balancer(socketserver.ThreadingTCPServer):
    """Sends each new connection to the first API server that is ready, until that server stops."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int, ready_ports: Callable[[], list[int]]) -> None:
        super().__init__((LOOPBACK, port), socketserver.BaseRequestHandler)
        self._ready_ports = ready_ports
        self._clients: dict[socket.socket, int] = {}
        threading.Thread(target=self.serve_forever, args=[0.1], name="balancer", daemon=True).start()

    def drop(self, port: int) -> None:
        """End the connections to a server that has stopped, so that no new request is sent down one."""
        for client, served_by in list(self._clients.items()):
            if served_by == port:
                _shut(client)

    def close(self) -> None:
        self.shutdown()
        self.server_close()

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
        while chunk := source.recv(_CHUNK):
            sink.sendall(chunk)
    _shut(source)
    _shut(sink)


def _shut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
