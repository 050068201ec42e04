"""Caches the binaries from one --source on disk. Parallel runs share the cache, and it works offline."""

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
"""The programs that each package holds."""

Say = Callable[[str], None]


def cache_home() -> Path:
    named = os.environ.get(CACHE_VARIABLE)
    return Path(named or platformdirs.user_cache_dir("kube-scheduling-conformance")).absolute()


class Cache:
    def __init__(self, source: str, say: Say) -> None:
        self._say = say
        self.root = cache_home() / f"{source}-{sys.platform}-{platform.machine()}"

    def releases(self, package: str) -> list[Version]:
        with self._explaining_errors():
            folders = self.root.glob(f"{package}/*/")
            return releases_among(folder.name for folder in folders if is_complete(package, folder))

    def ensure(self, path: Path, is_there: Callable[[], bool], add: Callable[[Path], None]) -> None:
        """Call `add` with a scratch folder if `is_there()` is false. A lock makes parallel runs wait."""
        with self._explaining_errors():
            if is_there():
                return
            # Imported here because it brings asyncio, which a run with a warm cache should not pay for.
            from filelock import FileLock, Timeout

            lock = FileLock(f"{path}.lock")
            try:
                held = lock.acquire(blocking=False)
            except Timeout:
                self._say(f"Waiting for another run, which is filling {path}")
                held = lock.acquire()
            with held, self.scratch() as scratch:
                if not is_there():
                    add(scratch)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with self._explaining_errors():
            self.root.mkdir(parents=True, exist_ok=True)
            with children.Scratch(self.root) as scratch:
                yield scratch.path

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(
                f"The cache {self.root} cannot be used: {error}. Name another folder in {CACHE_VARIABLE}."
            ) from None


def releases_among(texts: Iterable[str]) -> list[Version]:
    releases = []
    for text in texts:
        # Skip a version that cannot be parsed, such as a pre-release in conda's own spelling.
        with suppress(UsageError):
            releases.append(Version.parse(text))
    return releases


def is_complete(package: str, folder: Path) -> bool:
    return all(os.access(folder / "bin" / name, os.X_OK) for name in PROGRAMS[package])
