"""The kind program, and the releases that it can start."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import KIND, Say
from conformance.binaries.conda import CondaSource
from conformance.binaries.go import GoSource
from conformance.binaries.pinned import Pinned
from conformance.binaries.programs import ask
from conformance.providers.kind.machine import require_tools
from conformance.providers.options import BUILD


def find_kind(say: Say) -> Path:
    """The user's own, or else that of kind.yaml, or else an older one that conda-forge has."""
    require_tools()
    if own := shutil.which("kind"):
        return Path(own).absolute()
    data = cluster_data("kind")
    pinned, oldest = Version.parse(data["kind"]), Version.parse(next(iter(data["needs_kind"].values())))

    def older() -> Path | None:
        with suppress(SetupError):
            return Pinned(
                KIND, oldest, lambda each: each.at_least(oldest) and each.at_most(pinned), [CondaSource], say
            ).fetch()
        return None

    return Pinned(KIND, pinned, pinned.whole_minor().covers, [CondaSource, GoSource], say).fetch_or(older)


def check_can_start(kind: Path, release: Version) -> None:
    own = re.search(r"\d+\.\d+\.\d+", ask(kind, "--version"))
    for minor, oldest in reversed(cluster_data("kind")["needs_kind"].items()):
        if (
            own
            and release.at_least(Version.parse(minor))
            and not Version.parse(own[0]).at_least(Version.parse(oldest))
        ):
            raise SetupError(
                f"Kubernetes {release} needs kind {oldest} or later, and {kind} is {own[0]}. "
                "Put a newer one on the PATH."
            )


def published_release(kind: Path, minor: Version | None) -> Version:
    """Of the node images that the suite knows: that of the minor, or the newest that this kind can start."""
    listed = sorted(map(Version.parse, cluster_data("images")["node_digests"]), key=lambda each: each.rank)
    if not (wanted := [each for each in listed if not minor or minor.covers(each)]):
        raise UsageError(
            f"The suite knows of no published node image of {minor}. Name the patch release too, "
            f"or have an image built with --node-image {BUILD}."
        )
    for release in reversed(wanted):
        with suppress(SetupError):
            check_can_start(kind, release)
            return release
    return wanted[0]
