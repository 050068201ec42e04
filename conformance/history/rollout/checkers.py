"""Checks that a rollout stayed within its limits."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from conformance.history.format import THROTTLED
from conformance.history.rollout.course import RolloutHistory


class Checker(StrEnum):
    FINISHES = "finishes"
    PILE_UP = "pile-up"
    DETACHES = "detaches-in-flight"
    CALL_RATE = "call-rate"
    RETRIES = "retries"
    DETACHED_FIRST = "detached-before-removal"
    ATTACHED_ONCE = "attached-once"
    BUDGETS = "budgets"


@dataclass(frozen=True)
class Limits:
    """The limits for each drain that may run at once. The defaults allow moving one pod at a time."""

    unavailable: int = 2
    """Two pods may be unavailable: the one that is moving, and the last one, which may be starting."""
    detaches: int = 1
    calls_per_s: int = 3
    throttled: int = 0
    """Only throttled calls count. Other retries are the storage API's fault, not the drainer's."""

    def times(self, drains: int) -> "Limits":
        return Limits(*(drains * limit for limit in vars(self).values()))


def breaches(course: RolloutHistory, limits: Limits) -> dict[Checker, str]:
    """Return the first violation of each checker that does not hold."""
    found: dict[Checker, str] = {}
    for checker, expected, seen in _findings(course, limits):
        found.setdefault(checker, f"Expected {expected}, but {seen}. (checker {checker})")
    return found


def _findings(course: RolloutHistory, limits: Limits) -> Iterator[tuple[Checker, str, str]]:
    left, missing = sorted(course.old_nodes), course.unavailable.steps[-1][1]
    if left or missing:
        seen = f"{' and '.join(left) or 'no old node'} remained, and {_pods(missing)} unavailable"
        yield Checker.FINISHES, "the rollout to finish", seen
    for checker, gauge, most, what in (
        (Checker.PILE_UP, course.unavailable, limits.unavailable, "unavailable pods"),
        (Checker.DETACHES, course.detaching, limits.detaches, "detaches in flight"),
    ):
        if gauge.peak > most:
            seen = f"there were {gauge.peak} at {gauge.peak_at:.1f} s"
            yield checker, f"{what} to peak at {most} or fewer", seen
    if course.peak_calls_per_s > limits.calls_per_s:
        expected = f"at most {limits.calls_per_s} calls a second to the storage API"
        yield Checker.CALL_RATE, expected, f"there were {course.peak_calls_per_s}"
    if (throttled := course.errors[THROTTLED]) > limits.throttled:
        expected = f"at most {limits.throttled} calls to be throttled and retried"
        yield Checker.RETRIES, expected, f"{throttled} of {len(course.called_at)} were"
    for node, volumes in course.removed_while_attached:
        seen = f"{node} still had {len(volumes)}, such as {volumes[0]}"
        yield Checker.DETACHED_FIRST, "no node to be removed with a volume attached", seen
    for volume, first, second in course.attached_twice:
        seen = f"{volume} was attached to {second} while still on {first}"
        yield Checker.ATTACHED_ONCE, "no single-node volume to be attached twice", seen
    for name, gauge in course.unavailable_of.items():
        if gauge.peak > course.budget:
            seen = f"{_pods(gauge.peak)} unavailable at {gauge.peak_at:.1f} s"
            yield Checker.BUDGETS, f"{name} to keep its budget of {course.budget}", seen


def _pods(count: int) -> str:
    return "1 pod was" if count == 1 else f"{count} pods were"
