"""Proxies a component's requests to its API server on loopback, so that a `Fault` can fail or delay them.

The proxy authenticates as the component only for a client that presents the component's certificate.
"""

import re
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BufferedIOBase
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import orjson
from urllib3.util import wait_for_read

from conformance.api.kinds import Object

JSON = "application/json"
"""A relayed component must be configured to send this content type, and not protobuf."""

VERSION = "@version@"
"""Stands for the resourceVersion of an event that `ApiRelay.insert` writes into a watch."""

_IS_WATCH = re.compile(r"(^|&)watch=(true|1)")


class ApiRequest(NamedTuple):
    method: str
    path: str
    query: str
    body: Any
    user_agent: str = ""


class ApiResponse(NamedTuple):
    status: int
    content: bytes
    headers: tuple[tuple[str, str], ...] = (("Content-Type", JSON),)

    @classmethod
    def of_failure(cls, status: int, reason: str) -> "ApiResponse":
        return cls(status, orjson.dumps(_failure(status, reason)))


Send = Callable[[ApiRequest], ApiResponse]


class WatchExpired(Exception):
    """A fault raises this to end a watch with 410 Gone, after which the component lists again."""


class Fault:
    """The base of all faults, which changes nothing. A method that blocks delays only its own request."""

    def answers(self, request: ApiRequest, send: Send) -> ApiResponse:
        """Return the response to a request other than a watch. `send` forwards it to the API server."""
        return send(request)

    def sees(self, kind: str, change: str, item: Object) -> bool | str | None:
        """Edit a listed or watched object in place. Return False to hide it, or a new watch event type."""
        return None

    def hears(self, resource: str, change: str, item: Object) -> None:
        """React to a watch event before the component gets it. A watch's initial events are left out."""

    def watches(self, resource: str) -> None:
        """React when the component has listed a resource and begun to watch it."""


class _Stream:
    """The events of one watch, on their way to the component."""

    def __init__(self, file: BufferedIOBase, version: str) -> None:
        self._file, self._version, self._writing = file, version, threading.Lock()
        self._is_open = True

    def send(self, change: str, item: Object) -> None:
        with self._writing:
            self._version = item["metadata"].get("resourceVersion") or self._version
            self._file.write(orjson.dumps({"type": change, "object": item}) + b"\n")

    def insert(self, lines: bytes) -> bool:
        # The component resumes its next watch at the last version that it saw, so that must be a real one.
        with self._writing, suppress(OSError):
            if self._is_open:
                self._file.write(lines.replace(VERSION.encode(), self._version.encode()))
                return True
        return False

    def close(self) -> None:
        with self._writing:
            self._is_open = False


class ApiRelay(ThreadingHTTPServer):
    # Informers all connect at once.
    request_queue_size = 128

    def __init__(self, server: str, authority: Path, identity: Path, serving: Path) -> None:
        """Start serving. `identity` is the component's certificate, and `serving` is the relay's own."""
        super().__init__(("127.0.0.1", 0), _RelayHandler)
        self.url, self.upstream = f"https://127.0.0.1:{self.server_port}", urlsplit(server).netloc
        self.authority, self.fault = authority, Fault()
        self.streams: dict[str, _Stream] = {}
        """The newest watch of each path, once it has passed on its initial events."""
        self.anonymous = ssl.create_default_context(cafile=authority)
        self.identified = ssl.create_default_context(cafile=authority)
        self.identified.load_cert_chain(identity)
        first, *_ = re.findall(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", identity.read_text(), re.DOTALL)
        self.certificate = ssl.PEM_cert_to_DER_cert(first)
        self.sockets: set[socket.socket] = set()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority)
        tls.load_cert_chain(serving)
        tls.verify_mode = ssl.CERT_OPTIONAL
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.1], name="relay", daemon=True).start()

    def insert(self, path: str, lines: bytes) -> bool:
        """Write these events into the component's watch of `path`. Return False if none is open."""
        stream = self.streams.get(path)
        return stream is not None and stream.insert(lines)

    def drop(self) -> None:
        """End every connection. A watch would not notice by itself that its component has gone."""
        self.streams.clear()
        shut(*self.sockets)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self.drop()


