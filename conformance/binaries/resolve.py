"""Chooses and gets the programs of a run.

Kubernetes comes from --bin-dir, from --source (conda-forge, the official downloads or Go modules), or partly
from each. Its release decides the versions of etcd and kind, which may come from any source.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from conformance.base import timeouts
from conformance.base.components import API_SERVER, ETCD, KUBE_COMPONENTS
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version, newest, reports_progress
from conformance.binaries.cache import CLIENT, KUBECTL, PROGRAMS, Cache, Say
from conformance.binaries.choosing import BY_NAME, DEFAULT_SOURCE, SOURCES, choose
from conformance.binaries.conda import CHANNEL_VARIABLE, CondaSource
from conformance.binaries.folder import programs_in
from conformance.binaries.programs import Program, Programs, from_folder, from_source
from conformance.binaries.release import ETCD_MIRROR_VARIABLE
from conformance.binaries.source import NEWEST, OLDEST, NotOffered, Source

_ASK_AGAIN_S = 24 * 3600
_OLDEST_ETCD = Version(3, 4, 16)


def resolve(
    wanted: Version | None,
    bin_dir: Path | None,
    say: Say,
    source: str | None = None,
    etcd: Program | None = None,
    folder_option: str = "--bin-dir",
) -> Programs:
    """Return the control-plane programs. etcd comes from `bin_dir`, or else `etcd`, or else is fetched."""
    programs = resolve_kubernetes(wanted, bin_dir, say, source, folder_option)
    if ETCD not in programs:
        own = BY_NAME[source_of(programs, source)]
        own_first = sorted(SOURCES.values(), key=lambda each: not issubclass(own, each))
        programs[ETCD] = etcd or etcd_for(programs[API_SERVER].version, own_first, say)
    return programs


def resolve_kubernetes(
    wanted: Version | None, bin_dir: Path | None, say: Say, source: str | None, folder_option: str
) -> dict[str, Program]:
    """Return the programs in `bin_dir`, and fetch those that it lacks from the release `wanted`.

    None stands for the release that is nearest to the folder's programs, or else for the default release.
    """
    paths = programs_in(bin_dir, folder_option) if bin_dir else {}
    programs = {name: Program.probe(path) for name, path in paths.items()}
    own, lacking = from_folder(programs), tuple(name for name in KUBE_COMPONENTS if name not in paths)
    for program in own:
        if not program.version.at_least(OLDEST):
            raise UsageError(f"{program.path} is {program.version}; the suite needs {OLDEST} or later.")
    if lacking:
        if own and not wanted:
            source, wanted = _release_beside(own[0].path, own[0].version, lacking, source, say)
        else:
            try:
                source, wanted = choose(wanted, source, say)
            except (NotOffered, SetupError) as error:
                raise type(error)(f"{error} Your own programs go in {folder_option} DIR.") from None
        fetched = BY_NAME[source](say).fetch(wanted)
        programs |= {name: replace(Program.probe(fetched[name]), source=source) for name in lacking}
    for program in (programs[name] for name in lacking or KUBE_COMPONENTS):
        if wanted and not wanted.covers(program.version):
            raise SetupError(
                f"Kubernetes {wanted} was asked for, but {program.path} is {program.version}."
                + ("" if lacking else " Leave out --kube-version to test what the folder holds.")
            )
    return programs


# A command may resolve a folder several times, but chooses and announces its release once.
@cache
def _release_beside(
    path: Path, built: Version, lacking: tuple[str, ...], source: str | None, say: Say
) -> tuple[str, Version]:
    """Return the source and the release that complete a folder: the build's own, or its nearest patch."""
    names = " and ".join(lacking)
    for release in dict.fromkeys((built.upstream, replace(built, suffix=""))):
        try:
            name, found = choose(release, source, say, or_nearest=True)
        except (NotOffered, SetupError) as error:
            cause = error
        else:
            say(f"{path} is {built}, so Kubernetes {found} from --source {name} supplies {names}.")
            return name, found
    raise type(cause)(
        f"{path} is {built}, and no release of {built.whole_minor()} was found to supply {names}. Add what "
        f"the folder lacks or, for --bin-dir, name a release in --kube-version. The cause:\n{cause}"
    )


def source_of(programs: Programs, named: str | None) -> str:
    """Return the source for whatever goes with these programs, such as their kubectl."""
    fetched = from_source(programs)
    return fetched.source if fetched else named or DEFAULT_SOURCE


