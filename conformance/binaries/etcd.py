"""The etcd for a release of Kubernetes: of the minor that it ships with, wherever one can be had."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from conformance.base.components import ETCD
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.etcd import reports_progress
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.conda import CondaSource
from conformance.binaries.pinned import Pinned
from conformance.binaries.programs import Program
from conformance.binaries.source import Source

_OLDEST = Version(3, 4, 16)


def shipped_with(kubernetes: Version) -> Version:
    by_minor = cluster_data("versions")["etcd"]
    since = [minor for minor in by_minor if kubernetes.at_least(Version.parse(minor))]
    return Version.parse(by_minor[since[-1]])


def etcd_for(kubernetes: Version, sources: Sequence[type[Source]], say: Say) -> Program:
    shipped = shipped_with(kubernetes)

    def fits(release: Version) -> bool:
        return shipped.whole_minor().covers(release) and reports_progress(release)

    return Program.probe(Pinned(ETCD, shipped, fits, sources, say).fetch_or(lambda: _another(say)))


def _another(say: Say) -> Path | None:
    """The distribution's, or conda-forge's if that is the only one, or the only one that reports progress."""
    found = []
    if path := shutil.which(ETCD):
        with suppress(SetupError):
            found.append(Program.probe(Path(path).absolute()))
    if not any(reports_progress(each.version) and _has_been_run(each.version) for each in found):
        with suppress(SetupError):
            found.append(Program.probe(Pinned(ETCD, _OLDEST, _has_been_run, [CondaSource], say).fetch()))
    usable = (each for each in found if _has_been_run(each.version))
    best = max(usable, key=lambda each: reports_progress(each.version), default=None)
    return best.path if best else None


def _has_been_run(release: Version) -> bool:
    newest = Version.parse(list(cluster_data("versions")["etcd"].values())[-1])
    return release.at_least(_OLDEST) and release.at_most(newest.whole_minor())
