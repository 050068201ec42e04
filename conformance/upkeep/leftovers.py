"""Finds and removes what this user's killed runs have left behind, for `conformance clean`."""

import os
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from conformance.api import kinds, kubeconfig, objects
from conformance.base import children, owners, timeouts
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.base.text import count_of
from conformance.binaries.cache import Say, cache_home
from conformance.binaries.images.docker import docker
from conformance.providers.kind.nodes import deletion
from conformance.providers.sweep import Sweep

_KIND_LABEL = "io.x-k8s.kind.cluster"
_KIND_NAME = re.compile(r"conformance-[0-9a-f]{8}")


class Leftover(NamedTuple):
    what: str
    remove: Callable[[], None]


class NamedCluster(NamedTuple):
    kubeconfig: Path
    context: str


def clean_up(is_dry: bool, ends_kept: bool, named: NamedCluster | None, run_id: str | None, say: Say) -> None:
    kept = kept_clusters()
    found = [*(kept if ends_kept else ()), *of_killed_runs(named, say)]
    if run_id and named:
        found.append(_objects_of(run_id, named))
    errors = []
    for each in found:
        try:
            if not is_dry:
                each.remove()
        except SetupError as error:
            errors.append(f"Could not remove {each.what}. {error}")
        else:
            say(f"{'Would remove' if is_dry else 'Removed'} {each.what}.")
    if not found:
        say("Nothing to remove.")
    if kept and not ends_kept:
        say(f"Left running: {count_of(len(kept), 'cluster')} of --keep-on-failure. Add --kept to end them.")
    if errors:
        raise SetupError("\n".join(errors))
    _mention_uncertain(named, say)


def kept_clusters() -> list[Leftover]:
    return [
        Leftover("a kept cluster", partial(_end_kept, pid, owners.identity(pid), held.split(",")))
        for pid, held in owners.marked_processes(owners.HOLDS).items()
    ]


def of_killed_runs(named: NamedCluster | None, say: Say) -> Iterator[Leftover]:
    """Yield the leftovers of killed runs. Processes come first, since they would go on writing to folders."""
    kept = set(owners.marked_processes(owners.KEEPS).values())
    for pid, owner in owners.marked_processes(owners.OWNER).items():
        if owner not in kept and owners.has_ended(owner):
            with suppress(psutil.Error):
                name = psutil.Process(pid).name()
                yield Leftover(f"process {pid} ({name})", partial(_kill, pid, owners.identity(pid)))
    resolved = named and NamedCluster(named.kubeconfig.resolve(), named.context)
    for parent in (Path(tempfile.gettempdir()), *cache_home().glob("*/")):
        for folder, note in owners.abandoned_folders(parent).items():
            if _KIND_NAME.fullmatch(name := note.get("kind", "")):
                what = f"kind cluster {name}, and folder {folder}"
                yield Leftover(what, partial(_delete_kind, name, folder))
            elif not note.keys() >= {"kubeconfig", "context", "run"}:
                yield Leftover(f"folder {folder}", partial(_remove, folder))
            elif resolved and resolved == (Path(note["kubeconfig"]).resolve(), note["context"]):
                # An existing cluster is touched only if the user has named it.
                yield _objects_of(note["run"], resolved, folder)
            else:
                options = shlex.join(["--kubeconfig", note["kubeconfig"], "--context", note["context"]])
                command = f"conformance clean {options}"
                say(f"A killed run may have left objects on a cluster. To remove them: {command}")


def _objects_of(run: str, named: NamedCluster, folder: Path | None = None) -> Leftover:
    def remove() -> None:
        with kubeconfig.connected(named.kubeconfig, named.context) as client:
            Sweep(client, run, timeouts.CLEAN_S).everything()
        if folder:
            _remove(folder)

    return Leftover(f"the objects of run {run} in context {named.context}", remove)


def _mention_uncertain(named: NamedCluster | None, say: Say) -> None:
    """Print the objects and kind clusters that may be leftovers, but that a run elsewhere may be using."""
    if named:
        with kubeconfig.connected(named.kubeconfig, named.context) as client:
            found = client.items(kinds.NAMESPACE, labels=objects.RUN)
        for run in sorted({objects.labels(each)[objects.RUN] for each in found}):
            say(f"Run {run} has objects in context {named.context}. If it has ended, add: --run-id {run}")
    if shutil.which("docker"):
        with suppress(SetupError):
            listing = [f"--filter=label={_KIND_LABEL}", f'--format={{{{.Label "{_KIND_LABEL}"}}}}']
            names = docker("ps", "--all", *listing, timeout_s=timeouts.DOCKER_PROBE_S).split()
            for name in sorted(set(filter(_KIND_NAME.fullmatch, names))):
                removal = f"kind delete cluster --name {name} && docker network rm {name}"
                say(f"kind cluster {name} may be in use. If it is not, remove it with: {removal}")


def _end_kept(keeper: int, identity: str | None, held: list[str]) -> None:
    """Kill the process that keeps a cluster alive for --keep-on-failure, and wait for the cluster to stop."""
    _kill(keeper, identity)
    if not poll(lambda: all(map(owners.has_ended, held)), timeouts.CLEAN_S):
        raise SetupError(f"It is still running after {timeouts.CLEAN_S} s. Run this command again.")


def _kill(pid: int, identity: str | None) -> None:
    if identity and owners.identity(pid) == identity:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        if not poll(lambda: owners.identity(pid) != identity, timeouts.KILL_S):
            raise SetupError("The process is still running after SIGKILL.")


def _delete_kind(name: str, folder: Path) -> None:
    children.run(deletion(name), timeouts.CLEAN_S)
    if docker("ps", "--all", "--quiet", f"--filter=label={_KIND_LABEL}={name}").strip():
        raise SetupError(f"Docker still has containers of {name}.")
    _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise SetupError(f"Part of {folder} cannot be removed by this user.")
