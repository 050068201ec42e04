"""Fetches programs from Kubernetes' official downloads, or from a mirror with the same layout.

A mirror is an http://, https:// or file:// address with these files below it:

    release/stable-1.34.txt                                 holds v1.34.3; needed only to resolve a minor
    release/v1.34.3/bin/linux/amd64/kube-apiserver          also kube-scheduler and kube-controller-manager
    release/v1.34.3/bin/linux/amd64/kubectl                 for a rollout or a node image
    release/v1.34.3/bin/linux/amd64/kubelet                 also kubeadm and kube-proxy, for a node image
    release/v1.34.3/bin/linux/amd64/kube-apiserver.sha256   and likewise for each program

A mirror of etcd has download/v3.6.17/etcd-v3.6.17-linux-amd64.tar.gz, with SHA256SUMS in the same folder.

The checksums come from the same place as the programs. They detect damage, but not a malicious mirror.
"""

import hashlib
import json
import os
import platform
import re
import sys
import tarfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path

from conformance.base import timeouts
from conformance.base.components import API_SERVER, ETCD
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import CACHE_VARIABLE, KUBERNETES, PROGRAMS, Say, releases_among
from conformance.binaries.source import NEWEST, OLDEST, Source

MIRROR_VARIABLE = "CONFORMANCE_RELEASE_MIRROR"
ETCD_MIRROR_VARIABLE = "CONFORMANCE_ETCD_MIRROR"

_ETCD_RELEASES = "https://github.com/etcd-io/etcd/releases"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_ORIGIN = "origin.json"
_PROGRESS_S = 10
_CHUNK = 1 << 20
_SHA256 = r"\s*([0-9a-fA-F]{64})\b"


class ReleaseSource(Source):
    name = "release"

    def __init__(self, say: Say, list_timeout_s: float = timeouts.LIST_RELEASES_S) -> None:
        if sys.platform != "linux":
            raise SetupError(
                "--source release has programs for Linux only, which is also all that the suite runs on. "
                "Run the suite in a Linux virtual machine or container, on amd64 or arm64."
            )
        super().__init__(say, list_timeout_s)
        self._mirror = _Mirror(MIRROR_VARIABLE, "https://dl.k8s.io", "release", list_timeout_s)

    @property
    def title(self) -> str:
        return self._mirror.address

    def fetch(self, release: Version, package: str = KUBERNETES) -> dict[str, Path]:
        """Return the programs. Raise if cached ones from another mirror fail this mirror's checksums."""
        paths = super().fetch(release, package)
        folder = next(iter(paths.values())).parents[1]
        try:
            origin = json.loads((folder / _ORIGIN).read_bytes())
            cached = origin["sha256"]
            is_same = origin["mirror"] == self.title or cached == self._checksums(release, cached)
        except (OSError, ValueError):
            return paths
        except SetupError:
            self._say(f"{self.title} cannot confirm {release}; using the copy cached from another mirror.")
            return paths
        if not is_same:
            raise SetupError(
                f"The cached {release} came from another mirror, and differs from the build at {self.title}. "
                f"Remove {folder}, or name another cache in {CACHE_VARIABLE}."
            )
        return paths

    def _offered(self, wanted: Version | None) -> list[Version]:
        scheme, _, path, _, _ = urllib.parse.urlsplit(self._mirror.url(""))
        if scheme == "file" and not Path(folder := urllib.parse.unquote(path)).is_dir():
            raise SetupError(f"{folder} is not a folder. Check {MIRROR_VARIABLE}.")
        if wanted is None:
            minors = (Version(NEWEST.major, minor) for minor in range(NEWEST.minor, OLDEST.minor - 1, -1))
            return next(filter(None, map(self._stable, minors)), [])
        if wanted.patch is not None and self._mirror.text(f"{_path(wanted, API_SERVER)}.sha256") is not None:
            return [wanted]
        return self._stable(wanted.whole_minor())

    def _stable(self, minor: Version) -> list[Version]:
        path = f"stable-{minor}.txt"
        text = self._mirror.text(path)
        named = releases_among([text or ""])
        if text is not None and not (named and named[0].patch is not None and minor.covers(named[0])):
            raise SetupError(
                f"{self._mirror.url(path)} names no release of {minor}. Check {MIRROR_VARIABLE}."
            )
        return named

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        folder = scratch / "prefix/bin"
        folder.mkdir(parents=True)
        if package == ETCD:
            self._make_etcd(release, scratch)
            return
        checksums = self._checksums(release, PROGRAMS[package])
        for name in checksums:
            self._say(f"Fetching {name} {release} from {self.title}")
            self._mirror.download(_path(release, name), checksums[name], folder / name, self._say)
        (folder.parent / _ORIGIN).write_text(json.dumps({"mirror": self.title, "sha256": checksums}))

    def _make_etcd(self, release: Version, scratch: Path) -> None:
        """Fetch etcd from its own releases, since Kubernetes' downloads do not include it."""
        mirror = _Mirror(ETCD_MIRROR_VARIABLE, _ETCD_RELEASES, "download", self._list_timeout_s)
        name = f"etcd-v{release}-linux-{architecture()}"
        packed, program = scratch / f"{name}.tar.gz", scratch / "prefix/bin" / ETCD
        checksum = mirror.checksum(f"v{release}/SHA256SUMS", packed.name)
        self._say(f"Fetching etcd {release} from {mirror.address}")
        mirror.download(f"v{release}/{packed.name}", checksum, packed, self._say)
        try:
            with tarfile.open(packed) as archive:
                content = archive.extractfile(f"{name}/{ETCD}")
                program.write_bytes(content.read() if content else b"")
            program.chmod(0o755)
        except (tarfile.TarError, KeyError) as error:
            raise SetupError(f"{packed.name} is not a release of etcd: {error}") from None

    def _checksums(self, release: Version, programs: Iterable[str]) -> dict[str, str]:
        return {name: self._mirror.checksum(f"{_path(release, name)}.sha256") for name in programs}


