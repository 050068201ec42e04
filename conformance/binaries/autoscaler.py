"""Checks the user's own build of Cluster Autoscaler."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.base import children, timeouts
from conformance.base.errors import UsageError
from conformance.base.logs import error_lines
from conformance.base.versions import Version

AUTOSCALER = "cluster-autoscaler"
SAFE_FLAGS = ("--cloud-provider=kwok", "--address=127.0.0.1:0", "--leader-elect=false")
"""Without these flags, the autoscaler talks to a real cloud and listens on every interface."""


@dataclass(frozen=True)
class AutoscalerProgram:
    path: Path
    stamp: str
    """The version that the autoscaler logs."""

    @property
    def version(self) -> Version | None:
        with suppress(UsageError):
            return Version.parse(self.stamp)
        return None

    @classmethod
    def probe(cls, path: Path) -> "AutoscalerProgram":
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            raise UsageError(f"--autoscaler {path} is not a file. Name the {AUTOSCALER} program itself.")
        if not os.access(path, os.X_OK):
            raise UsageError(f"--autoscaler {path} is not executable. Run: chmod +x '{path}'")
        _, usage = children.run([str(path), "--help"], timeouts.AUTOSCALER_PROBE_S)
        if not (providers := re.search(r"--cloud-provider .*", usage)):
            raise UsageError(
                f"--autoscaler {path} is not Cluster Autoscaler: it has no --cloud-provider. "
                f"Name that program. This one wrote:\n{error_lines(usage)}"
            )
        if "kwok" not in providers[0]:
            raise UsageError(f"--autoscaler {path} lacks the kwok cloud provider. Name a build that has it.")
        # It has no --version, but it logs its version as it starts. It then ends, having no kubeconfig.
        nowhere = f"{os.devnull}/kubeconfig"
        argv = [str(path), *SAFE_FLAGS, "--v=1", f"--kubeconfig={nowhere}"]
        _, log = children.run(argv, timeouts.AUTOSCALER_PROBE_S, {**os.environ, "KUBECONFIG": nowhere})
        stamp = re.search(r"\] Cluster Autoscaler (\S+)", log)
        return cls(path, stamp[1] if stamp else "unknown")
