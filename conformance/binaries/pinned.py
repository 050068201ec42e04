"""etcd and kind. Their releases follow from that of Kubernetes, so any source that has them will do."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from conformance.base import timeouts
from conformance.base.errors import SetupError
from conformance.base.versions import Version, newest
from conformance.binaries.cache import PROGRAMS, Cache, Say
from conformance.binaries.source import Source

_ASK_AGAIN_S = 24 * 3600


def from_any_source(
    package: str, pinned: Version, fits: Callable[[Version], bool], sources: Sequence[type[Source]], say: Say
) -> Path:
    """A cached one that fits, or else that of the first source that has one."""
    (name,) = PROGRAMS[package]
    for source in sources:
        if release := newest(filter(fits, Cache(source.name, say).releases(package))):
            return source(say).fetch(release, package)[name]
    # Without it, each worker of each run would wait for every source again.
    note = Cache("missing", say).root / f"{name}-{pinned}.txt"
    with suppress(OSError):
        if time.time() - note.stat().st_mtime < _ASK_AGAIN_S:
            why = f"{note} says why. Remove it to ask again."
            raise SetupError(f"No source had {name} {pinned} in the last day. {why}")
    causes = []
    for source in sources:
        try:
            supplier = source(say, timeouts.LIST_ELSEWHERE_S)
            if release := newest(filter(fits, supplier.candidates(package, pinned))):
                return supplier.fetch(release, package)[name]
            causes.append(f"{source.name}: It has no {name} {pinned.whole_minor()} that will do.")
        except SetupError as error:
            causes.append(f"{source.name}: {error}")
    said = "\n".join((f"No source has {name} {pinned}.", *causes))
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(f"{said}\n", encoding="utf-8")
    raise SetupError(said)
