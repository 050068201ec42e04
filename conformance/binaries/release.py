"""Kubernetes' official downloads, or a mirror with the same layout."""

import hashlib
import json
import os
import platform
import re
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Generator
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path

from conformance.base import timeouts
from conformance.base.components import API_SERVER
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import CACHE_VARIABLE, KUBERNETES, PROGRAMS, releases_among
from conformance.binaries.conda import CondaSource
from conformance.binaries.source import NEWEST, OLDEST, Source

MIRROR_VARIABLE = "CONFORMANCE_RELEASE_MIRROR"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_ORIGIN = "origin.json"
_PROGRESS_S = 10
_CHUNK = 1 << 20


class _Missing(SetupError):
    pass


class ReleaseSource(Source):
    name = "release"

    @property
    def title(self) -> str:
        mirror = (os.environ.get(MIRROR_VARIABLE) or "https://dl.k8s.io").strip().rstrip("/")
        # Messages and reports show the address, so one that may hold a secret is refused, and not quoted.
        if re.search("[@?#]", mirror) or not re.fullmatch(r"(https?://[^/\s]|file:///)[!-~]*", mirror):
            raise UsageError(
                f"{MIRROR_VARIABLE} must be the address above release/, with no password or query, "
                "such as https://dl.k8s.io or file:///srv/kubernetes. Write %20 for a space."
            )
        return mirror.removesuffix("/release")

    def fetch(self, release: Version, package: str = KUBERNETES) -> dict[str, Path]:
        paths = super().fetch(release, package)
        folder = next(iter(paths.values())).parents[1]
        with suppress(OSError, ValueError):
            origin = json.loads((folder / _ORIGIN).read_bytes())
            if origin["mirror"] != self.title:
                self._check_same(release, origin["sha256"], folder)
        return paths

    def _check_same(self, release: Version, cached: dict[str, str], folder: Path) -> None:
        """A vendor's mirror may have other programs under the same version."""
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

    def etcd(self, kubernetes: Version) -> Path:
        conda = CondaSource(self._say)
        self._say(f"Kubernetes' downloads have no etcd, so that comes from {conda.title}.")
        return conda.etcd(kubernetes)

    def _offered(self, wanted: Version | None) -> list[Version]:
        scheme, _, path, _, _ = urllib.parse.urlsplit(self._url(""))
        if scheme == "file" and not Path(folder := urllib.parse.unquote(path)).is_dir():
            raise SetupError(f"{folder} is not a folder. Check {MIRROR_VARIABLE}.")
        if wanted is None:
            minors = (Version(NEWEST.major, minor) for minor in range(NEWEST.minor, OLDEST.minor - 1, -1))
            return next(filter(None, map(self._stable, minors)), [])
        if wanted.patch is not None and self._text(f"{_path(wanted, API_SERVER)}.sha256") is not None:
            return [wanted]
        return self._stable(wanted.whole_minor())

    def _stable(self, minor: Version) -> list[Version]:
        path = f"stable-{minor}.txt"
        text = self._text(path)
        named = releases_among([text or ""])
        if text is not None and not (named and named[0].patch is not None and minor.covers(named[0])):
            raise SetupError(f"{self._url(path)} names no release of {minor}. Check {MIRROR_VARIABLE}.")
        return named

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        folder = scratch / "prefix/bin"
        folder.mkdir(parents=True)
        checksums = {name: self._checksum(_path(release, name)) for name in PROGRAMS[package]}
        for name in checksums:
            self._say(f"Fetching {name} {release} from {self.title}")
            self._download(_path(release, name), checksums[name], folder / name)
        (folder.parent / _ORIGIN).write_text(json.dumps({"mirror": self.title, "sha256": checksums}))

    def _checksum(self, path: str) -> str:
        published = re.match(r"\s*([0-9a-fA-F]{64})\b", self._text(f"{path}.sha256") or "")
        if not published:
            raise SetupError(
                f"{self._url(path)}.sha256 is missing or holds no checksum, so the program cannot be "
                "verified. A mirror must copy that file too."
            )
        return published[1].lower()

    def _download(self, path: str, checksum: str, file: Path) -> None:
        digest, told_at = hashlib.sha256(), time.monotonic()
        with file.open("wb") as output:
            for chunk in self._chunks(path):
                digest.update(chunk)
                output.write(chunk)
                if time.monotonic() > told_at + _PROGRESS_S:
                    self._say(f"  {output.tell() // 10**6} MB")
                    told_at = time.monotonic()
        if digest.hexdigest() != checksum:
            raise SetupError(
                f"{self._url(path)} does not match its checksum, and was not kept: its sha256 is "
                f"{digest.hexdigest()}, not {checksum}. Try again, or fix the mirror."
            )
        file.chmod(0o755)

    def _text(self, path: str) -> str | None:
        """The start of a small file, or None if it is not there."""
        try:
            with closing(self._chunks(path)) as chunks:
                return next(chunks, b"").decode("utf-8-sig", errors="replace")
        except _Missing:
            return None

    def _chunks(self, path: str) -> Generator[bytes, None, None]:
        url = self._url(path)
        try:
            # A new opener reads the proxy variables as they are now.
            with urllib.request.build_opener().open(
                url, timeout=min(timeouts.DOWNLOAD_SILENCE_S, self._list_timeout_s)
            ) as answer:
                while chunk := answer.read(_CHUNK):
                    yield chunk
                # Reading in parts does not notice by itself.
                if missing := getattr(answer, "length", None):
                    raise HTTPException(f"the download was cut short, {missing} bytes before its end")
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, urllib.error.HTTPError):
                error.close()
            cause = getattr(error, "reason", error)
            if getattr(error, "code", None) == HTTPStatus.NOT_FOUND or isinstance(cause, FileNotFoundError):
                raise _Missing(f"{url} is missing. A mirror must copy every program.") from None
            raise SetupError(
                f"Could not fetch {url}: {cause}. Check the network, or name a mirror in {MIRROR_VARIABLE}."
            ) from None

    def _url(self, path: str) -> str:
        # An object store would read the + of a vendor's version as a space.
        return f"{self.title}/release/{urllib.parse.quote(path)}"


def _path(release: Version, program: str) -> str:
    return f"v{release}/bin/linux/{architecture()}/{program}"


def architecture() -> str:
    """This machine's, as Go and container images name it."""
    return _ARCHITECTURES.get(platform.machine(), platform.machine())
