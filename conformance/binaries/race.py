"""--race: the scheduler and the controller manager, built with Go's race detector."""

import os
import shutil
from pathlib import Path
from typing import ClassVar

from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.binaries.cache import KUBERNETES
from conformance.binaries.go import GoSource


class RaceSource(GoSource):
    """The API server and etcd are the plain ones: the detector would make them ten times as slow."""

    name = "go-race"
    settings: ClassVar[dict[str, str]] = {**GoSource.settings, "CGO_ENABLED": "1"}

    def fetch(self, release: Version, package: str = KUBERNETES) -> dict[str, Path]:
        return (
            super().fetch(release) if package == KUBERNETES else GoSource(self._say).fetch(release, package)
        )

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
            raise SetupError("--race needs a C compiler. Install gcc or clang, or name one in CC.")
        api_server = GoSource(self._say).fetch(release)[API_SERVER]
        self._say(f"Building Kubernetes {release} with the race detector. That takes minutes, once.")
        commands = [f"k8s.io/kubernetes/cmd/{name}" for name in (SCHEDULER, CONTROLLER_MANAGER)]
        self.build_kubernetes(scratch, release, commands, ["-race"])
        (scratch / "prefix/bin" / API_SERVER).hardlink_to(api_server)
