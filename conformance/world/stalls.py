"""Telling a missed wake-up from slowness.

Nothing marks a wake-up that did not come, and a marker pod could itself wake the pod. So these are the only
waits that end by the clock: on a time in which nothing was written and the scheduler had nothing queued.
"""

import time
from collections.abc import Callable

from conformance.api import kinds
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.gates import SCHEDULER
from conformance.world.stage import Stage, failure

# As shares of a wait's time limit, so that --timeout-scale stretches them: 1 s and 5 s by default.
REST = 0.05
_PAST_BACKOFF = 0.25
# A race that is lost two times in three is lost this often in a row once in 3,000 runs.
_ALWAYS = 20


class Stalled(ExpectationFailed):
    """The restart has freed the pod, so the scenario could go on."""


def race(rounds: int, one_round: Callable[[], None]) -> None:
    """Fail with the first stall, but only once another round has shown that a wake-up can come at all."""
    stalled: list[Stalled] = []
    woken = 0
    while len(stalled) < _ALWAYS:
        try:
            one_round()
            woken += 1
        except Stalled as stall:
            stalled.append(stall)
        if stalled and woken:
            raise stalled[0]
        if woken >= rounds:
            return
    raise failure("a wake-up in some round", "every one stalled, so this is no race", str(stalled[0]))


def wait_at_rest(stage: Stage) -> None:
    """After this, nothing that has already happened is still going to wake a pod."""
    if not becomes_quiet(stage, stage.usual_timeout_s * REST, bool):
        raise SetupError(
            stage.recorder.trouble or f"The cluster did not come to rest in {stage.timeout_s:g} s."
        )


def let_settle(stage: Stage) -> None:
    """A scheduler that is already running gets time for its watches to show it what has been made."""
    stage.recorder.wait_quiet(stage.usual_timeout_s * REST, stage.timeout_s, bool)


def past_backoff_s(stage: Stage) -> float:
    return stage.cluster.inspect().longest_backoff_s() + stage.usual_timeout_s * _PAST_BACKOFF


def lack_of_progress(stage: Stage, has_progressed: Callable[[], bool], seen: Callable[[], str]) -> str | None:
    """None if progress comes by itself; else what was seen instead, to follow "but"."""
    quiet_s = past_backoff_s(stage)
    is_stuck = becomes_quiet(stage, quiet_s, has_progressed)
    if _has_come(stage, has_progressed):
        return None
    if not is_stuck:
        return f"{seen()} after {stage.timeout_s + quiet_s:g} s, in which the cluster never fell quiet"
    stage.stop(SCHEDULER)
    stage.start(SCHEDULER)
    becomes_quiet(stage, quiet_s, has_progressed)
    if _has_come(stage, has_progressed):
        return f"it stalled: nothing moved for {quiet_s:g} s, and a scheduler restart then freed it"
    return f"it was stuck for good: {seen()} after {quiet_s:g} quiet seconds and a scheduler restart"


def _has_come(stage: Stage, has_progressed: Callable[[], bool]) -> bool:
    stage.recorder.catch_up(kinds.POD, stage.timeout_s)
    if not has_progressed() and stage.recorder.trouble:
        raise SetupError(stage.recorder.trouble)
    return has_progressed()


def becomes_quiet(stage: Stage, quiet_s: float, unless: Callable[[], bool], limit_s: float = 0) -> bool:
    deadline = time.monotonic() + (limit_s or stage.timeout_s) + quiet_s
    while stage.recorder.wait_quiet(quiet_s, deadline - time.monotonic(), unless):
        if not stage.cluster.is_running(SCHEDULER) or not stage.cluster.inspect().scheduler_queue_length():
            return True
    return False