def _path(release: Version, program: str) -> str:
    return f"v{release}/bin/linux/{architecture()}/{program}"


def architecture() -> str:
    """Return this machine's architecture, as Go and container images name it."""
    return _ARCHITECTURES.get(platform.machine(), platform.machine())


class _Missing(SetupError):
    """The mirror answered, and does not have the file."""


@dataclass(frozen=True)
class _Mirror:
    """Downloads and verifies files from an address that the user can replace with a mirror's."""

    variable: str
    default: str
    folder: str
    """The folder below the address that holds the files."""
    timeout_s: float

    @property
    def address(self) -> str:
        address = (os.environ.get(self.variable) or self.default).strip().rstrip("/")
        # Messages and reports show the address, so one that may hold a secret is refused, and not quoted.
        if re.search("[@?#]", address) or not re.fullmatch(r"(https?://[^/\s]|file:///)[!-~]*", address):
            raise UsageError(
                f"{self.variable} must be the address above {self.folder}/, with no password or query, "
                f"such as {self.default} or file:///srv/mirror. Write %20 for a space."
            )
        return address.removesuffix(f"/{self.folder}")

    def url(self, path: str) -> str:
        # An object store would read the + of a vendor's version as a space.
        return f"{self.address}/{self.folder}/{urllib.parse.quote(path)}"

    def checksum(self, path: str, of: str = "") -> str:
        """Return the sha256 in the file at `path`. If that lists several files, `of` says which one."""
        line = rf"(?m)^{_SHA256} +\*?{re.escape(of)}\s*$" if of else rf"\A{_SHA256}"
        if not (published := re.search(line, self.text(path) or "")):
            raise SetupError(
                f"{self.url(path)} is missing or holds no checksum, so the program cannot be "
                "verified. A mirror must copy that file too."
            )
        return published[1].lower()

    def download(self, path: str, checksum: str, file: Path, say: Say) -> None:
        digest, told_at = hashlib.sha256(), time.monotonic()
        with file.open("wb") as output:
            for chunk in self._chunks(path):
                digest.update(chunk)
                output.write(chunk)
                if time.monotonic() > told_at + _PROGRESS_S:
                    say(f"  {output.tell() // 10**6} MB")
                    told_at = time.monotonic()
        if digest.hexdigest() != checksum:
            raise SetupError(
                f"{self.url(path)} does not match its checksum, and was not kept: its sha256 is "
                f"{digest.hexdigest()}, not {checksum}. Try again, or fix the mirror."
            )
        file.chmod(0o755)

    def text(self, path: str) -> str | None:
        """Return the start of a small file, or None if the file is not there."""
        try:
            with closing(self._chunks(path)) as chunks:
                return next(chunks, b"").decode("utf-8-sig", errors="replace")
        except _Missing:
            return None

    def _chunks(self, path: str) -> Generator[bytes, None, None]:
        url, silence_s = self.url(path), min(timeouts.DOWNLOAD_SILENCE_S, self.timeout_s)
        try:
            # A new opener reads the proxy variables as they are now.
            with urllib.request.build_opener().open(url, timeout=silence_s) as answer:
                while chunk := answer.read(_CHUNK):
                    yield chunk
                # Reading in chunks raises no error when a download is cut short.
                if missing := getattr(answer, "length", None):
                    raise HTTPException(f"the download was cut short, {missing} bytes before its end")
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, urllib.error.HTTPError):
                error.close()
            cause = getattr(error, "reason", error)
            if getattr(error, "code", None) == HTTPStatus.NOT_FOUND or isinstance(cause, FileNotFoundError):
                raise _Missing(f"{url} is missing. A mirror must copy every program.") from None
            raise SetupError(
                f"Could not fetch {url}: {cause}. Check the network, or name a mirror in {self.variable}."
            ) from None
