"""What the scheduler says about one pod of a snapshot."""

from dataclasses import dataclass, field

from conformance.results.model import DefectNote, ExitCode
from conformance.workloads.gaps import Gap


@dataclass(frozen=True)
class Victims:
    """The pods that the scheduler would preempt on one node."""

    pods: list[str]
    budget_violations: int


@dataclass(frozen=True)
class SchedulerAnswer:
    fits: list[str]
    nodes: dict[str, list[str]]
    """Each node that refuses the pod, with the scheduler's reasons."""
    victims: dict[str, Victims]
    """The nodes on which preemption would make room. It is empty if the pod fits somewhere."""
    preemption: str
    """The scheduler's words on why preemption does not help, if it does not."""


@dataclass(frozen=True)
class PodExplanation:
    pod: str
    release: str
    cluster_release: str | None
    """The release that the snapshot was taken from, if the file records it."""
    bound_to: str | None
    nominated_to: str | None
    gates: list[str]
    answer: SchedulerAnswer
    gaps: list[Gap]
    defects: list[DefectNote] = field(default_factory=list)

    @property
    def is_stranded(self) -> bool:
        """Whether the pod is Pending although nothing that the scheduler knows of holds it."""
        return bool(self.answer.fits) and not (self.bound_to or self.gates)

    @property
    def exit_code(self) -> ExitCode:
        if self.gates or not self.answer.fits:
            return ExitCode.FAILED
        return ExitCode.SETUP if any(each.decides for each in self.gaps) else ExitCode.OK