class _RelayHandler(BaseHTTPRequestHandler):
    """Serves one connection through its own connection to the API server. A broken request ends both."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ApiRelay
    raw_requestline: bytes
    _upstream: HTTPSConnection | None = None

    def handle(self) -> None:
        self._sockets = [self.connection]
        self.server.sockets.add(self.connection)
        try:
            with suppress(OSError, HTTPException, UnicodeDecodeError):
                self.connection.do_handshake()
                super().handle()
        finally:
            self.server.sockets.difference_update(self._sockets)
            for each in self._sockets[1:]:
                each.close()

    def _connected(self) -> HTTPSConnection:
        # The API server ends a connection that has been idle for 90 s, which makes its socket readable.
        if self._upstream and self._upstream.sock and not wait_for_read(self._upstream.sock, 0):
            return self._upstream
        relay = self.server
        is_component = self.connection.getpeercert(binary_form=True) == relay.certificate
        upstream = self._upstream = HTTPSConnection(
            relay.upstream, context=relay.identified if is_component else relay.anonymous
        )
        upstream.connect()
        self._sockets.append(upstream.sock)
        relay.sockets.add(upstream.sock)
        return upstream

    def parse_request(self) -> bool:
        """Read a Go client's request. The inherited method costs more than the rest of a question."""
        self.command, _, rest = self.raw_requestline.decode().partition(" ")
        self.path, self.request_version = rest.partition(" ")[0], self.protocol_version
        self.requestline, self.close_connection = "", False
        lines = takewhile(bytes.strip, self.rfile)
        self._headers = dict(line.decode().rstrip("\r\n").partition(": ")[::2] for line in lines)
        return True

    def relay(self) -> None:
        path, _, query = self.path.partition("?")
        content = self.rfile.read(int(self._headers.get("Content-Length", 0)))
        body = orjson.loads(content) if content else None
        request = ApiRequest(self.command, path, query, body, self._headers.get("User-Agent", ""))
        if not _IS_WATCH.search(query):
            self._answer(self.server.fault.answers(request, self._send))
            return
        with self._open(request) as response:
            if response.status == HTTPStatus.OK:
                self._pass_events(request, response)
            else:
                self._answer(_whole(response))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, format: str, *arguments: object) -> None:
        """Log nothing, since the component's own log shows its requests."""

    def _open(self, request: ApiRequest) -> HTTPResponse:
        passed_on = ("Authorization", "Content-Type", "User-Agent")
        headers = {name: self._headers[name] for name in passed_on if name in self._headers}
        accepted = self._headers.get("Accept", "").split(",")
        headers["Accept"] = ",".join(each for each in accepted if each.strip().startswith(JSON)) or JSON
        if request.method != self.command:
            headers["Content-Type"] = "application/merge-patch+json"
        body = None if request.body is None else orjson.dumps(request.body)
        upstream = self._connected()
        upstream.request(request.method, f"{request.path}?{request.query}", body, headers)
        return upstream.getresponse()

    def _send(self, request: ApiRequest) -> ApiResponse:
        response = _whole(self._open(request))
        is_json = dict(response.headers).get("Content-Type", "").startswith(JSON)
        if request.method != "GET" or response.status != HTTPStatus.OK or not is_json:
            return response
        read, sees = orjson.loads(response.content), self.server.fault.sees
        if read.get("items"):
            kind = read["kind"].removesuffix("List")
            read["items"] = [each for each in read["items"] if sees(kind, "ADDED", each) is not False]
        elif "uid" in read.get("metadata", {}):
            sees(read["kind"], "ADDED", read)
        return response._replace(content=orjson.dumps(read))

    def _answer(self, response: ApiResponse) -> None:
        # One write is one TLS record, and wakes the component once.
        headers = (*response.headers, ("Content-Length", len(response.content)))
        head = "".join(f"{name}: {value}\r\n" for name, value in headers)
        self.wfile.write(f"HTTP/1.1 {response.status} \r\n{head}\r\n".encode() + response.content)

    def _pass_events(self, request: ApiRequest, response: HTTPResponse) -> None:
        self.close_connection = True
        self.send_response_only(HTTPStatus.OK)
        self.send_header("Content-Type", response.headers["Content-Type"])
        self.send_header("Connection", "close")
        self.end_headers()
        (version,) = parse_qs(request.query).get("resourceVersion", ["0"])
        with closing(_Stream(self.wfile, version)) as stream:
            self._fill(stream, request, response)

    def _fill(self, stream: _Stream, request: ApiRequest, response: HTTPResponse) -> None:
        resource, is_listing = request.path.rpartition("/")[2], "sendInitialEvents=true" in request.query

        def begin_watching() -> None:
            self.server.streams[request.path] = stream
            self.server.fault.watches(resource)

        if not is_listing:
            begin_watching()
        for line in response:
            if not line.endswith(b"\n"):
                return
            event = orjson.loads(line)
            change, item = event["type"], event["object"]
            if change in ("BOOKMARK", "ERROR"):
                stream.send(change, item)
                if is_listing and item.get("metadata", {}).get("annotations"):
                    is_listing = False
                    begin_watching()
                continue
            try:
                if not is_listing:
                    self.server.fault.hears(resource, change, item)
            except WatchExpired:
                stream.send("ERROR", _failure(HTTPStatus.GONE, "Expired"))
                return
            if (seen := self.server.fault.sees(item["kind"], change, item)) is not False:
                stream.send(seen if isinstance(seen, str) else change, item)


def shut(*connections: socket.socket) -> None:
    """End these connections, which also wakes the threads that read from them."""
    for each in connections:
        with suppress(OSError):
            socket.socket.shutdown(each, socket.SHUT_RDWR)


def _whole(response: HTTPResponse) -> ApiResponse:
    kept = tuple(each for each in response.getheaders() if each[0] in ("Content-Type", "Retry-After"))
    return ApiResponse(response.status, response.read(), kept)


def _failure(status: int, reason: str) -> Object:
    outcome = {"status": "Failure", "code": status, "reason": reason, "message": f"{reason}, by the relay"}
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, **outcome}