def kubectl(release: Version, bin_dir: Path | None, say: Say, source: str) -> tuple[Path, str]:
    """Return a kubectl and its version: from the folder, or else of this release, or else the newest."""
    if bin_dir and (bin_dir / KUBECTL).exists():
        return bin_dir / KUBECTL, "from --bin-dir"
    supplier = BY_NAME[source](say)
    try:
        release = supplier.choose(release)
    except NotOffered:
        release = supplier.choose(None)
    return supplier.fetch(release, CLIENT)[KUBECTL], str(release)


def fetch_pinned(
    package: str,
    pinned: Version,
    fits: Callable[[Version], bool],
    sources: Sequence[type[Source]],
    say: Say,
    fallback: Callable[[], Path | None] = lambda: None,
) -> Path:
    """Return a program whose release passes `fits`. Try the cache, then each source, then `fallback`."""
    (name,) = PROGRAMS[package]
    for source in sources:
        if release := newest(filter(fits, Cache(source.name, say).releases(package))):
            return source(say).fetch(release, package)[name]
    # This file records that no source had the program with these settings. For a day, `fallback` comes first.
    settings = [shutil.which("go"), *map(os.environ.get, ("GOPROXY", CHANNEL_VARIABLE, ETCD_MIRROR_VARIABLE))]
    key = hashlib.sha256(ascii(settings).encode()).hexdigest()[:8]
    note = Cache("missing", say).root / f"{name}-{pinned}-{key}.txt"
    with suppress(OSError):
        if time.time() - note.stat().st_mtime < _ASK_AGAIN_S and (other := fallback()):
            say(f"Using {other}, since no source had {pinned}. To ask again, remove {note}.")
            return other
    causes = f"No source has {name} {pinned}.\n"
    for source in sources:
        try:
            supplier = source(say, timeouts.LIST_ELSEWHERE_S)
            if release := newest(filter(fits, supplier.candidates(package, pinned))):
                return supplier.fetch(release, package)[name]
            causes += f"{source.name}: It has no suitable release.\n"
        except SetupError as error:
            causes += f"{source.name}: {error}\n"
    if not (other := fallback()):
        raise SetupError(f"{causes}Install Go, or put {name} on the PATH.")
    say(f"{causes}Using {other} instead.")
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(causes, encoding="utf-8")
    return other


def pinned_for(kubernetes: Version, by_minor: Mapping[str, str]) -> Version:
    """Look up a release in a table whose keys are the Kubernetes minors from which each entry applies."""
    reached = [minor for minor in by_minor if kubernetes.at_least(Version.parse(minor))]
    return Version.parse(by_minor[reached[-1] if reached else next(iter(by_minor))])


def from_conda(package: str, oldest: Version, latest: Version, say: Say) -> Path | None:
    """Return the newest build in this range from the cache or from conda-forge, if there is one."""

    def fits(release: Version) -> bool:
        return release.at_least(oldest) and release.at_most(latest)

    with suppress(SetupError):
        return fetch_pinned(package, oldest, fits, [CondaSource], say)
    return None


def shipped_with(kubernetes: Version) -> Version:
    """Return the etcd that kubeadm installs with this release."""
    return pinned_for(kubernetes, cluster_data("versions")["etcd"])


def etcd_for(kubernetes: Version, sources: Sequence[type[Source]], say: Say) -> Program:
    shipped = shipped_with(kubernetes)

    def fits(release: Version) -> bool:
        return shipped.whole_minor().covers(release) and reports_progress(release)

    return Program.probe(fetch_pinned(ETCD, shipped, fits, sources, say, lambda: _fallback_etcd(say)))


def _fallback_etcd(say: Say) -> Path | None:
    """Return the etcd on the PATH, unless it is unusable or only conda-forge's reports watch progress."""
    latest, own = shipped_with(NEWEST).whole_minor(), None
    if path := shutil.which(ETCD):
        with suppress(SetupError):
            etcd = Program.probe(Path(path).absolute())
            if etcd.version.at_least(_OLDEST_ETCD) and etcd.version.at_most(latest):
                own = etcd
    if own and reports_progress(own.version):
        return own.path
    other = from_conda(ETCD, _OLDEST_ETCD, latest, say)
    if own and not (other and reports_progress(Program.probe(other).version)):
        return own.path
    return other
