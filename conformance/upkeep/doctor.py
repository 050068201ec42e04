"""Implements `conformance doctor`: checks what this machine can run, and says how to fix each problem."""

import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from conformance.base import children, timeouts
from conformance.base.errors import SetupError, UsageError
from conformance.base.text import count_of
from conformance.binaries.cache import CACHE_VARIABLE, KUBERNETES, Cache, Say
from conformance.binaries.choosing import choose
from conformance.binaries.go import GoSource
from conformance.binaries.source import OLDEST
from conformance.providers.kind import machine
from conformance.providers.local.provider import LocalProvider
from conformance.providers.options import KIND, LOCAL, ClusterOptions
from conformance.providers.spec import ClusterSpec
from conformance.upkeep.leftovers import kept_clusters, of_killed_runs

_GIB = 2**30
_WORKER_GIB = 0.6
_LEAST_FREE_GIB = 1


def examine(options: ClusterOptions, workers: int, say: Say) -> bool:
    """Print the result of each check, and return whether a run with these options could start."""
    is_kind, is_local = options.provider == KIND, options.provider == LOCAL
    checks: list[tuple[str, bool, Callable[[], str]]] = [
        ("system", True, _system),
        ("memory", True, partial(_memory, workers)),
        ("temporary folder", True, _temporary_folder),
        ("cache", False, partial(_cache, options.source)),
        ("--provider local", is_local, partial(_local, options)),
        ("--provider kind", is_kind, partial(_kind, options)),
        ("inotify, for kind", is_kind, partial(_inotify, options, workers if is_kind else 1)),
        ("--node-image build", False, partial(_command, "mmdebstrap", "apt install mmdebstrap")),
        ("--source go", options.source == GoSource.name, partial(_command, "go", "see go.dev/doc/install")),
        ("Allure's report", False, partial(_command, "npx", "it comes with Node.js")),
        ("leftovers", False, _leftovers),
    ]
    can_run = True
    for subject, is_needed, check in checks:
        try:
            word, text = "ok", check()
        except (SetupError, UsageError, OSError) as error:
            word, text = "PROBLEM" if is_needed else "note", str(error)
            can_run &= not is_needed
        say(f"{word:8}{subject}: {text}".replace("\n", "\n        "))
    return can_run


def _system() -> str:
    if sys.platform != "linux":
        raise SetupError(f"The suite needs Linux, and this is {platform.system()}. Use a virtual machine.")
    cores = count_of(os.cpu_count() or 1, "core")
    return f"Linux on {platform.machine()} with {cores}, Python {platform.python_version()}."


def _memory(workers: int) -> str:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in map(Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        if file.exists() and (limit := file.read_text().strip()).isdecimal():
            limits.append(int(limit))
    gib = min(limits) / _GIB
    if (fit := int(gib / _WORKER_GIB)) < workers:
        hint = f"Use -n {fit}." if fit else "Use a larger machine."
        raise SetupError(f"{gib:.1f} GiB is too little for {count_of(workers, 'worker')}. {hint}")
    return f"{gib:.1f} GiB, enough for {count_of(workers, 'worker')}."


def _temporary_folder() -> str:
    with children.Scratch():
        return _free_space(Path(tempfile.gettempdir()), "TMPDIR")


def _cache(source: str) -> str:
    cache = Cache(source, print)
    releases = sorted(cache.releases(KUBERNETES), key=lambda release: release.rank)
    held = f"Cached from {source}: {', '.join(map(str, releases)) or 'no release yet'}."
    folder = next(each for each in (cache.root, *cache.root.parents) if os.path.lexists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SetupError(f"{folder} is not a writable folder. Name another in {CACHE_VARIABLE}. {held}")
    return f"{_free_space(folder, CACHE_VARIABLE)} {held}"


def _free_space(folder: Path, variable: str) -> str:
    free = shutil.disk_usage(folder).free / _GIB
    if free < _LEAST_FREE_GIB:
        raise SetupError(
            f"{folder} has {free:.2f} GiB free, and a run needs {_LEAST_FREE_GIB}. "
            f"Free some space, or name another folder in {variable}."
        )
    return f"{folder} has {free:.0f} GiB free."


def _local(options: ClusterOptions) -> str:
    """Start a control plane, but only if its programs are already on this machine."""
    wanted = options.versions[0]
    if not options.bin_dir:
        source, wanted = choose(
            wanted, options.required_source, lambda _: None, timeout_s=timeouts.DOCTOR_LIST_RELEASES_S
        )
        if wanted not in Cache(source, print).releases(KUBERNETES):
            _cache(source)
            return f"--source {source} offers Kubernetes {wanted}. The first run will fetch it."
    provider = LocalProvider(options, wanted, lambda _: None)
    pool = provider.pool("doctor")
    try:
        seconds = pool.lease(provider.admit(ClusterSpec(options))).facts.startup_s
    finally:
        pool.discard()
    return f"A control plane of Kubernetes {provider.version} started in {seconds:.0f} s."


def _kind(options: ClusterOptions) -> str:
    machine.require_tools()
    machine.require_bind_mounts()
    if kind := shutil.which("kind"):
        machine.check_can_start(Path(kind), options.versions[0] or OLDEST)
    return f"Docker answers, and mounts this machine's folders. kind is {kind or 'fetched on first use'}."


def _inotify(options: ClusterOptions, clusters: int) -> str:
    _system()
    machine.require_inotify(options.kind_profile, clusters)
    return f"There are enough inotify instances for {count_of(clusters, 'cluster')}."


def _command(name: str, hint: str) -> str:
    if not (path := shutil.which(name)):
        raise SetupError(f"There is no {name} command. Install it: {hint}.")
    return f"It will use {path}."


def _leftovers() -> str:
    remarks: list[str] = []
    if found := list(of_killed_runs(None, remarks.append)):
        remarks.append(f"Killed runs have left {count_of(len(found), 'item')}. Run: conformance clean")
    if kept := kept_clusters():
        remarks.append(f"{count_of(len(kept), 'kept cluster')} still running. Run: conformance clean --kept")
    if remarks:
        raise SetupError("\n".join(remarks))
    return "There are none."
