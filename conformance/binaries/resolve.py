"""Turns the user's options into programs that are ready to start."""

import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from conformance.base import timeouts
from conformance.base.components import API_SERVER, ETCD, KUBE_COMPONENTS
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import CLIENT, KUBECTL, Say
from conformance.binaries.conda import CondaSource
from conformance.binaries.folder import programs_in
from conformance.binaries.go import GoSource, RaceSource
from conformance.binaries.pinned import etcd_for
from conformance.binaries.programs import Program, Programs
from conformance.binaries.release import ReleaseSource
from conformance.binaries.source import OLDEST, NotOffered, Source

SOURCES: dict[str, type[Source]] = {each.name: each for each in (CondaSource, ReleaseSource, GoSource)}
# conda-forge has no Kubernetes for the other architectures of Linux.
DEFAULT_SOURCE = (
    ReleaseSource if sys.platform == "linux" and platform.machine() != "x86_64" else CondaSource
).name
_BY_NAME: dict[str, type[Source]] = {**SOURCES, RaceSource.name: RaceSource}


def resolve(
    wanted: Version | None,
    bin_dir: Path | None,
    say: Say,
    source: str = DEFAULT_SOURCE,
    etcd: Program | None = None,
    folder_option: str = "--bin-dir",
) -> Programs:
    """Return the four programs. etcd is the folder's, or else `etcd`, or else the one for this release."""
    programs = resolve_kubernetes(wanted, bin_dir, say, source, folder_option)
    if ETCD not in programs:
        own_first = sorted(SOURCES.values(), key=lambda each: not issubclass(_BY_NAME[source], each))
        programs[ETCD] = etcd or etcd_for(programs[API_SERVER].version, own_first, say)
    return programs


def resolve_kubernetes(
    wanted: Version | None, bin_dir: Path | None, say: Say, source: str, folder_option: str
) -> dict[str, Program]:
    """Return the programs in the folder, or else the source's. No version means its default release."""
    if bin_dir:
        paths = programs_in(bin_dir, folder_option)
    else:
        supplier = _BY_NAME[source](say)
        try:
            wanted = supplier.choose(wanted)
        except (NotOffered, SetupError) as error:
            found = " ".join(_other_sources(source, wanted)) or "No other source that could be asked has it."
            raise type(error)(f"{error}\n{found} Your own programs go in {folder_option} DIR.") from None
        paths = supplier.fetch(wanted)
    programs = {name: Program.probe(path) for name, path in paths.items()}
    for program in (programs[name] for name in KUBE_COMPONENTS):
        if wanted and not wanted.covers(program.version):
            raise SetupError(
                f"Kubernetes {wanted} was asked for, but {program.path} is {program.version}."
                + (" Leave out --kube-version to test what the folder holds." if bin_dir else "")
            )
        if not program.version.at_least(OLDEST):
            raise UsageError(f"{program.path} is {program.version}; the suite needs {OLDEST} or later.")
    return programs


def kubectl(release: Version, bin_dir: Path | None, say: Say, source: str) -> tuple[Path, str]:
    """Return a kubectl and its version: from the folder, or else of this release, or else the newest."""
    if bin_dir and (bin_dir / KUBECTL).exists():
        return bin_dir / KUBECTL, "from --bin-dir"
    supplier = _BY_NAME[source](say)
    try:
        release = supplier.choose(release)
    except NotOffered:
        release = supplier.choose(None)
    return supplier.fetch(release, CLIENT)[KUBECTL], str(release)


def _other_sources(name: str, wanted: Version | None) -> Iterator[str]:
    for other in SOURCES.values():
        if not issubclass(_BY_NAME[name], other):
            with suppress(UsageError, SetupError):
                release = other(lambda _: None, timeouts.HINT_LIST_RELEASES_S).choose(wanted)
                yield f"--source {other.name} has {release}."
