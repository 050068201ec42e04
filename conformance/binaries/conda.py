"""Fetches programs from conda-forge."""

import os
import sys
from pathlib import Path

from conformance.base import children, timeouts
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.base.versions import Version
from conformance.binaries.cache import CLIENT, KUBERNETES, NODE, releases_among
from conformance.binaries.source import Source

CHANNEL_VARIABLE = "CONFORMANCE_CONDA_CHANNEL"


class CondaSource(Source):
    name = "conda"

    @property
    def title(self) -> str:
        return os.environ.get(CHANNEL_VARIABLE) or "conda-forge"

    def candidates(self, package: str, pinned: Version) -> list[Version]:
        return self._versions(package)

    def _offered(self, wanted: Version | None) -> list[Version]:
        return self._versions(KUBERNETES)

    def _versions(self, package: str) -> list[Version]:
        with self._cache.scratch() as scratch:
            return releases_among(self._rattler("versions", package, scratch, self._list_timeout_s).split())

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        self._say(f"Fetching {package} {release} from {self.title}")
        specs = f"{NODE}=={release} {CLIENT}=={release}" if package == NODE else f"{package}=={release}"
        self._rattler("install", specs, scratch, timeouts.CONDA_INSTALL_S)

    def _rattler(self, command: str, specs: str, scratch: Path, timeout_s: float) -> str:
        helper = [sys.executable, "-P", str(Path(__file__).with_name("conda_helper.py"))]
        argv = [*helper, command, specs, self.title, str(self._cache.root / "index"), str(scratch)]
        status, printed = children.ask(argv, timeout_s)
        if status:
            raise SetupError(
                f"Could not fetch {specs} from {self.title}. Check the network, name a mirror "
                f"in {CHANNEL_VARIABLE}, or use --bin-dir. The cause:\n{error_lines(printed)}"
            )
        return printed
