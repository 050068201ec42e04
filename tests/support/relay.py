"""A loopback relay between a real component and its API server, through which a fault acts."""

import contextlib
import json
import ssl
import threading
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: str
    body: dict | None


class Relay(ThreadingHTTPServer):
    # Informers all connect at once.
    request_queue_size = 128

    def __init__(self, kubeconfig, fault):
        super().__init__(("127.0.0.1", 0), _Handler)
        cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
        self.fault = fault
        self.upstream = urlsplit(cluster["server"]).netloc
        self.anonymous = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self.identified = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self.identified.load_cert_chain(user["client-certificate"])
        self.kubeconfig = kubeconfig | {
            "clusters": [{"name": "local", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
            "users": [{"name": "local", "user": {}}],
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        path, _, query = self.path.partition("?")
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, path, query, json.loads(content) if content else None)
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            *_, answer = (self._send(each, stack) for each in self.server.fault.sends(request))
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.end_headers()
            if answer.status != 200 or self.command != "GET" or "json" not in answer.headers["Content-Type"]:
                self.wfile.write(answer.read())
            elif "watch=true" in query:
                self._pass_events(answer)
            else:
                self._pass_listing(json.load(answer))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        """The component's own log is the evidence."""

    def _send(self, request, stack):
        token = self.headers.get("Authorization")
        context = self.server.anonymous if token else self.server.identified
        connection = HTTPSConnection(self.server.upstream, context=context)
        stack.callback(connection.close)
        headers = {"Accept": "application/json", **({"Authorization": token} if token else {})}
        if request.method == self.command:
            headers["Content-Type"] = self.headers.get("Content-Type", "application/json")
        else:
            headers["Content-Type"] = "application/merge-patch+json"
        body = None if request.body is None else json.dumps(request.body)
        connection.request(request.method, f"{request.path}?{request.query}", body, headers)
        return connection.getresponse()

    def _pass_events(self, answer):
        for line in answer:
            event = json.loads(line)
            change, item = event["type"], event["object"]
            seen = change in ("BOOKMARK", "ERROR") or self.server.fault.sees(item["kind"], change, item)
            if seen is not False:
                event["type"] = seen if isinstance(seen, str) else change
                self.wfile.write(json.dumps(event).encode() + b"\n")

    def _pass_listing(self, listing):
        if listing.get("items"):
            kind = listing["kind"].removesuffix("List")
            listing["items"] = [item for item in listing["items"] if self._is_shown(kind, "ADDED", item)]
        elif "uid" in listing.get("metadata", {}):
            self._is_shown(listing["kind"], "ADDED", listing)
        self.wfile.write(json.dumps(listing).encode())

    def _is_shown(self, kind, change, item):
        return self.server.fault.sees(kind, change, item) is not False
