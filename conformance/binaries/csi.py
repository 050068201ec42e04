"""The user's own builds of the host-path driver and its sidecars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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


def _version(path: Path) -> str:
    """Each prints its own name or path, and then whatever its build was stamped with."""
    line = next((each for each in ask(path, "--version").splitlines() if path.name in each), "")
    return line.rpartition(path.name)[2].strip() or "unknown"
