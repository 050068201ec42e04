"""Defines a source of binaries (--source). It resolves a version like 1.34 to a release, even offline."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar

from conformance.base import timeouts
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version, closest, newest
from conformance.binaries.cache import KUBERNETES, PROGRAMS, Cache, Say, is_complete

OLDEST = Version.parse(cluster_data("versions")["oldest"])
NEWEST = Version.parse(cluster_data("versions")["newest"])


class NotOffered(UsageError):
    """The source answered, and does not have the release."""


class Source(ABC):
    name: ClassVar[str]
    """The value of --source that selects this source."""

    def __init__(self, say: Say, list_timeout_s: float = timeouts.LIST_RELEASES_S) -> None:
        self._say = say
        self._list_timeout_s = list_timeout_s
        self._cache = Cache(self.name, say)

    @property
    @abstractmethod
    def title(self) -> str:
        """The source's name in messages."""

    @abstractmethod
    def _offered(self, wanted: Version | None) -> list[Version]:
        """Return the Kubernetes releases on offer, or only those near `wanted` if there is no full list."""

    @abstractmethod
    def _make(self, package: str, release: Version, scratch: Path) -> None:
        """Put the package's programs in scratch/prefix/bin."""

    def fetch(self, release: Version, package: str = KUBERNETES) -> dict[str, Path]:
        """Return the programs of a release that `choose` has picked. Fetch them if they are not cached."""
        folder = self._cache.root / package / str(release)

        def add(scratch: Path) -> None:
            self._make(package, release, scratch)
            prefix = scratch / "prefix"
            if not is_complete(package, prefix):
                raise SetupError(f"{package} {release} lacks one of {', '.join(PROGRAMS[package])}.")
            # The package's other programs, such as the kubelet, would double the size of the cache.
            for program in (prefix / "bin").iterdir():
                if program.name not in PROGRAMS[package]:
                    program.unlink()
            if folder.exists():
                folder.rename(scratch / "damaged")
            # One rename, so that a reader without the lock sees all of it or nothing.
            prefix.rename(folder)
            self._say(f"{package} {release} is now in {folder / 'bin'}")

        self._cache.ensure(folder, lambda: is_complete(package, folder), add)
        return {name: folder / "bin" / name for name in PROGRAMS[package]}

    def candidates(self, package: str, pinned: Version) -> list[Version]:
        """Return the releases of etcd or kind that this source may have."""
        return [pinned]

    def releases(self) -> list[Version]:
        """Return the releases that the source lists, and those in its cache."""
        return [*self._offered(None), *self._cache.releases(KUBERNETES)]

    @classmethod
    def cached(cls, wanted: Version | None, or_nearest: bool = False) -> Version | None:
        """Return the release in this source's cache that `choose` would pick if it had no others."""
        return _best(wanted, Cache(cls.name, print).releases(KUBERNETES), or_nearest)

    def choose(self, wanted: Version | None, or_nearest: bool = False) -> Version:
        """Resolve `wanted` to an exact release. None means the newest release up to the minor NEWEST."""
        if wanted and not wanted.at_least(OLDEST):
            raise UsageError(
                f"Kubernetes {wanted} is older than {OLDEST}, the oldest that the suite runs on. "
                f"Did you mean {OLDEST}?"
            )
        cached = self._cache.releases(KUBERNETES)
        if wanted and wanted in cached:
            return wanted
        try:
            offered = [each for each in self._offered(wanted) if each.at_least(OLDEST)]
        except SetupError as error:
            if release := _best(wanted, cached, or_nearest):
                self._say(
                    f"{self.title} is out of reach; using {release}, the newest that fits in the cache."
                )
                return release
            lacking = f"Kubernetes {wanted}" if wanted else "Kubernetes"
            listed = ", ".join(map(str, sorted(cached, key=lambda each: each.rank))) or "none"
            raise SetupError(f"{lacking} is not in the cache (which has {listed}). {error}") from None
        if release := _best(wanted, offered, or_nearest):
            return release
        lack = f"{self.title} has no Kubernetes {wanted or f'from {OLDEST} to {NEWEST}'}."
        nearest = closest(wanted, offered) if wanted else None
        raise NotOffered(f"{lack} Did you mean {nearest}?" if nearest else lack)


def _best(wanted: Version | None, releases: Collection[Version], or_nearest: bool) -> Version | None:
    """Return the newest release that matches `wanted`. A pre-release matches only its full version."""
    if wanted and or_nearest and not wanted.suffix:
        return closest(
            wanted, (each for each in releases if wanted.whole_minor().covers(each) and not each.suffix)
        )
    if wanted and wanted.patch is not None:
        return wanted if wanted in releases else None
    finals = (each for each in releases if not each.is_pre_release)
    return newest(each for each in finals if (wanted.covers(each) if wanted else each.at_most(NEWEST)))
