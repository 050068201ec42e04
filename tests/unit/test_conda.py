"""The conda source, against a channel on loopback."""

import functools
import hashlib
import io
import json
import platform
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import KUBE_COMPONENTS
from conformance.base.versions import Version
from conformance.binaries.conda import CACHE_VARIABLE, CHANNEL_VARIABLE, CondaSource

SUBDIR = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[platform.machine()]


class Channel(ThreadingHTTPServer):
    def __init__(self, folder):
        self.folder, self.downloads = folder, []
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        packages = dict(self._package(version) for version in ("1.28.0", "1.33.1", "1.33.4", "1.34.3"))
        (folder / "noarch").mkdir()
        for subdir, listed in ((SUBDIR, packages), ("noarch", {})):
            index = {"info": {"subdir": subdir}, "packages": listed, "packages.conda": {}}
            (folder / subdir / "repodata.json").write_text(json.dumps(index))
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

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


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        if self.command == "GET" and self.path.endswith(".tar.bz2"):
            self.server.downloads.append(self.path)


@pytest.fixture
def channel(tmp_path, monkeypatch):
    channel = Channel(tmp_path / "channel")
    monkeypatch.setenv(CHANNEL_VARIABLE, f"http://127.0.0.1:{channel.server_port}")
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "my cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield channel
    channel.close()


def scheduler_of(version):
    _, paths = CondaSource(print).kubernetes(Version.parse(version))
    return paths["kube-scheduler"].read_text()


def test_a_minor_means_its_newest_patch(channel):
    assert scheduler_of("1.33") == "1.33.4"
    assert scheduler_of("1.33.1") == "1.33.1"


def test_parallel_runs_download_once(channel):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(scheduler_of, ["1.34.3"] * 4)) == {"1.34.3"}
    assert len(channel.downloads) == 1


def test_works_offline_afterwards(channel):
    scheduler_of("1.33.1")
    channel.close()

    assert scheduler_of("1.33.1") == "1.33.1"
    assert scheduler_of("1.33") == "1.33.1"
    with pytest.raises(SetupError, match=r"not in the cache \(which has 1\.33\.1\)"):
        scheduler_of("1.34.3")


def test_a_package_with_the_wrong_checksum_is_not_kept(channel, tmp_path):
    good, other = (channel.folder / SUBDIR / f"kubernetes-server-{v}-0.tar.bz2" for v in ("1.33.4", "1.33.1"))
    good.write_bytes(other.read_bytes())

    with pytest.raises(SetupError, match="Could not fetch"):
        scheduler_of("1.33.4")
    assert not list((tmp_path / "my cache").rglob("kube-scheduler"))


def test_a_damaged_cache_is_mended(channel, tmp_path):
    scheduler_of("1.34.3")
    next((tmp_path / "my cache").rglob("kube-scheduler")).unlink()

    assert scheduler_of("1.34.3") == "1.34.3"


@pytest.mark.parametrize(
    ("wanted", "nearest"), [("1.33.9", "1.33.4"), ("1.43", "1.34.3"), ("1.28", "1.33.4")]
)
def test_an_unknown_version_names_the_nearest(channel, wanted, nearest):
    with pytest.raises(UsageError, match=rf"Did you mean {nearest}\?"):
        scheduler_of(wanted)
