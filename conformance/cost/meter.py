"""Reads what the API server, the scheduler and the controller manager of one cluster have spent and kept.

CPU comes from the kernel's clock of the process, allocations from go_memstats_mallocs_total, attempts from
scheduler_schedule_attempts_total, and requests from the audit log. The API server's requests are those that
it sends to itself. The heap and the goroutines are those that are left once the pods have gone.
"""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from conformance.api.metrics import LIVE_HEAP, Samples
from conformance.api.profiles import Profile, ProfileKind
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.providers.inspection import Inspection
from conformance.results.cost import ALLOCATIONS, ATTEMPTS, CPU, GOROUTINES, HEAP, REQUESTS, Spent

Reading = dict[str, float]

_USERS = {"system:apiserver": API_SERVER, f"system:{SCHEDULER}": SCHEDULER}
# The programs are at rest once this many looks in a row find no thread that has work.
_LOOKS, _LOOK_EVERY_S = 3, 0.008
_CALIBRATIONS = 3
# The watch cache keeps recent changes on purpose. These packages decode, hold and encode them.
_WATCH_CACHE = ("k8s.io/apiserver/pkg/storage/cacher.", "k8s.io/apiserver/pkg/storage/etcd3.(*watch")


class CostMeter:
    """Adds up what each program spends from `begin` to `end`, also across a restart."""

    def __init__(self, cluster: Inspection, timeout_s: float) -> None:
        self._cluster, self._timeout_s = cluster, timeout_s
        self._audited_to = 0
        self._spent: Spent = defaultdict(float)
        self._held: dict[str, Reading] = {}
        self._of_reading: dict[str, Reading] = {}
        """What it costs each program to serve /metrics once. That is the suite's doing, and is taken off."""

    def wait_at_rest(self) -> None:
        """Wait until no program has work. A thread that only waits for a core counts as working."""
        idle_looks = 0

        def is_at_rest() -> bool:
            nonlocal idle_looks
            is_working = any(each.is_working for each in self._cluster.usage().values())
            idle_looks = 0 if is_working else idle_looks + 1
            return idle_looks == _LOOKS

        if not poll(is_at_rest, self._timeout_s, _LOOK_EVERY_S):
            raise SetupError(f"The control plane was still working after {self._timeout_s:g} s.")

    def calibrate(self) -> None:
        for name in KUBE_COMPONENTS:
            pairs = [(self._counters(name), self._counters(name)) for _ in range(_CALIBRATIONS)]
            self._of_reading[name] = {
                metric: min(second[metric] - first[metric] for first, second in pairs)
                for metric in (CPU, ALLOCATIONS)
            }
            self.kept(name, 1)

    def metrics(self, component: str) -> str:
        """Return a program's /metrics in the middle of a measurement."""
        self._add(component, self._of_reading[component], -1)
        return self._cluster.metrics(component)

    def begin(self) -> None:
        self._spent.clear()
        for name in KUBE_COMPONENTS:
            self._add(name, self._counters(name), -1)
        _, self._audited_to = self._cluster.audited(self._audited_to)

    def end(self, pods: int) -> Spent:
        for name in KUBE_COMPONENTS:
            self.pause(name)
        requests, self._audited_to = self._cluster.audited(self._audited_to)
        for each in requests:
            # Each controller has a service account of its own.
            component = _USERS.get(each.user, CONTROLLER_MANAGER)
            self._spent[component, f"{REQUESTS}:{each.verb.upper()}:{each.resource}"] += 1
        return {key: value / pods for key, value in self._spent.items()}

    def pause(self, component: str) -> None:
        """Note what the program has spent so far, as is needed before it is stopped."""
        self._add(component, self._counters(component), 1)
        self._add(component, self._of_reading[component], -1)

    def resume(self, component: str, start: Callable[[], None]) -> None:
        """Start a program, and measure it from its first answer on.

        Before that it generates RSA keys, which takes a random time. It lists its objects only afterwards.
        """

        def has_answered() -> bool:
            try:
                first = self._counters(component)
            except SetupError:
                return started.done()
            self._add(component, {metric: first[metric] for metric in (CPU, ALLOCATIONS)}, -1)
            return True

        with ThreadPoolExecutor(1, "start") as pool:
            started = pool.submit(start)
            poll(has_answered, self._timeout_s, _LOOK_EVERY_S)
            started.result()

    def kept(self, component: str, pods: int) -> Spent:
        """Collect garbage, and return what the program holds for each pod beyond what it did last time."""
        if component == API_SERVER:
            held = {HEAP: float(sum(self.heap_profile(component).stacks.values()))}
            page = self._cluster.metrics(component)
        else:
            self._cluster.collect_garbage(component)
            page = self._cluster.metrics(component)
            held = {HEAP: _total(page, LIVE_HEAP)}
        held[GOROUTINES] = _total(page, "go_goroutines")
        before, self._held[component] = self._held.get(component, held), held
        return {(component, metric): (held[metric] - before[metric]) / pods for metric in held}

    def heap_profile(self, component: str) -> Profile:
        """Return the live heap without the API server's watch cache, which would hide any leak."""
        return self._cluster.profile(component, ProfileKind.HEAP).without(*_WATCH_CACHE)

    def _add(self, component: str, reading: Reading, sign: int) -> None:
        for metric, value in reading.items():
            self._spent[component, metric] += sign * value

    def _counters(self, component: str) -> Reading:
        page = self._cluster.metrics(component)
        reading = {CPU: 1000 * self._cluster.usage()[component].cpu_s}
        reading[ALLOCATIONS] = _total(page, "go_memstats_mallocs_total")
        if component == SCHEDULER:
            # This metric appears with the first attempt.
            reading[ATTEMPTS] = Samples.read(page, "scheduler_schedule_attempts_total").total()
        return reading


def _total(page: str, metric: str) -> float:
    if not (samples := Samples.read(page, metric)).series:
        raise SetupError(f"A program's /metrics have no {metric}, so its cost cannot be measured.")
    return samples.total()
