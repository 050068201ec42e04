"""Fetches programs from Kubernetes' official downloads, or from a mirror with the same layout."""

import json
import platform
import sys
import tarfile
import urllib.parse
from contextlib import suppress
from pathlib import Path

from conformance.base import timeouts
from conformance.base.components import API_SERVER, ETCD
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.binaries.cache import CACHE_VARIABLE, KUBERNETES, PROGRAMS, Say, releases_among
from conformance.binaries.mirror import Mirror
from conformance.binaries.source import NEWEST, OLDEST, Source

MIRROR_VARIABLE = "CONFORMANCE_RELEASE_MIRROR"
ETCD_MIRROR_VARIABLE = "CONFORMANCE_ETCD_MIRROR"

_ETCD_RELEASES = "https://github.com/etcd-io/etcd/releases"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_ORIGIN = "origin.json"


class ReleaseSource(Source):
    name = "release"

    def __init__(self, say: Say, list_timeout_s: float = timeouts.LIST_RELEASES_S) -> None:
        if sys.platform != "linux":
            raise SetupError(
                "--source release has programs for Linux only, which is also all that the suite runs on. "
                "Run it in a Linux virtual machine or container. arm64 will do."
            )
        super().__init__(say, list_timeout_s)
        self._mirror = Mirror(MIRROR_VARIABLE, "https://dl.k8s.io", "release", list_timeout_s)

    @property
    def title(self) -> str:
        return self._mirror.address

    def fetch(self, release: Version, package: str = KUBERNETES) -> dict[str, Path]:
        paths = super().fetch(release, package)
        folder = next(iter(paths.values())).parents[1]
        with suppress(OSError, ValueError):
            origin = json.loads((folder / _ORIGIN).read_bytes())
            if origin["mirror"] != self.title:
                self._check_same(release, origin["sha256"], folder)
        return paths

    def _check_same(self, release: Version, cached: dict[str, str], folder: Path) -> None:
        """Check the cache against this mirror. A vendor's mirror may have other builds of one version."""
        try:
            published = {name: self._checksum(_path(release, name)) for name in cached}
        except SetupError:
            self._say(f"{self.title} cannot confirm {release}; using the cached one, from another mirror.")
            return
        if published != cached:
            raise SetupError(
                f"The cached {release} came from another mirror, and differs from that of {self.title}. "
                f"Remove {folder}, or name another cache in {CACHE_VARIABLE}."
            )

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
        checksums = {name: self._checksum(_path(release, name)) for name in PROGRAMS[package]}
        for name in checksums:
            self._say(f"Fetching {name} {release} from {self.title}")
            self._mirror.download(_path(release, name), checksums[name], folder / name, self._say)
        (folder.parent / _ORIGIN).write_text(json.dumps({"mirror": self.title, "sha256": checksums}))

    def _make_etcd(self, release: Version, scratch: Path) -> None:
        """Fetch etcd from its own releases, since Kubernetes' downloads do not include it."""
        mirror = Mirror(ETCD_MIRROR_VARIABLE, _ETCD_RELEASES, "download", self._list_timeout_s)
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

    def _checksum(self, path: str) -> str:
        return self._mirror.checksum(f"{path}.sha256")


def _path(release: Version, program: str) -> str:
    return f"v{release}/bin/linux/{architecture()}/{program}"


def architecture() -> str:
    """Return this machine's architecture, as Go and container images name it."""
    return _ARCHITECTURES.get(platform.machine(), platform.machine())
