"""The kind program, and all else that this provider needs of the machine."""

import importlib.util
import re
import shutil
from pathlib import Path

from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.binaries.cache import KIND, Say
from conformance.binaries.conda import CondaSource
from conformance.binaries.images.docker import require_engine
from conformance.binaries.programs import ask


def require_tools() -> None:
    require_engine()
    if not importlib.util.find_spec("pytest_kind"):
        raise SetupError("--provider kind needs pytest-kind, the extra `kind`. Run: pip install pytest-kind")


def find_kind(say: Say) -> Path:
    """The user's own, or else conda-forge's."""
    require_tools()
    if own := shutil.which("kind"):
        return Path(own).absolute()
    return CondaSource(say).fetch(Version.parse(cluster_data("kind")["kind"]), KIND)["kind"]


def check_can_start(kind: Path, release: Version) -> None:
    own = re.search(r"\d+\.\d+\.\d+", ask(kind, "--version"))
    for minor, oldest in cluster_data("kind")["needs_kind"].items():
        if (
            own
            and release.at_least(Version.parse(minor))
            and not Version.parse(own[0]).at_least(Version.parse(oldest))
        ):
            raise SetupError(
                f"Kubernetes {release} needs kind {oldest} or later, and {kind} is {own[0]}. "
                "Put a newer one on the PATH."
            )
