"""Gets etcd and kind. The Kubernetes release decides their versions, so any source that has them will do."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.base import timeouts
from conformance.base.components import ETCD
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.versions import Version, newest, reports_progress
from conformance.binaries.cache import PROGRAMS, Cache, Say
from conformance.binaries.conda import CHANNEL_VARIABLE, CondaSource
from conformance.binaries.programs import Program
from conformance.binaries.release import ETCD_MIRROR_VARIABLE
from conformance.binaries.source import NEWEST, Source

_ASK_AGAIN_S = 24 * 3600
_OLDEST_ETCD = Version(3, 4, 16)


@dataclass(frozen=True)
class Pinned:
    package: str
    release: Version
    fits: Callable[[Version], bool]
    """Returns whether another release is as good as the pinned one."""
    sources: Sequence[type[Source]]
    say: Say

    def fetch(self) -> Path:
        """Return a program that fits, from the cache or else from the first source that has one."""
        if cached := self._cached():
            return cached
        causes = [f"No source has {self._name} {self.release}."]
        for source in self.sources:
            try:
                supplier = source(self.say, timeouts.LIST_ELSEWHERE_S)
                if release := newest(filter(self.fits, supplier.candidates(self.package, self.release))):
                    return supplier.fetch(release, self.package)[self._name]
                causes.append(f"{source.name}: It has none that will do.")
            except SetupError as error:
                causes.append(f"{source.name}: {error}")
        raise SetupError("\n".join(causes))

    def fetch_or(self, fallback: Callable[[], Path | None]) -> Path:
        if cached := self._cached():
            return cached
        note = self._note()
        with suppress(OSError):
            if time.time() - note.stat().st_mtime < _ASK_AGAIN_S and (other := fallback()):
                self.say(f"Using {other}, since no source had {self.release}. To ask again, remove {note}.")
                return other
        try:
            return self.fetch()
        except SetupError as error:
            if not (other := fallback()):
                raise SetupError(f"{error}\nInstall Go, or put {self._name} on the PATH.") from None
            self.say(f"{error}\nUsing {other} instead.")
            with suppress(OSError):
                note.parent.mkdir(parents=True, exist_ok=True)
                note.write_text(f"{error}\n", encoding="utf-8")
            return other

    @property
    def _name(self) -> str:
        return PROGRAMS[self.package][0]

    def _cached(self) -> Path | None:
        for source in self.sources:
            if release := newest(filter(self.fits, Cache(source.name, self.say).releases(self.package))):
                return source(self.say).fetch(release, self.package)[self._name]
        return None

    def _note(self) -> Path:
        """Return the file that notes that no source had the program, so that none is asked for a day."""
        variables = ("GOPROXY", CHANNEL_VARIABLE, ETCD_MIRROR_VARIABLE)
        settings = [shutil.which("go"), *map(os.environ.get, variables)]
        key = hashlib.sha256(ascii(settings).encode()).hexdigest()[:8]
        return Cache("missing", self.say).root / f"{self._name}-{self.release}-{key}.txt"


def pinned_for(kubernetes: Version, by_minor: Mapping[str, str]) -> Version:
    """Look up a release in a table whose keys are the Kubernetes minors from which each entry applies."""
    reached = [minor for minor in by_minor if kubernetes.at_least(Version.parse(minor))]
    return Version.parse(by_minor[reached[-1] if reached else next(iter(by_minor))])


def from_conda(package: str, oldest: Version, latest: Version, say: Say) -> Path | None:
    """Return the newest build in this range from the cache or from conda-forge, if there is one."""

    def fits(release: Version) -> bool:
        return release.at_least(oldest) and release.at_most(latest)

    with suppress(SetupError):
        return Pinned(package, oldest, fits, [CondaSource], say).fetch()
    return None


def shipped_with(kubernetes: Version) -> Version:
    """Return the etcd that kubeadm installs with this release."""
    return pinned_for(kubernetes, cluster_data("versions")["etcd"])


def etcd_for(kubernetes: Version, sources: Sequence[type[Source]], say: Say) -> Program:
    shipped = shipped_with(kubernetes)

    def fits(release: Version) -> bool:
        return shipped.whole_minor().covers(release) and reports_progress(release)

    return Program.probe(Pinned(ETCD, shipped, fits, sources, say).fetch_or(lambda: _fallback_etcd(say)))


def _fallback_etcd(say: Say) -> Path | None:
    """Return the etcd on the PATH, or conda-forge's if only that one is usable or reports watch progress."""
    latest, installed = shipped_with(NEWEST).whole_minor(), None
    if path := shutil.which(ETCD):
        with suppress(SetupError):
            etcd = Program.probe(Path(path).absolute())
            if etcd.version.at_least(_OLDEST_ETCD) and etcd.version.at_most(latest):
                if reports_progress(etcd.version):
                    return etcd.path
                installed = etcd.path
    packaged = from_conda(ETCD, _OLDEST_ETCD, latest, say)
    if packaged and (not installed or reports_progress(Version.parse(packaged.parents[1].name))):
        return packaged
    return installed
