"""Downloads and verifies files from an address that the user can replace with a mirror's."""

import hashlib
import os
import re
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path

from conformance.base import timeouts
from conformance.base.errors import SetupError, UsageError
from conformance.binaries.cache import Say

_PROGRESS_S = 10
_CHUNK = 1 << 20
_SHA256 = r"\s*([0-9a-fA-F]{64})\b"


class _Missing(SetupError):
    pass


@dataclass(frozen=True)
class Mirror:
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
        url = self.url(path)
        try:
            # A new opener reads the proxy variables as they are now.
            with urllib.request.build_opener().open(
                url, timeout=min(timeouts.DOWNLOAD_SILENCE_S, self.timeout_s)
            ) as answer:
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
