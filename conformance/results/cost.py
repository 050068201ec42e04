"""What the cost step has measured on both sides. compare/costs.py judges it."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

CPU, ALLOCATIONS, HEAP, GOROUTINES, ATTEMPTS = "cpu", "allocations", "heap", "goroutines", "attempts"
REQUESTS = "requests"
"""The metrics of requests are named requests:VERB:RESOURCE."""
ALL_WORKLOADS = "all"
"""The workload of what the API server keeps, which is measured over several workloads at a time."""

Spent = dict[tuple[str, str], float]
"""What one run of a workload has cost for each of its pods, by component and metric. CPU is in ms, and the
heap and the goroutines are what was left once the pods had gone."""


@dataclass(frozen=True)
class CostSeries:
    """One metric of one component under one workload, for each pod. Each list has a value for each round."""

    workload: str
    component: str
    metric: str
    before: list[float]
    after: list[float]
    small_before: list[float] = field(default_factory=list)
    small_after: list[float] = field(default_factory=list)
    """The same at the workload's smaller size."""
    is_batched: bool = False
    """Whether these are requests whose number depends on timing."""

    @property
    def quantity(self) -> str:
        """The metric, without the verb and the resource of a request."""
        return self.metric.partition(":")[0]

    @property
    def id(self) -> str:
        return f"cost.{self.workload}:{self.component}:{self.metric}"


@dataclass(frozen=True)
class Blame:
    """What the programs' own profiles say about a series that has regressed."""

    functions: dict[str, float]
    """The functions that grew most, and by how much for each pod, in the unit of the series."""
    files: tuple[str, str]
    """The old and the new side's profile, as names of files in the folder of the step."""


@dataclass(frozen=True)
class Breach:
    """A broken invariant, a crash, or a gauge that has not returned to zero."""

    check: str
    text: str
    workload: str = ""
    """The workload after which a gauge was wrong. An invariant is checked over all of them together."""
    is_judged: bool = True
    """False if the invariant could not be checked, as when a watch has missed changes."""
    on_old: bool = False
    on_new: bool = False

    @property
    def id(self) -> str:
        return f"cost.{self.check}"


class Hitch(StrEnum):
    NOT_SERVED = auto()
    TURNED_OFF = auto()
    """The user's settings turn off something that the workload needs."""
    TOO_FEW_PODS = auto()
    """The selected workloads are too few to show what the API server keeps."""
    FAILED = auto()
    NO_TIME = auto()


@dataclass(frozen=True)
class Unmeasured:
    workload: str
    hitch: Hitch
    message: str = ""

    @property
    def id(self) -> str:
        return f"cost.{self.workload}:unmeasured"


@dataclass(frozen=True)
class WorkloadFacts:
    summary: str
    size: int
    small_size: int


@dataclass(frozen=True)
class CostResult:
    nodes: int
    workloads: dict[str, WorkloadFacts]
    series: list[CostSeries] = field(default_factory=list)
    blames: dict[str, Blame] = field(default_factory=dict)
    """By the id of the series."""
    breaches: list[Breach] = field(default_factory=list)
    unmeasured: list[Unmeasured] = field(default_factory=list)
    seconds: float = 0
