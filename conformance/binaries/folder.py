"""Finds and checks the user's own builds: of Kubernetes, a CSI driver's programs, and an autoscaler.

A control-plane program may be a wrapper script. It must pass on all its arguments, including --version and
--help, and the program's output.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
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
_CONTROL_PLANE = (*KUBE_COMPONENTS, ETCD)
# A build of Kubernetes has these too. Their names only resemble those of the control plane.
_OTHER_PROGRAMS = ("cloud-controller-manager", "apiextensions-apiserver", "sample-apiserver")


def programs_in(folder: Path, option: str, required: Sequence[str] = ()) -> dict[str, Path]:
    """Return the `required` programs, or by default whichever of the control plane's the folder holds."""
    holds = ", ".join(required) or f"at least one of {', '.join(KUBE_COMPONENTS)}"
    try:
        present = {entry.name for entry in folder.iterdir()}
    except OSError as error:
        raise UsageError(
            f"{option} {folder} is not a folder that can be read: {error.strerror}. "
            f"Name the folder that holds {holds}."
        ) from None
    missing = [name for name in required or KUBE_COMPONENTS if name not in present]
    if missing and not required:
        _refuse_misspelt(folder, option, present)
    if missing and (required or present.isdisjoint(KUBE_COMPONENTS)):
        raise UsageError(
            f"{option} {folder} lacks {', '.join(missing)}. It must hold {holds}."
            + _hint(option, folder, missing, present - set(required))
        )
    paths = {name: folder / name for name in required or _CONTROL_PLANE if name in present}
    for path in paths.values():
        _check_program(path, option)
    return paths


def _refuse_misspelt(folder: Path, option: str, present: set[str]) -> None:
    """Refuse a file that looks like a missing program, since a release's would be tested in its place."""
    for name in sorted(present - {*_CONTROL_PLANE, *_OTHER_PROGRAMS}):
        path, plain = folder / name, name.lower().replace("_", "-")
        # A folder, or a file such as kube-apiserver.log, is not meant as a program.
        if os.path.isdir(path) or (path.suffix and not os.access(path, os.X_OK)):  # noqa: PTH112
            continue
        meant = [each for each in KUBE_COMPONENTS if each.removeprefix("kube-") in plain]
        meant += get_close_matches(plain, _CONTROL_PLANE, n=1, cutoff=0.75)
        if meant and meant[0] not in present:
            raise UsageError(
                f"{option} {folder} lacks {meant[0]}. The nearest name there is {name}. Rename that file, "
                f"or move it out of the folder to use a release's {meant[0]}."
            )


def _check_program(path: Path, option: str) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
        raise UsageError(f"{option}: {path} is not a file. It must be the program itself.")
    if not os.access(path, os.X_OK):
        raise UsageError(f"{option}: {path} is not executable. Run: chmod +x '{path}'")


def _hint(option: str, folder: Path, missing: Sequence[str], others: set[str]) -> str:
    for pattern in ("*/" * depth + name for depth in (1, 2, 3) for name in missing):
        if below := next(folder.glob(pattern), None):
            return f" Did you mean {option} {below.parent}?"
    strays = [name for name in others if name.startswith(missing[0][:4])]
    match = nearest(missing[0], strays)
    return f" The nearest name there is {match}." if match else ""


@dataclass(frozen=True)
class CsiPrograms:
    paths: Mapping[str, Path]
    versions: Mapping[str, str]

    @classmethod
    def probe(cls, folder: Path, names: Sequence[str], optional: str) -> "CsiPrograms":
        present = [optional] if os.path.lexists(folder / optional) else []
        paths = programs_in(folder, "--csi-bin-dir", names)
        paths |= programs_in(folder, "--csi-bin-dir", present) if present else {}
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
