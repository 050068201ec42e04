"""A container registry on loopback that can only be pulled from, and wants a login."""

import base64
import hashlib
import json
import shutil
import tarfile
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOGIN = base64.b64encode(b"user:password").decode()
_TYPE = "application/vnd.oci.image"


class Registry(ThreadingHTTPServer):
    def __init__(self, folder):
        self.folder, self.manifests, self.pulls = folder, {}, []
        folder.mkdir()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def publish(self, name, archive):
        """From what `docker save` writes. It returns the digest."""
        with tarfile.open(archive) as saved:
            (listed,) = json.load(saved.extractfile("manifest.json"))
            manifest = {
                "schemaVersion": 2,
                "mediaType": f"{_TYPE}.manifest.v1+json",
                "config": self._blob(saved, listed["Config"], "config.v1+json"),
                "layers": [self._blob(saved, each, "layer.v1.tar") for each in listed["Layers"]],
            }
        content, (repository, tag) = json.dumps(manifest).encode(), name.split(":")
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        (self.folder / digest).write_bytes(content)
        self.manifests |= {f"/v2/{repository}/manifests/{each}": digest for each in (tag, digest)}
        return digest

    def _blob(self, saved, member, kind):
        digest = f"sha256:{hashlib.file_digest(saved.extractfile(member), 'sha256').hexdigest()}"
        with (self.folder / digest).open("wb") as blob:
            shutil.copyfileobj(saved.extractfile(member), blob)
            return {"mediaType": f"{_TYPE}.{kind}", "digest": digest, "size": blob.tell()}


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """Returns the file that a GET is to send."""
        digest = self.server.manifests.get(self.path) or self.path.partition("/blobs/")[2]
        file = None
        if self.headers["Authorization"] != f"Basic {LOGIN}":
            self.send_response(HTTPStatus.UNAUTHORIZED)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
        elif digest:
            file = self.server.folder / digest
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"{_TYPE}.manifest.v1+json")
            self.send_header("Docker-Content-Digest", digest)
        else:
            self.send_response(HTTPStatus.OK if self.path == "/v2/" else HTTPStatus.NOT_FOUND)
        self.send_header("Content-Length", str(file.stat().st_size if file else 0))
        self.end_headers()
        return file

    def do_GET(self):
        if file := self.do_HEAD():
            if "/manifests/" in self.path:
                self.server.pulls.append(self.path.removeprefix("/v2/").partition("/manifests/")[0])
            with file.open("rb") as content:
                shutil.copyfileobj(content, self.wfile)

    def log_message(self, *_):
        pass
