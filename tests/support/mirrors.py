"""Stand-ins on loopback or on disk for the places that programs come from."""

import functools
import hashlib
import io
import json
import platform
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from conformance.base.components import KUBE_COMPONENTS

SUBDIR, ARCHITECTURE = {"x86_64": ("linux-64", "amd64"), "aarch64": ("linux-aarch64", "arm64")}[
    platform.machine()
]


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        self.folder, self.requests = folder, []
        self.cut = set()
        """Names of files whose download breaks off halfway."""
        folder.mkdir()
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        content = source.read()
        output.write(
            content[: len(content) // 2] if self.path.rpartition("/")[2] in self.server.cut else content
        )

    def log_request(self, *_):
        if self.command == "GET":
            self.server.requests.append(self.path)

    def log_message(self, *_):
        pass


class Channel(Server):
    """A conda channel, in which each program's content is its version."""

    def __init__(self, folder, versions):
        super().__init__(folder)
        packages = dict(self._package(version) for version in versions)
        (folder / "noarch").mkdir()
        for subdir, listed in ((SUBDIR, packages), ("noarch", {})):
            index = {"info": {"subdir": subdir}, "packages": listed, "packages.conda": {}}
            (folder / subdir / "repodata.json").write_text(json.dumps(index))

    def _package(self, version):
        record = {"name": "kubernetes-server", "version": version, "build": "0", "build_number": 0}
        programs = [f"bin/{name}" for name in (*KUBE_COMPONENTS, "kubelet")]
        files = dict.fromkeys(programs, version)
        files |= {"info/index.json": json.dumps(record), "info/files": "\n".join(programs)}
        path = self.folder / SUBDIR / f"kubernetes-server-{version}-0.tar.bz2"
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path, "w:bz2") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(content), 0o755
                archive.addfile(member, io.BytesIO(content.encode()))
        return path.name, record | {"subdir": SUBDIR, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


class ReleaseMirror(Server):
    def publish(self, version, contents=None, stable=False):
        """`contents` by program; by default the version."""
        folder = self.folder / f"release/v{version}/bin/linux/{ARCHITECTURE}"
        folder.mkdir(parents=True)
        for name in KUBE_COMPONENTS:
            content = (contents[name] if contents else version).encode()
            (folder / name).write_bytes(content)
            (folder / f"{name}.sha256").write_text(hashlib.sha256(content).hexdigest())
        if stable:
            (self.folder / f"release/stable-{version.rpartition('.')[0]}.txt").write_text(f"v{version}\n")
        return folder


def publish_module(proxy, module, version, files):
    """Add a Go module to a folder that GOPROXY can name."""
    folder = proxy / module / "@v"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "list").open("a") as listing:
        print(version, file=listing)
    (folder / f"{version}.info").write_text(json.dumps({"Version": version}))
    (folder / f"{version}.mod").write_text(files["go.mod"])
    with zipfile.ZipFile(folder / f"{version}.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"{module}@{version}/{name}", content)
