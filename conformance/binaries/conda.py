"""Programs from conda-forge."""

import json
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

_ALSO = {NODE: (CLIENT,)}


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
            return releases_among(self._rattler(scratch, self._list_timeout_s, "versions", package))

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        self._say(f"Fetching {package} {release} from {self.title}")
        specs = " ".join(f"{name}=={release}" for name in (package, *_ALSO.get(package, ())))
        self._rattler(scratch, timeouts.CONDA_INSTALL_S, "install", specs, str(scratch))

    def _rattler(self, scratch: Path, timeout_s: float, command: str, *arguments: str) -> list[str]:
        answer_file = scratch / "answer.json"
        helper = Path(__file__).with_name("conda_helper.py")
        argv = [sys.executable, "-P", str(helper), str(answer_file), str(self._cache.root / "index")]
        _, printed = children.run([*argv, self.title, command, *arguments], timeout_s)
        answer = json.loads(answer_file.read_text()) if answer_file.exists() else {"error": printed}
        if "error" in answer:
            raise SetupError(
                f"Could not fetch {arguments[0]} from {self.title}. Check the network, name a mirror "
                f"in {CHANNEL_VARIABLE}, or use --bin-dir. The cause:\n{error_lines(answer['error'])}"
            )
        return list(answer["result"])
