"""Checks what the scheduler still holds after a case, by its gauges and by its cache debugger.

On SIGUSR2 that debugger compares the cache with the informers, and logs the cache and the queue.
"""

import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.gauges import wrong_when_empty
from conformance.base import timeouts
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.base.polling import poll
from conformance.base.versions import Version
from conformance.history.invariants import Violation
from conformance.history.invariants.builtin import NoComponentCrashed
from conformance.providers.component import ComponentProcess

CACHE_MATCHES = "scheduler-cache-matches"
"""At the end of a case that would pass, the scheduler's cache comparer finds no pod or node missing or extra.

A difference counts only if it lasts as long as a wait. These do not count: a pending pod that is terminating
or is another scheduler's, a bound pod that is queued for its resize, and a deleted node that still has pods.
This detector and the next two need a running kube-scheduler and its log, and are off under load and with
--scheduler-command.
"""
NO_POD_LEFT = "no-pod-left-in-scheduler"
"""Once the case's objects are deleted, no pod stays in the scheduler's queue, cache or nominations."""
GAUGES_AT_ZERO = "scheduler-gauges-at-zero"
"""After that, every series of `scheduler_pending_pods` and `scheduler_unschedulable_pods` returns to zero.

Before 1.37 the second counts only if it is below zero, since a known defect leaves deleted pods in it.
"""

_VERBOSE = re.compile(r'^I\d+ \S+ +(\d+) \S+ FLAG: --v="[3-9]"', re.MULTILINE)
_QUEUE = re.compile(r'"Dump of scheduling queue" summary="activeQ:\d+; backoffQ:\d+')
_MISMATCH = re.compile(r"(missed|redundant)(Nodes|Pods)=\[([^\]]*)\]")
# On kind, the pods of the drivers outlast a case.
_HELD = re.compile(
    r"(Dump of scheduling queue|Scheduled Pods|Nominated Pods)"
    r"|name: (\S+), namespace: (?!kube-system,).*?uid: ([\w-]+)"
)
_PLACES = {"Dump of scheduling queue": "queue", "Scheduled Pods": "cache", "Nominated Pods": "nominations"}
_ANSWER_S, _INTERVAL_S = 0.005, 0.1


class Debugger:
    def __init__(self, scheduler: ComponentProcess, group: int) -> None:
        self._scheduler = scheduler
        self.pid: int | None = None
        """The pid in the scheduler's log. None if a wrapper hides the log or leaves the process group."""
        logged = _VERBOSE.search(scheduler.log_since_start())
        with suppress(OSError):
            if logged and os.getpgid(int(logged[1])) == group:
                self.pid = int(logged[1])

    def mismatches(self, client: Client, scheduler_name: str, timeout_s: float) -> list[Violation]:
        """Return the differences between the cache and the informers that remain after `timeout_s`."""

        def find() -> Iterator[str]:
            dump = self._dump()
            for how, what, listed in _MISMATCH.findall(dump):
                for key in re.findall(r"[\w.-]+", listed):
                    if what == "Pods":
                        yield from _describe_pod(key, how == "missed", dump, client, scheduler_name)
                    # The scheduler rightly keeps a deleted node for as long as pods are bound to it.
                    elif not re.search(rf"Node name: {re.escape(key)}\s+Deleted: true", dump):
                        yield f"{'lacked' if how == 'missed' else 'still had'} node {key}"

        return self._lasting(CACHE_MATCHES, "the scheduler's cache to match its informers", find, timeout_s)

    def pods_left(self, timeout_s: float) -> list[Violation]:
        def find() -> Iterator[str]:
            return (f"still had pod {name} in its {place}" for name, _, place in _pods_in(self._dump()))

        return self._lasting(NO_POD_LEFT, "the scheduler to forget every deleted pod", find, timeout_s)

    def gauges_left(self, release: Version, timeout_s: float) -> list[Violation]:
        """Return the gauges of waiting pods that are not zero after `timeout_s`. Delete every pod first."""

        def find() -> Iterator[str]:
            wrong = wrong_when_empty(self._scheduler.read("/metrics"), release)
            return (f"had {series} at {count:g}" for series, count in wrong.items())

        expected = "the scheduler to count no waiting pod once every pod was deleted"
        return self._lasting(GAUGES_AT_ZERO, expected, find, timeout_s)

    def _lasting(
        self, detector: str, expected: str, find: Callable[[], Iterator[str]], timeout_s: float
    ) -> list[Violation]:
        seen: list[str] = []

        def is_clean() -> bool:
            seen[:] = sorted(set(find()))
            return not seen

        poll(is_clean, timeout_s, _INTERVAL_S)
        if not self._scheduler.is_running:
            said = error_lines(self._scheduler.log_since_start())
            text = f"Expected {self._scheduler.name} to keep running, but it ended after the case.\n{said}"
            return [Violation(NoComponentCrashed.name, text, is_failure=True)]
        return [Violation(detector, f"Expected {expected}, but it {each}.", is_failure=True) for each in seen]

    def _dump(self) -> str:
        scheduler, offset = self._scheduler, self._scheduler.log.size
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGUSR2)
        timeout_s = timeouts.API_REQUEST_S
        if not scheduler.poll(lambda: _QUEUE.search(scheduler.log.since(offset)), timeout_s, _ANSWER_S):
            raise SetupError(f"{scheduler.name} did not log its cache and queue on SIGUSR2.")
        return scheduler.log.since(offset)


def _pods_in(dump: str) -> Iterator[tuple[str, str, str]]:
    """Yield each pod's name and UID, and whether it is in the cache, the queue or the nominations."""
    place = "cache"
    for heading, name, uid in _HELD.findall(dump):
        place = _PLACES.get(heading, place)
        if name:
            yield name, uid, place


def _describe_pod(uid: str, is_missed: bool, dump: str, client: Client, scheduler_name: str) -> Iterator[str]:
    pod = next((each for each in client.items(kinds.POD) if objects.uid(each) == uid), None)
    if is_missed:
        is_due = pod and pod["spec"]["schedulerName"] == scheduler_name and not objects.is_terminating(pod)
        if not pod or objects.bound_node(pod) or is_due:
            yield f"had lost pod {objects.name(pod) if pod else uid}"
    # A pod with a pending resize is rightly both on its node and in the queue.
    elif not (pod and objects.condition(pod, "PodResizePending")):
        held = [each for each in _pods_in(dump) if each[1] == uid]
        places = " and ".join(place for _, _, place in held)
        yield f"had {'pod' if pod else 'the deleted pod'} {held[0][0] if held else uid} in its {places}"
