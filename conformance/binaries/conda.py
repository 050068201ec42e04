"""Programs from conda-forge, kept in a cache that parallel runs share and that works offline."""

import json
import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from conformance.base import children
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import ETCD, KUBE_COMPONENTS
from conformance.base.logs import telling_lines
from conformance.base.versions import Version, closest, newest

CACHE_VARIABLE = "CONFORMANCE_CACHE_DIR"
CHANNEL_VARIABLE = "CONFORMANCE_CONDA_CHANNEL"

_KUBERNETES = "kubernetes-server"
_PROGRAMS = {_KUBERNETES: KUBE_COMPONENTS, ETCD: (ETCD,)}
_TIMEOUTS_S = {"versions": 300, "install": 1800}


class CondaSource:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._channel = os.environ.get(CHANNEL_VARIABLE) or "conda-forge"
        cache = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("kube-scheduling-conformance")
        self._root = Path(cache).absolute() / f"conda-{sys.platform}-{platform.machine()}"

    def kubernetes(self, wanted: Version) -> tuple[Version, dict[str, Path]]:
        """The release that `wanted` stands for, and its programs."""
        with self._cache_errors():
            release = wanted if wanted in self._cached(_KUBERNETES) else self._choose(wanted)
            return release, self._installed(_KUBERNETES, release)

    def etcd(self) -> Path:
        with self._cache_errors():
            release = newest(self._cached(ETCD))
            if release is None:
                offered = self._offered(ETCD)
                limit = Version.parse(cluster_data("versions")["etcd_before"])
                release = newest(each for each in offered if not each.at_least(limit)) or newest(offered)
            if release is None:
                raise SetupError(f"{self._channel} has no etcd for this platform. Put one in --bin-dir.")
            return self._installed(ETCD, release)[ETCD]

    def _choose(self, wanted: Version) -> Version:
        oldest = Version.parse(cluster_data("versions")["oldest"])
        try:
            offered = [each for each in self._offered(_KUBERNETES) if each.at_least(oldest)]
        except SetupError as error:
            cached = self._cached(_KUBERNETES)
            if release := newest(filter(wanted.covers, cached)):
                self._say(f"{self._channel} is out of reach; using {release}, the newest cached {wanted}.")
                return release
            raise SetupError(
                f"Kubernetes {wanted} is not in the cache (which has {_listed(cached)}). {error}"
            ) from None
        if release := newest(filter(wanted.covers, offered)):
            return release
        if not offered:
            raise SetupError(f"{self._channel} has no Kubernetes for this platform. Use --bin-dir.")
        cause = (
            f"{self._channel} has no Kubernetes {wanted}."
            if wanted.at_least(oldest)
            else f"Kubernetes {wanted} is older than {oldest}, the oldest that the suite runs on."
        )
        raise UsageError(
            f"{cause} Did you mean {closest(wanted, offered)}? Choose from {_listed(offered)}, "
            "or bring your own programs with --bin-dir."
        )

    def _cached(self, package: str) -> list[Version]:
        folders = self._root.glob(f"{package}/*/")
        return _releases([folder.name for folder in folders if _complete(package, folder)])

    def _offered(self, package: str) -> list[Version]:
        with self._scratch() as scratch:
            return _releases(self._rattler(scratch, "versions", package))

    def _installed(self, package: str, release: Version) -> dict[str, Path]:
        folder = self._root / package / str(release)
        if not _complete(package, folder):
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.parent / f"{release}.lock"):
                if not _complete(package, folder):
                    self._install(package, release, folder)
        return {name: folder / "bin" / name for name in _PROGRAMS[package]}

    def _install(self, package: str, release: Version, folder: Path) -> None:
        self._say(f"Fetching {package} {release} from {self._channel} into {folder}")
        with self._scratch() as scratch:
            self._rattler(scratch, "install", f"{package}=={release}", str(scratch))
            prefix = scratch / "prefix"
            if not _complete(package, prefix):
                raise SetupError(f"{package} {release} lacks one of {', '.join(_PROGRAMS[package])}.")
            # The kubelet and its kin would double the size of the cache.
            for program in (prefix / "bin").iterdir():
                if program.name not in _PROGRAMS[package]:
                    program.unlink()
            if folder.exists():
                folder.rename(scratch / "damaged")
            # One rename, so that a reader without the lock sees all of it or nothing.
            prefix.rename(folder)

    def _rattler(self, scratch: Path, command: str, *arguments: str) -> list[str]:
        answer_file = scratch / "answer.json"
        helper = Path(__file__).with_name("conda_helper.py")
        argv = [sys.executable, "-P", str(helper), str(answer_file), str(self._root / "index")]
        _, printed = children.run([*argv, self._channel, command, *arguments], _TIMEOUTS_S[command])
        answer = json.loads(answer_file.read_text()) if answer_file.exists() else {"error": printed}
        if "error" in answer:
            raise SetupError(
                f"Could not fetch {arguments[0]} from {self._channel}. Check the network, name a mirror "
                f"in {CHANNEL_VARIABLE}, or use --bin-dir. The cause:\n{telling_lines(answer['error'])}"
            )
        return list(answer["result"])

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        self._root.mkdir(parents=True, exist_ok=True)
        with children.Scratch(self._root) as scratch:
            yield scratch.path

    @contextmanager
    def _cache_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(
                f"The cache {self._root} cannot be used: {error}. Name another folder in {CACHE_VARIABLE}."
            ) from None


def _complete(package: str, folder: Path) -> bool:
    return all(os.access(folder / "bin" / name, os.X_OK) for name in _PROGRAMS[package])


def _releases(texts: list[str]) -> list[Version]:
    releases = []
    for text in texts:
        # conda spells pre-releases its own way; they are not offered.
        with suppress(UsageError):
            releases.append(Version.parse(text))
    return releases


def _listed(releases: list[Version]) -> str:
    return ", ".join(map(str, sorted(releases, key=lambda release: release.numbers))) or "none"
