"""The user's own builds of a CSI driver and its sidecars."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.binaries.folder import programs_in
from conformance.binaries.programs import ask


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
        """Those for a driver's file. The driver is not asked its version, since it may know no such flag."""
        places = os.pathsep.join(map(str, filter(None, (folder, file.parent, os.environ.get("PATH")))))
        paths = {}
        for name in (driver, provisioner):
            written = name.replace("{folder}", str(file.parent))
            if not (
                found := shutil.which(file.parent / written if os.sep in written else written, path=places)
            ):
                raise UsageError(
                    f"{file} needs the program {name}. Make it executable, and put it beside that file, in "
                    "--csi-bin-dir or on PATH."
                )
            paths[name] = Path(found).absolute()
        return cls(paths, {provisioner: _version(paths[provisioner])})


def _version(path: Path) -> str:
    """Each prints its own name or path, and then whatever its build was stamped with."""
    line = next((each for each in ask(path, "--version").splitlines() if path.name in each), "")
    return line.rpartition(path.name)[2].strip() or "unknown"
