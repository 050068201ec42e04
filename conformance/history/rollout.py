"""Measures a node rollout (draining and replacing every node) from its history, and checks its limits."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.watch import DELETED
from conformance.history import format as entries
from conformance.history.format import Entry


class Gauge:
    """A count that changes over time, which is measured in seconds since the node rollout began."""

    def __init__(self) -> None:
        self.steps: list[tuple[float, int]] = [(0, 0)]
        self.peak_at, self.peak = self.steps[0]

    def set(self, t: float, count: int) -> None:
        if count != self.steps[-1][1]:
            self.steps.append((t, count))
        if count > self.peak:
            self.peak_at, self.peak = t, count

    def highest(self, after: float, until: float) -> int:
        before = [count for t, count in self.steps if t <= after]
        return max(before[-1:] + [count for t, count in self.steps if after < t <= until], default=0)


class RolloutHistory:
    def __init__(self, history: Iterable[Entry]) -> None:
        self.seconds = 0.0
        self.unavailable, self.detaching = Gauge(), Gauge()
        self.unavailable_of: dict[str, Gauge] = defaultdict(Gauge)
        """The number of unavailable pods of each workload, by the workload's name."""
        self.budget = 0
        self.old_nodes: set[str] = set()
        """The old nodes that have not been deleted yet."""
        self.called_at: list[float] = []
        self.retries = 0
        self.errors: Counter[str] = Counter()
        self.removed_while_attached: list[tuple[str, list[str]]] = []
        """Each entry is a node, and the volumes that were still attached when it was removed."""
        self.attached_twice: list[tuple[str, str, str]] = []
        """Each entry is a volume, the node that it was on, and the second node that it was attached to."""
        self._began: float | None = None
        self._sets: Mapping[str, list[str]] = {}
        self._available: set[str] = set()
        self._attached: set[tuple[str, str]] = set()
        self._detaching: set[tuple[str, str]] = set()
        for entry in history:
            self._read(entry)
        in_next_second = (bisect_left(self.called_at, t + 1) - n for n, t in enumerate(self.called_at))
        self.peak_calls_per_s = max(in_next_second, default=0)

    def _read(self, entry: Entry) -> None:
        if self._began is not None:
            self.seconds = round(entry["t"] - self._began, 3)
        match entry["type"]:
            case entries.ROLLOUT:
                self._began, self._sets, self.budget = entry["t"], entry["pods"], entry["budget"]
                self.old_nodes = set(entry["old_nodes"])
            case entries.CHANGE if entry["kind"] == kinds.POD.name:
                self._on_pod(entry["object"], entry["change"] == DELETED)
            case entries.CHANGE if entry["kind"] == kinds.NODE.name and entry["change"] == DELETED:
                self.old_nodes.discard(objects.name(entry["object"]))
                self._on_removal(objects.name(entry["object"]))
            case entries.DRAINED:
                # Count the node as removed once the drainer ends, though the suite deletes it a bit later.
                self._on_removal(entry["node"])
            case entries.CALL if self._began is not None:
                self.called_at.append(self.seconds)
                self.retries += entry["attempt"] > 1
                if entry["operation"] == entries.DETACH:
                    self._detaching.add((entry["volume"], entry["node"]))
            case entries.ANSWER if entry["error"]:
                self.errors[entry["error"]] += 1
            case entries.ANSWER if entry["operation"] == entries.DETACH:
                self._attached.discard((entry["volume"], entry["node"]))
                self._detaching.discard((entry["volume"], entry["node"]))
            case entries.ANSWER:
                volume, node = entry["volume"], entry["node"]
                homes = [home for each, home in self._attached if each == volume and home != node]
                self.attached_twice += [(volume, home, node) for home in homes]
                self._attached.add((volume, node))
        self.detaching.set(self.seconds, len(self._detaching))

    def _on_pod(self, pod: Object, gone: bool) -> None:
        self._available.discard(objects.name(pod))
        if not gone and objects.is_available(pod):
            self._available.add(objects.name(pod))
        missing = {name: len(set(pods) - self._available) for name, pods in self._sets.items()}
        for name, count in missing.items():
            self.unavailable_of[name].set(self.seconds, count)
        self.unavailable.set(self.seconds, sum(missing.values()))

    def _on_removal(self, node: str) -> None:
        if volumes := sorted(volume for volume, home in self._attached if home == node):
            self.removed_while_attached.append((node, volumes))


