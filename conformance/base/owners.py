"""Marks folders and processes, so that `clean` can recognise what a killed run has left.

Watchdogs normally clean up. The marks are for the case that the watchdogs were killed too.
"""

import fcntl
import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

OWNER = "CONFORMANCE_OWNER"
"""This environment variable of a child names the process that started it."""
KEEPS = "CONFORMANCE_KEEPS"
"""This variable of a keeper names the process whose cluster it has taken over."""
HOLDS = "CONFORMANCE_HOLDS"
"""This variable of a keeper lists the processes that end when it does, separated by commas."""
FOLDER_PREFIX = "conformance-"
MARK = ".conformance-scratch"

_PLACE = "folder"

Note = Mapping[str, str]
"""Describes what a run made besides files and processes, such as a kind cluster."""


def identity(pid: int) -> str | None:
    """Return a name for the process that, unlike its pid, is never reused. Return None if it has ended."""
    with suppress(psutil.Error):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            # Counted from boot, so that setting the clock does not change a live process's identity.
            ticks = round((process.create_time() - psutil.boot_time()) * os.sysconf("SC_CLK_TCK"))
            return f"{_namespace()}/{pid}/{ticks}"
    return None


def mark(*pids: int) -> str:
    """Return the processes' identities and TMPDIR. Jobs with different TMPDIRs never clean up each other."""
    return f"{','.join(filter(None, map(identity, pids)))} {tempfile.gettempdir()}"


def has_ended(owner: str) -> bool:
    """Return whether the process is known to have ended. One in another pid namespace is not."""
    namespace, _, rest = owner.partition("/")
    pid = rest.partition("/")[0]
    return namespace == _namespace() and pid.isdecimal() and identity(int(pid)) != owner


def marked_processes(variable: str) -> dict[int, str]:
    """Return the identity in that variable, by pid, for the processes of this user and this TMPDIR."""
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().effective == os.geteuid() and process.pid != os.getpid():
                owner, _, folder = process.environ().get(variable, "").partition(" ")
                if folder == tempfile.gettempdir():
                    found[process.pid] = owner
    return found


def claim(folder: Path) -> int:
    """Lock and mark the folder, if it can be locked. It is in use while the returned descriptor is open."""
    descriptor = os.open(folder, os.O_DIRECTORY)
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        (folder / MARK).write_text(json.dumps({_PLACE: _place(folder)}))
    return descriptor


def write_note(folder: Path, note: Note) -> None:
    if (folder / MARK).exists():
        (folder / MARK).write_text(json.dumps({**note, _PLACE: _place(folder)}))


def abandoned_folders(parent: Path) -> dict[Path, Note]:
    found: dict[Path, Note] = {}
    for folder in sorted(parent.glob(f"{FOLDER_PREFIX}*")):
        # A folder that is locked is in use, and one whose mark cannot be read is not ours.
        with suppress(OSError, ValueError, AttributeError), ExitStack() as stack:
            descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_uid == os.geteuid():
                note = {key: str(value) for key, value in json.loads((folder / MARK).read_bytes()).items()}
                if note.get(_PLACE) == _place(folder):
                    found[folder] = note
    return found


def _place(folder: Path) -> str:
    """Return the folder's name and inode, so that a folder which the user copied or renamed is kept."""
    return f"{folder.name}/{folder.stat().st_ino}"


def _namespace() -> str:
    return str(Path("/proc/self/ns/pid").stat().st_ino)
