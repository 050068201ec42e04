"""The kind program."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.binaries.cache import KIND, Say
from conformance.binaries.conda import CondaSource
from conformance.binaries.go import GoSource
from conformance.binaries.pinned import from_any_source
from conformance.binaries.programs import ask
from conformance.providers.kind.machine import require_tools


def find_kind(say: Say) -> Path:
    """The user's own, or else that of kind.yaml, or else an older one that conda-forge has."""
    require_tools()
    if own := shutil.which("kind"):
        return Path(own).absolute()
    data = cluster_data("kind")
    pinned, oldest = Version.parse(data["kind"]), Version.parse(next(iter(data["needs_kind"].values())))
    try:
        return from_any_source(KIND, pinned, pinned.whole_minor().covers, [CondaSource, GoSource], say)
    except SetupError as error:
        with suppress(SetupError):
            return from_any_source(
                KIND, oldest, lambda each: each.at_least(oldest) and each.at_most(pinned), [CondaSource], say
            )
        raise SetupError(f"{error}\nInstall Go, or put kind on the PATH.") from None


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
                "Put a newer one on the PATH, or install Go and have none there."
            )
