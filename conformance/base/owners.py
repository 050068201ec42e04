"""Marks folders and processes, so that `clean` can recognise what a killed run has left.

Normally the watchdog shells of children.py clean up. The marks help if those shells were killed too.
A keeper is a process that keeps a cluster running after its run has ended, for --keep-on-failure.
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
"""The environment variable, set in each child process, that names the process which started it."""
KEEPS = "CONFORMANCE_KEEPS"
"""The environment variable, set in a keeper, that names the process whose cluster it has taken over."""
HOLDS = "CONFORMANCE_HOLDS"
"""The environment variable, set in a keeper, that lists the processes which end when the keeper ends."""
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
    """Return the processes' identities and TMPDIR. `clean` ignores marks that have another TMPDIR."""
    return f"{','.join(filter(None, map(identity, pids)))} {tempfile.gettempdir()}"


def has_ended(owner: str) -> bool:
    """Return whether the process is known to have ended. Return False for one in another PID namespace."""
    namespace, _, rest = owner.partition("/")
    pid = rest.partition("/")[0]
    return namespace == _namespace() and pid.isdecimal() and identity(int(pid)) != owner


def marked_processes(variable: str) -> dict[int, str]:
    """Return the identities in an environment variable, by pid, for this user's processes with our TMPDIR."""
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().effective == os.geteuid() and process.pid != os.getpid():
                owner, _, folder = process.environ().get(variable, "").partition(" ")
                if folder == tempfile.gettempdir():
                    found[process.pid] = owner
    return found


def claim(folder: Path) -> int:
    """Lock and mark the folder, where locks work. It counts as in use while the returned fd is open."""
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
