"""Finds the user's own builds: of Kubernetes, and of a CSI driver and its sidecars."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import UsageError, did_you_mean, nearest
from conformance.binaries.programs import ask


def programs_in(
    folder: Path, option: str, required: Sequence[str] = KUBE_COMPONENTS, optional: Sequence[str] = (ETCD,)
) -> dict[str, Path]:
    if not os.path.isdir(folder):  # noqa: PTH112 - unlike Path.is_dir, it never raises
        raise UsageError(f"{option} {folder} is not a folder.{_nearest_folder(folder)}")
    try:
        present = {entry.name for entry in folder.iterdir()}
    except OSError as error:
        raise UsageError(f"{option} {folder} cannot be read: {error.strerror}.") from None
    if missing := [name for name in required if name not in present]:
        raise UsageError(
            f"{option} {folder} lacks {', '.join(missing)}. It must hold {', '.join(required)}."
            + _hint(option, folder, missing[0], present - set(required))
        )
    paths = {name: folder / name for name in (*required, *optional) if name in present}
    for path in paths.values():
        if not path.is_file():
            raise UsageError(f"{path} is a folder or a broken link. Put the program itself there.")
        if not os.access(path, os.X_OK):
            raise UsageError(f"{path} is not executable. Run: chmod +x '{path}'")
    return paths


def _nearest_folder(folder: Path) -> str:
    if os.path.isfile(folder):  # noqa: PTH113
        return f" Did you mean {folder.parent}?"
    siblings = {entry.name: entry for entry in folder.parent.glob("*/")}
    match = nearest(folder.name, siblings)
    return f" Did you mean {siblings[match]}?" if match else ""


def _hint(option: str, folder: Path, missing: str, others: set[str]) -> str:
    for pattern in (f"*/{missing}", f"*/*/{missing}", f"*/*/*/{missing}"):
        if below := next(folder.glob(pattern), None):
            return did_you_mean("", [f"{option} {below.parent}"])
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
        """Find the programs for a --csi-driver file. The driver may have no --version, so it is not asked."""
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
