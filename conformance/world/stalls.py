"""Tells a stall (the scheduler never requeues, or "wakes", a pod that now fits) from mere slowness.

No event marks a missed requeue, and creating another pod as a probe could itself requeue the pod. So these
are the only waits that end by the clock: after a quiet time, in which nothing was written and the scheduler
had nothing queued.
"""

import time
from collections.abc import Callable

from conformance.api import kinds
from conformance.base.components import SCHEDULER
from conformance.base.errors import Details, SetupError, Stalled, failure
from conformance.world.component import Component
from conformance.world.context import Context

# A race that is lost two times in three is lost this often in a row once in 3,000 runs.
_STALLS_THAT_ARE_NO_RACE = 20
# How often the scheduler looks for pods that have been unschedulable for too long. No setting changes it.
_FLUSH_PERIOD_S = 30


def race(rounds: int, one_round: Callable[[], object]) -> None:
    """Repeat `one_round`. If a round stalls, fail with that once another round has not stalled."""
    stalled: list[Stalled] = []
    woken = 0
    while len(stalled) < _STALLS_THAT_ARE_NO_RACE:
        try:
            one_round()
            woken += 1
        except Stalled as stall:
            stalled.append(stall)
        if stalled and woken:
            raise stalled[0]
        if woken >= rounds:
            return
    first = stalled[0].failures[0]
    details = Details(first.message, first.trail)
    raise failure("a wake-up in some round", "every one stalled, so this is no race", details)


def wait_quiet(context: Context, quiet_s: float | None = None, timeout_s: float | None = None) -> None:
    """Wait until nothing that has already happened can still wake a pod."""
    timeout_s = timeout_s or context.scope.timeout_s
    if not _becomes_quiet(context, quiet_s or context.scope.timeouts.quiet_s, bool, timeout_s):
        context.recorder.raise_if_aborted()
        raise SetupError(f"The cluster did not fall quiet in {timeout_s:g} s.")


def let_settle(context: Context) -> None:
    """Give a running scheduler time to see, through its watches, what has been created."""
    _is_quiet_for(context, context.scope.timeouts.quiet_s, context.scope.timeout_s, bool)


def past_backoff_s(context: Context) -> float:
    """Return a time that outlasts the scheduler's backoff and the volume controller's periodic sync.

    It outlasts the scheduler's flush of unschedulable pods only if the scenario has shortened that.
    """
    scope = context.scope
    timers_s = [scope.cluster.inspect().longest_backoff_s(), scope.configuration.claim_sync_s]
    if (flush_after_s := context.launches[SCHEDULER].flush_after_s) is not None:
        timers_s.append(flush_after_s + _FLUSH_PERIOD_S)
    return max(timers_s) + scope.timeouts.past_backoff_s


def lack_of_progress(
    context: Context, has_progressed: Callable[[], bool], seen: Callable[[], str]
) -> str | None:
    """Return None if `has_progressed` becomes true unaided. Else return the text for a failure."""
    quiet_s, timeout_s = past_backoff_s(context), context.scope.timeout_s
    is_stuck = _becomes_quiet(context, quiet_s, has_progressed, timeout_s)
    if _has_come(context, has_progressed):
        return None
    if not is_stuck:
        return f"{seen()} after {timeout_s + quiet_s:g} s, in which the cluster never fell quiet"
    Component(context, SCHEDULER).restart()
    _becomes_quiet(context, quiet_s, has_progressed, timeout_s)
    if _has_come(context, has_progressed):
        return f"it stalled: nothing moved for {quiet_s:g} s, and a scheduler restart then freed it"
    return f"it was stuck for good: {seen()} after {quiet_s:g} quiet seconds and a scheduler restart"


def _has_come(context: Context, has_progressed: Callable[[], bool]) -> bool:
    context.catch_up(kinds.POD)
    if not has_progressed():
        context.recorder.raise_if_aborted()
    return has_progressed()


def _is_quiet_for(context: Context, quiet_s: float, timeout_s: float, unless: Callable[[], bool]) -> bool:
    """Return whether `quiet_s` pass with no write. Time during a fault of --disturb does not count."""
    while True:
        context.wait_undisturbed()
        had_fired = context.is_disturbed
        is_quiet = context.recorder.wait_quiet(quiet_s, timeout_s, unless)
        if had_fired == context.is_disturbed:
            return is_quiet


def _becomes_quiet(context: Context, quiet_s: float, unless: Callable[[], bool], timeout_s: float) -> bool:
    cluster = context.scope.cluster
    if cluster.spec.options.scheduler_command and cluster.is_running(SCHEDULER):
        # The queue of the user's scheduler cannot be read, so the quiet time has to outlast any backoff.
        quiet_s = max(quiet_s, cluster.inspect().longest_backoff_s() + context.scope.timeouts.quiet_s)
        return context.recorder.wait_quiet(quiet_s, timeout_s + quiet_s, unless)
    deadline = time.monotonic() + timeout_s + quiet_s
    while _is_quiet_for(context, quiet_s, deadline - time.monotonic(), unless):
        if not cluster.is_running(SCHEDULER) or not cluster.inspect().scheduler_queue_length():
            return True
    return False
