"""The fake load balancer in front of two API servers. It passes bytes on, so TLS stays end to end."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from conformance.providers.credentials import LOOPBACK

_CHUNK = 1 << 16


class Balancer:
    """A new connection goes to the first server that is ready, and stays there until that one stops."""

    def __init__(self, port: int, ready_ports: Callable[[], list[int]]) -> None:
        self._ready_ports = ready_ports
        self._listener = socket.create_server((LOOPBACK, port), backlog=256)
        self._clients: dict[socket.socket, int] = {}
        self._thread = threading.Thread(target=self._accept, name="balancer", daemon=True)
        self._thread.start()

    def drop(self, port: int) -> None:
        """End the connections to a server that has stopped, so that no new request is sent down one."""
        for client, served_by in list(self._clients.items()):
            if served_by == port:
                _shut(client)

    def close(self) -> None:
        _shut(self._listener)
        self._thread.join()
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            for port in self._ready_ports()[:1]:
                with socket.create_connection((LOOPBACK, port)) as server:
                    self._clients[client] = port
                    answers = threading.Thread(target=_pass_on, args=[server, client], daemon=True)
                    answers.start()
                    _pass_on(client, server)
                    answers.join()
                    del self._clients[client]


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
