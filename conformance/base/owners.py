"""Marks on folders and processes, by which `clean` tells what a killed run has left from everything else.

Watchdogs normally leave it nothing to do. It is for when they were killed too.
"""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

OWNER = "CONFORMANCE_OWNER"
"""In a program's environment: the process that started it."""
KEEPS = "CONFORMANCE_KEEPS"
"""In a keeper's environment: the process whose cluster it has taken over."""
HOLDS = "CONFORMANCE_HOLDS"
"""Also there: the processes that end once the keeper has, with commas between."""
FOLDER_PREFIX = "conformance-"
MARK = ".conformance-scratch"

_PLACE = "folder"

Note = Mapping[str, str]
"""What else a run had made, outside this machine's files and processes."""


def identity(pid: int) -> str | None:
    """None for a process that has ended. Unlike its number, this is never another's."""
    with suppress(psutil.Error):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            # Counted from boot, so that setting the clock does not make a live process a stranger.
            ticks = round((process.create_time() - psutil.boot_time()) * os.sysconf("SC_CLK_TCK"))
            return f"{_namespace()}/{pid}/{ticks}"
    return None


def mark(*pids: int) -> str:
    """With the temporary folder, so that jobs which each have their own never clean up each other's."""
    return f"{','.join(filter(None, map(identity, pids)))} {tempfile.gettempdir()}"


def has_ended(owner: str) -> bool:
    """False too where that cannot be known, as of a run in a container."""
    namespace, _, rest = owner.partition("/")
    pid = rest.partition("/")[0]
    return namespace == _namespace() and pid.isdecimal() and identity(int(pid)) != owner


def marked_processes(variable: str) -> dict[int, str]:
    """Those of this user and this temporary folder, with the identity that the variable holds."""
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().effective == os.geteuid() and process.pid != os.getpid():
                owner, _, folder = process.environ().get(variable, "").partition(" ")
                if folder == tempfile.gettempdir():
                    found[process.pid] = owner
    return found


def claim(folder: Path) -> int:
    """The folder is in use while the returned descriptor is open. One that cannot be locked gets no mark."""
    descriptor = os.open(folder, os.O_DIRECTORY)
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        (folder / MARK).write_text(json.dumps({_PLACE: _place(folder)}))
    return descriptor


def write_note(folder: Path, note: Note) -> None:
    if (folder / MARK).exists():
        (folder / MARK).write_text(json.dumps({**note, _PLACE: _place(folder)}))


def abandoned_folders(parent: Path) -> dict[Path, Note]:
    found = {}
    for folder in sorted(parent.glob(f"{FOLDER_PREFIX}*")):
        with suppress(OSError), _locked(folder) as descriptor:
            if os.fstat(descriptor).st_uid == os.geteuid():
                note = _note((folder / MARK).read_bytes())
                if note.get(_PLACE) == _place(folder):
                    found[folder] = note
    return found


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)


def _place(folder: Path) -> str:
    """Whoever has copied or renamed a folder wants to keep it."""
    return f"{folder.name}/{folder.stat().st_ino}"


def _note(content: bytes) -> Note:
    with suppress(ValueError, AttributeError):
        return {key: str(value) for key, value in json.loads(content).items()}
    return {}


def _namespace() -> str:
    return str(Path("/proc/self/ns/pid").stat().st_ino)
