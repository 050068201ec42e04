"""What all sources of programs share: which release a version stands for, online and off."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from conformance.base import timeouts
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version, closest, newest
from conformance.binaries.cache import KUBERNETES, Cache, Say

OLDEST = Version.parse(cluster_data("versions")["oldest"])
NEWEST = Version.parse(cluster_data("versions")["newest"])


class NotOffered(UsageError):
    """The source answered, and does not have the release."""


class Source(ABC):
    name: ClassVar[str]
    """What --source calls it."""

    def __init__(self, say: Say, list_timeout_s: float = timeouts.LIST_RELEASES_S) -> None:
        self._say = say
        self._list_timeout_s = list_timeout_s
        self._cache = Cache(self.name, say)

    @property
    @abstractmethod
    def title(self) -> str:
        """What messages call it."""

    @abstractmethod
    def _offered(self, wanted: Version | None) -> list[Version]:
        """Releases of Kubernetes. A source that cannot list them all gives those nearest to `wanted`."""

    @abstractmethod
    def _make(self, package: str, release: Version, scratch: Path) -> None:
        """Put the package's programs in scratch/prefix/bin."""

    def fetch(self, release: Version, package: str = KUBERNETES) -> dict[str, Path]:
        """The programs of a release that `choose` has returned."""
        return self._cache.programs(package, release, lambda scratch: self._make(package, release, scratch))

    def candidates(self, package: str, pinned: Version) -> list[Version]:
        """The releases of etcd or kind that are worth asking it for."""
        return [pinned]

    def releases(self) -> list[Version]:
        """Those that it lists, and those that it has given before."""
        return [*self._offered(None), *self._cache.releases(KUBERNETES)]

    def choose(self, wanted: Version | None) -> Version:
        """None stands for the newest release that the known-defects file covers. Nothing is fetched."""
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
            if release := _best(wanted, cached):
                self._say(
                    f"{self.title} is out of reach; using {release}, the newest that fits in the cache."
                )
                return release
            lacking = f"Kubernetes {wanted}" if wanted else "Kubernetes"
            raise SetupError(
                f"{lacking} is not in the cache (which has {_listed(cached)}). {error}"
            ) from None
        if release := _best(wanted, offered):
            return release
        lack = f"{self.title} has no Kubernetes {wanted or f'from {OLDEST} to {NEWEST}'}."
        nearest = closest(wanted, offered) if wanted else None
        raise NotOffered(f"{lack} Did you mean {nearest}?" if nearest else lack)


def _best(wanted: Version | None, releases: Iterable[Version]) -> Version | None:
    """A pre-release is had only by its full name."""
    if wanted and wanted.patch is not None:
        return wanted if wanted in releases else None
    finals = (each for each in releases if not each.is_pre_release)
    return newest(each for each in finals if (wanted.covers(each) if wanted else each.at_most(NEWEST)))


def _listed(releases: list[Version]) -> str:
    return ", ".join(map(str, sorted(releases, key=lambda release: release.rank))) or "none"
