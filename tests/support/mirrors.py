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
from conformance.base.versions import Version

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

    def __init__(self, folder, versions, others=()):
        """`others` are further packages, each as its name, its version and its files."""
        super().__init__(folder)
        programs = (*KUBE_COMPONENTS, "kubelet")
        servers = [("kubernetes-server", each, dict.fromkeys(programs, each)) for each in versions]
        packages = dict(self._package(*each) for each in (*servers, *others))
        for subdir, listed in ((SUBDIR, packages), ("noarch", {})):
            (folder / subdir).mkdir(exist_ok=True)
            index = {"info": {"subdir": subdir}, "packages": listed, "packages.conda": {}}
            (folder / subdir / "repodata.json").write_text(json.dumps(index))

    def _package(self, name, version, programs):
        record = {"name": name, "version": version, "build": "0", "build_number": 0}
        files = {f"bin/{program}": content for program, content in programs.items()}
        files |= {"info/index.json": json.dumps(record), "info/files": "\n".join(files)}
        path = write_programs(self.folder / SUBDIR / f"{name}-{version}-0.tar.bz2", files)
        return path.name, record | {"subdir": SUBDIR, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def write_programs(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, f"w:{path.suffix[1:]}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content.encode()))
    return path


def saying(version_line):
    """A program that only says which it is."""
    return f"#!/bin/sh\necho {version_line}\n"


class EtcdMirror(Server):
    """As etcd's releases are laid out: an archive for each platform, and one file of all their checksums."""

    def publish(self, version):
        folder, sums = self.folder / f"download/v{version}", []
        for system in ("linux-arm64", "linux-amd64", "linux-s390x"):
            name = f"etcd-v{version}-{system}"
            files = {
                f"{name}/etcd": saying(f"etcd Version: {version}") + f"# {system}",
                f"{name}/etcdctl": "",
            }
            packed = write_programs(folder / f"{name}.tar.gz", files)
            sums.append(f"{hashlib.sha256(packed.read_bytes()).hexdigest()}  {packed.name}\n")
        (folder / "SHA256SUMS").write_text("".join(sums))
        return folder


class ReleaseMirror(Server):
    def publish(self, version, contents=None, stable=False, architecture=ARCHITECTURE):
        """`contents` by program; by default the version."""
        folder = self.folder / f"release/v{version}/bin/linux/{architecture}"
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


def fetched(source, version):
    """Return the programs of the release that a source picks for this version, or for None its default."""
    return source.fetch(source.choose(version and Version.parse(version)))
