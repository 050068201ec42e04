"""A scheduler that opens no port, since most of a start goes into making keys for one.

Its log then stands in for the port: it says when it is ready, and on a signal what it has queued.
"""

import contextlib
import os
import re
import signal

from conformance.base import timeouts
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.providers.component import ComponentProcess

IS_READY = '"Handlers synced"'
_VERBOSE = re.compile(r'^I\d+ \S+ +(\d+) \S+ FLAG: --v="[3-9]"', re.MULTILINE)
_QUEUE = re.compile(r'"Dump of scheduling queue" summary="activeQ:(\d+); backoffQ:(\d+)')


def own_pid(scheduler: ComponentProcess, group: int) -> int | None:
    """The pid that it logs. None if a wrapper hides its log, or runs it outside this process group."""
    with contextlib.suppress(OSError):
        if (logged := _VERBOSE.search(scheduler.log_since_start())) and os.getpgid(int(logged[1])) == group:
            return int(logged[1])
    return None


def queued_pods(scheduler: ComponentProcess, group: int) -> int:
    """How many it is going to try without being woken."""

    def dumps() -> list[tuple[str, str]]:
        return _QUEUE.findall(scheduler.log_since_start())

    earlier = len(dumps())
    if pid := own_pid(scheduler, group):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR2)
    poll(lambda: len(dumps()) > earlier or not scheduler.is_running, timeouts.API_REQUEST_S)
    if not (answers := dumps()[earlier:]):
        raise SetupError(f"{scheduler.name} did not log its queue on SIGUSR2, so a stall cannot be judged.")
    return sum(map(int, answers[-1]))
