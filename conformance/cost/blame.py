"""Runs a workload once more under the programs' own profilers, to name the functions that grew.

The profiles hold what the workload added, by function and without lines, and `go tool pprof` reads them. A
CPU profile has under a hundred samples, so only a large share in it means much.
"""

from collections import defaultdict
from collections.abc import Sequence

from conformance.api.profiles import Profile, ProfileKind
from conformance.compare.costs import CostFigure
from conformance.cost.rounds import CostRounds
from conformance.cost.running import WorkloadRunner
from conformance.cost.workloads import CostWorkload
from conformance.results.cost import CPU

CPU_PROFILE_S = 6
_MOST_FUNCTIONS = 5
_RUNS = 2
# These serve the suite's own requests for metrics and profiles.
_OF_MEASURING = (
    "github.com/prometheus/client_golang/prometheus/promhttp.",
    "github.com/prometheus/client_golang/prometheus.(*Registry).Gather",
    "runtime/pprof.",
)


def can_profile(figure: CostFigure, workload: CostWorkload) -> bool:
    return figure.series.metric in tuple(ProfileKind) and figure.series.component not in workload.restarted


def profiled(
    rounds: CostRounds, workload: CostWorkload, figures: Sequence[CostFigure]
) -> dict[str, tuple[Profile, Profile]]:
    """Return the old and the new side's profile of the workload for each of these figures, by its id."""
    wanted = {each.id: (each.series.component, ProfileKind(each.series.metric)) for each in figures}

    def counted(runner: WorkloadRunner) -> dict[str, Profile]:
        meter, cluster = runner.plane.meter, runner.plane.cluster.inspect()
        return {
            id: meter.heap_profile(name) if kind == ProfileKind.HEAP else cluster.profile(name, kind)
            for id, (name, kind) in wanted.items()
            if kind != CPU
        }

    if any(kind == ProfileKind.HEAP for _, kind in wanted.values()):
        # Buffers grow in the first run after another workload, and that is no leak.
        rounds.run(workload, workload.size)
    bases = rounds.on_both(counted)
    sampling = {
        id: [runner.plane.components[name].cpu_profile(CPU_PROFILE_S) for runner in rounds.runners]
        for id, (name, kind) in wanted.items()
        if kind == CPU
    }
    runs = 0
    while runs < _RUNS or not all(each.done() for both in sampling.values() for each in both):
        rounds.run(workload, workload.size)
        runs += 1
    old, new = rounds.on_both(counted)
    rounds.collect(workload)
    found = {id: (old[id] - bases[0][id], new[id] - bases[1][id]) for id in old}
    return found | {id: (first.result(), second.result()) for id, (first, second) in sampling.items()}


def grown_functions(figure: CostFigure, old: Profile, new: Profile) -> dict[str, float]:
    """Return the functions that grew most, with their rise for each pod.

    A profile is only a sample, so it gives each function's share of what was measured.
    """
    rises: dict[str, float] = defaultdict(float)
    for profile, measured in ((old, -max(figure.before, 0)), (new, figure.after)):
        amounts = {
            name: amount
            for name, amount in profile.without(*_OF_MEASURING).by_function().items()
            if amount > 0
        }
        total = sum(amounts.values())
        for name, amount in amounts.items():
            # Releases move packages, so functions are matched without the folders of their import paths.
            rises[name.partition("[")[0].rpartition("/")[2]] += measured * amount / total
    most = sorted(rises, key=rises.__getitem__, reverse=True)[:_MOST_FUNCTIONS]
    return {name: round(rises[name], 3) for name in most if rises[name] > 0}