class Checker(StrEnum):
    """A safety rule that is evaluated over the history of a rollout. `Limits` has the numbers."""

    FINISHES = "finishes"
    """Every old node is gone, and every pod is available."""
    PILE_UP = "pile-up"
    """At most `Limits.unavailable` pods are unavailable at a time."""
    DETACHES = "detaches-in-flight"
    """At most `Limits.detaches` detaches have been requested and have not yet succeeded."""
    CALL_RATE = "call-rate"
    """The storage API gets at most `Limits.calls_per_s` calls in any second."""
    RETRIES = "retries"
    """The storage API throttles at most `Limits.throttled` calls."""
    DETACHED_FIRST = "detached-before-removal"
    """The storage API has no volume attached to a node when its drainer succeeds, or when it is removed."""
    ATTACHED_ONCE = "attached-once"
    """The storage API never has a volume on two nodes.

    After a detach error, Kubernetes itself asks for a second attach. So a storage API that fails or throttles
    calls refuses such an attach, and this checker proves nothing in those cases.
    """
    BUDGETS = "budgets"
    """No StatefulSet has more than one pod unavailable."""


@dataclass(frozen=True)
class Limits:
    """The limits for one drain. They are multiplied by the number of drains that may run at once.

    The defaults allow moving one pod at a time. For a drainer that is meant to move three, pass
    `Limits(unavailable=6, detaches=3, calls_per_s=9)` to `Rollout.run`.
    """

    unavailable: int = 2
    """Two pods may be unavailable: the one that is moving, and the previous one, which may be starting."""
    detaches: int = 1
    calls_per_s: int = 3
    throttled: int = 0
    """How many calls the storage API may throttle. Other retries are not the drainer's fault."""

    def times(self, drains: int) -> "Limits":
        return Limits(*(drains * limit for limit in vars(self).values()))


def breaches(course: RolloutHistory, limits: Limits) -> dict[Checker, str]:
    """Return the first violation of each checker that does not hold."""
    found: dict[Checker, str] = {}

    def note(checker: Checker, expected: str, seen: str) -> None:
        found.setdefault(checker, f"Expected {expected}, but {seen}. (checker {checker})")

    left, missing = sorted(course.old_nodes), course.unavailable.steps[-1][1]
    if left or missing:
        seen = f"{' and '.join(left) or 'no old node'} remained, and {_pods(missing)} unavailable"
        note(Checker.FINISHES, "the rollout to finish", seen)
    for checker, gauge, most, what in (
        (Checker.PILE_UP, course.unavailable, limits.unavailable, "unavailable pods"),
        (Checker.DETACHES, course.detaching, limits.detaches, "detaches in flight"),
    ):
        if gauge.peak > most:
            seen = f"there were {gauge.peak} at {gauge.peak_at:.1f} s"
            note(checker, f"{what} to peak at {most} or fewer", seen)
    if course.peak_calls_per_s > limits.calls_per_s:
        expected = f"at most {limits.calls_per_s} calls a second to the storage API"
        note(Checker.CALL_RATE, expected, f"there were {course.peak_calls_per_s}")
    if (throttled := course.errors[entries.THROTTLED]) > limits.throttled:
        expected = f"at most {limits.throttled} calls to be throttled and retried"
        note(Checker.RETRIES, expected, f"{throttled} of {len(course.called_at)} were")
    for node, volumes in course.removed_while_attached:
        seen = f"{node} still had {len(volumes)}, such as {volumes[0]}"
        note(Checker.DETACHED_FIRST, "no node to be removed with a volume attached", seen)
    for volume, first, second in course.attached_twice:
        seen = f"{volume} was attached to {second} while still on {first}"
        note(Checker.ATTACHED_ONCE, "no single-node volume to be attached twice", seen)
    for name, gauge in course.unavailable_of.items():
        if gauge.peak > course.budget:
            seen = f"{_pods(gauge.peak)} unavailable at {gauge.peak_at:.1f} s"
            note(Checker.BUDGETS, f"{name} to keep its budget of {course.budget}", seen)
    return found


def _pods(count: int) -> str:
    return "1 pod was" if count == 1 else f"{count} pods were"
