"""One source's programs on disk. Parallel runs share them, and they work offline."""

import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from conformance.base import children
from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version

CACHE_VARIABLE = "CONFORMANCE_CACHE_DIR"

KUBERNETES = "kubernetes-server"
NODE = "kubernetes-node"
CLIENT = "kubernetes-client"
KIND = "kubernetes-kind"
KUBECTL = "kubectl"
PROGRAMS: dict[str, tuple[str, ...]] = {
    KUBERNETES: KUBE_COMPONENTS,
    ETCD: (ETCD,),
    NODE: ("kubeadm", "kubectl", "kubelet", "kube-proxy"),
    CLIENT: (KUBECTL,),
    KIND: ("kind",),
}
"""By package."""

Say = Callable[[str], None]


def cache_home() -> Path:
    named = os.environ.get(CACHE_VARIABLE)
    return Path(named or platformdirs.user_cache_dir("kube-scheduling-conformance")).absolute()


class Cache:
    def __init__(self, source: str, say: Say) -> None:
        self._say = say
        self.root = cache_home() / f"{source}-{sys.platform}-{platform.machine()}"

    def releases(self, package: str) -> list[Version]:
        with self._plain_errors():
            folders = self.root.glob(f"{package}/*/")
            return releases_among(folder.name for folder in folders if _complete(package, folder))

    def programs(self, package: str, release: Version, make: Callable[[Path], None]) -> dict[str, Path]:
        """If they are missing, `make` gets a scratch folder and puts them in its prefix/bin."""
        folder = self.root / package / str(release)
        self.ensure(folder, lambda: _complete(package, folder), lambda: self._add(package, folder, make))
        return {name: folder / "bin" / name for name in PROGRAMS[package]}

    def ensure(self, path: Path, is_there: Callable[[], bool], add: Callable[[], None]) -> None:
        """Of several runs that lack the same thing, only one adds it."""
        with self._plain_errors():
            if not is_there():
                with self._locked(path):
                    if not is_there():
                        add()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with self._plain_errors():
            self.root.mkdir(parents=True, exist_ok=True)
            with children.Scratch(self.root) as scratch:
                yield scratch.path

    @contextmanager
    def _locked(self, folder: Path) -> Iterator[None]:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Imported here because it brings asyncio, which `--help` and `list` should not pay for.
        from filelock import FileLock, Timeout

        lock = FileLock(folder.parent / f"{folder.name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            self._say(f"Waiting for another run, which is filling {folder}")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _add(self, package: str, folder: Path, make: Callable[[Path], None]) -> None:
        with self.scratch() as scratch:
            make(scratch)
            prefix = scratch / "prefix"
            if not _complete(package, prefix):
                raise SetupError(f"{package} {folder.name} lacks one of {', '.join(PROGRAMS[package])}.")
            # The kubelet and its kin would double the size of the cache.
            for program in (prefix / "bin").iterdir():
                if program.name not in PROGRAMS[package]:
                    program.unlink()
            if folder.exists():
                folder.rename(scratch / "damaged")
            # One rename, so that a reader without the lock sees all of it or nothing.
            prefix.rename(folder)
        self._say(f"{package} {folder.name} is now in {folder / 'bin'}")

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(
                f"The cache {self.root} cannot be used: {error}. Name another folder in {CACHE_VARIABLE}."
            ) from None


def releases_among(texts: Iterable[str]) -> list[Version]:
    releases = []
    for text in texts:
        # conda, for one, spells pre-releases its own way; they are not offered.
        with suppress(UsageError):
            releases.append(Version.parse(text))
    return releases


def _complete(package: str, folder: Path) -> bool:
    return all(os.access(folder / "bin" / name, os.X_OK) for name in PROGRAMS[package])
