"""Chooses the source of a Kubernetes release, and the release that stands in for a vendor's build."""

import platform
import sys
from collections.abc import Iterator
from contextlib import suppress

from conformance.base import timeouts
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.conda import CondaSource
from conformance.binaries.go import GoSource, RaceSource
from conformance.binaries.release import ReleaseSource
from conformance.binaries.source import NotOffered, Source

SOURCES: dict[str, type[Source]] = {each.name: each for each in (CondaSource, ReleaseSource, GoSource)}
# conda-forge has no Kubernetes for the other architectures of Linux.
DEFAULT_SOURCE = (
    ReleaseSource if sys.platform == "linux" and platform.machine() != "x86_64" else CondaSource
).name
BY_NAME: dict[str, type[Source]] = {**SOURCES, RaceSource.name: RaceSource}


def choose(
    wanted: Version | None,
    source: str | None,
    say: Say,
    or_nearest: bool = False,
    may_build: bool = True,
    timeout_s: float = timeouts.LIST_RELEASES_S,
) -> tuple[str, Version]:
    """Return a source's name and its exact release. Unless `source` names one, any source may supply it.

    The order is: an exact release in any cache, the default source, another source's cache, another source.
    If no release is `wanted`, only the default source supplies one.

    An exact release in any cache is taken without asking, so that workers and child commands, which are given
    the exact release, find the programs that their parent has chosen.
    """
    first = source or DEFAULT_SOURCE
    others = [name for name, each in SOURCES.items() if not issubclass(BY_NAME[first], each)]
    spare = others if wanted and not source else []
    for name in (first, *spare):
        if wanted and BY_NAME[name].cached(wanted) == wanted:
            return name, wanted
    try:
        return first, BY_NAME[first](say, timeout_s).choose(wanted, or_nearest)
    except (NotOffered, SetupError) as error:
        for name in spare:
            if release := SOURCES[name].cached(wanted, or_nearest):
                say(f"{first} cannot supply {wanted}, so the cached {release} of --source {name} is used.")
                return name, release
        hints = []
        asked = [name for name in others if may_build or name != GoSource.name]
        for name, release in _offers(asked, wanted, or_nearest):
            # A source that is out of reach may have the release, and a brief outage should start no build.
            if spare and isinstance(error, NotOffered):
                say(f"{first} has no {wanted}, so {release} comes from --source {name}.")
                return name, release
            hints.append(f"--source {name} has {release}.")
        found = " ".join(hints) or "No other source that could be asked has it."
        raise type(error)(f"{error}\n{found}") from None


def stand_in_for(build: Version, source: str | None, say: Say, may_build: bool = True) -> Version:
    """Return a vendor's build if a source has it, or else its upstream release, or else the nearest patch."""
    for exact in (build, build.upstream):
        with suppress(NotOffered, SetupError):
            return choose(exact, source, say, may_build=False)[1]
    return choose(build.upstream, source, say, or_nearest=True, may_build=may_build)[1]


def _offers(names: list[str], wanted: Version | None, or_nearest: bool) -> Iterator[tuple[str, Version]]:
    for name in names:
        with suppress(UsageError, SetupError):
            supplier = SOURCES[name](lambda _: None, timeouts.OTHER_LIST_RELEASES_S)
            yield name, supplier.choose(wanted, or_nearest)
