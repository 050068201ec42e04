"""Finds and checks the user's own builds: of Kubernetes, a CSI driver's programs, and an autoscaler."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.base import children, timeouts
from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import UsageError, nearest
from conformance.base.logs import error_lines
from conformance.base.versions import Version
from conformance.binaries.cache import releases_among
from conformance.binaries.programs import ask

AUTOSCALER = "cluster-autoscaler"
SAFE_FLAGS = ("--cloud-provider=kwok", "--address=127.0.0.1:0", "--leader-elect=false")
"""Without these flags, the autoscaler talks to a real cloud and listens on every interface."""


def programs_in(
    folder: Path, option: str, required: Sequence[str] = KUBE_COMPONENTS, optional: Sequence[str] = (ETCD,)
) -> dict[str, Path]:
    try:
        present = {entry.name for entry in folder.iterdir()}
    except OSError as error:
        raise UsageError(
            f"{option} {folder} is not a folder that can be read: {error.strerror}. "
            f"Name the folder that holds {', '.join(required)}."
        ) from None
    if missing := [name for name in required if name not in present]:
        raise UsageError(
            f"{option} {folder} lacks {', '.join(missing)}. It must hold {', '.join(required)}."
            + _hint(option, folder, missing[0], present - set(required))
        )
    paths = {name: folder / name for name in (*required, *optional) if name in present}
    for path in paths.values():
        _check_program(path, option)
    return paths


def _check_program(path: Path, option: str) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
        raise UsageError(f"{option}: {path} is not a file. It must be the program itself.")
    if not os.access(path, os.X_OK):
        raise UsageError(f"{option}: {path} is not executable. Run: chmod +x '{path}'")


def _hint(option: str, folder: Path, missing: str, others: set[str]) -> str:
    for pattern in (f"*/{missing}", f"*/*/{missing}", f"*/*/*/{missing}"):
        if below := next(folder.glob(pattern), None):
            return f" Did you mean {option} {below.parent}?"
    strays = [name for name in others if name.startswith(missing[:4])]
    match = nearest(missing, strays)
    return f" The nearest name there is {match}." if match else ""


@dataclass(frozen=True)
class CsiPrograms:
    paths: Mapping[str, Path]
    versions: Mapping[str, str]

    @classmethod
    def probe(cls, folder: Path, names: Sequence[str]) -> "CsiPrograms":
        paths = programs_in(folder, "--csi-bin-dir", names, ())
        return cls(paths, {name: _version(path) for name, path in paths.items()})

    @classmethod
    def find(cls, file: Path, driver: str, provisioner: str, folder: Path | None) -> "CsiPrograms":
        """Find the programs for a --csi-driver file. Only the provisioner is asked for its --version."""
        places = os.pathsep.join(map(str, filter(None, (folder, file.parent, os.environ.get("PATH")))))
        paths = {}
        for name in (driver, provisioner):
            written = name.replace("{folder}", str(file.parent))
            found = shutil.which(file.parent / written if os.sep in written else written, path=places)
            if not found:
                raise UsageError(
                    f"{file} needs the program {name}. Make it executable, and put it beside that file, in "
                    "--csi-bin-dir or on PATH."
                )
            paths[name] = Path(found).absolute()
        return cls(paths, {provisioner: _version(paths[provisioner])})


def _version(path: Path) -> str:
    """Return the version from `--version`, which prints the program's name or path and then its version."""
    line = next((each for each in ask(path, "--version").splitlines() if path.name in each), "")
    return line.rpartition(path.name)[2].strip() or "unknown"


@dataclass(frozen=True)
class AutoscalerProgram:
    """The user's own build of Cluster Autoscaler."""

    path: Path
    stamp: str
    """The version that the autoscaler logs."""

    @property
    def version(self) -> Version | None:
        return next(iter(releases_among([self.stamp])), None)

    @classmethod
    def probe(cls, path: Path) -> "AutoscalerProgram":
        _check_program(path, "--autoscaler")
        _, usage = children.run([str(path), "--help"], timeouts.AUTOSCALER_PROBE_S)
        if not (providers := re.search(r"--cloud-provider .*", usage)):
            raise UsageError(
                f"--autoscaler {path} is not Cluster Autoscaler: it has no --cloud-provider. "
                f"Name that program. This one wrote:\n{error_lines(usage)}"
            )
        if "kwok" not in providers[0]:
            raise UsageError(f"--autoscaler {path} lacks the kwok cloud provider. Name a build that has it.")
        # The autoscaler has no --version, but logs its version at start. With no kubeconfig, it then exits.
        nowhere = f"{os.devnull}/kubeconfig"
        argv = [str(path), *SAFE_FLAGS, "--v=1", f"--kubeconfig={nowhere}"]
        _, log = children.run(argv, timeouts.AUTOSCALER_PROBE_S, {**os.environ, "KUBECONFIG": nowhere})
        stamp = re.search(r"\] Cluster Autoscaler (\S+)", log)
        return cls(path, stamp[1] if stamp else "unknown")
