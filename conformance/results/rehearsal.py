"""The result of `conformance rehearse`, which upgrades a copy of the user's cluster."""

from dataclasses import dataclass, field
from enum import StrEnum

from conformance.workloads.gaps import Gap


class RehearsalStep(StrEnum):
    CONTROL_PLANE = "control-plane"
    DRAIN = "drain"
    ROLLOUT = "rollout"
    ZONE_LOSS = "zone-loss"


class Harm(StrEnum):
    """What happened to a workload. rehearsal.json calls this the finding's `kind`."""

    RESTARTED = "restarted"
    """A running pod was deleted: by the control plane's upgrade, or in the other steps by preemption."""
    DRAIN_BLOCKED = "drain-blocked"
    UNMANAGED = "unmanaged"
    """No controller would replace the pod."""
    PENDING = "pending"
    """A pod had no node for a while, and then got one."""
    STRANDED = "stranded"
    """A pod never came back, or a rollout never finished."""
    MISPLACED = "misplaced"
    """The new scheduler bound a pod to a node that the old scheduler refuses in the same state."""


class Hindrance(StrEnum):
    """Why a pod was Pending, stranded or not evicted."""

    ROOM = "room"
    VOLUME = "volume"
    """The pod's volume allows only nodes that are gone or cannot take the pod."""
    RULE = "rule"
    """An affinity, a spread constraint, a node selector, a taint or a host port."""
    ATTACHMENT = "attachment"
    """The pod has a node, but its volume is attached to another node, where an old pod still uses it."""
    UNREADY = "unready"
    """The controller waits for another pod of the workload, which is not ready."""
    NOT_RETRIED = "not-retried"
    """The pod fitted, but the scheduler tried it again only after a restart."""
    DELETED = "deleted"
    """A new pod needs a claim, a PriorityClass or a RuntimeClass that has been deleted."""
    BUDGET = "budget"
    DRAIN_COMMAND = "drain-command"


@dataclass(frozen=True)
class RehearsalFinding:
    step: RehearsalStep
    kind: Harm
    workload: str
    """The workload, as namespace/Kind/name."""
    nodes: list[str]
    """The snapshot's nodes that were being drained, or else those that the pods were on or were bound to."""
    pods: int = 1
    """The most pods that were affected at one time."""
    hindrance: Hindrance | None = None
    message: str = ""
    """What the scheduler, the Eviction API or the --drain-command said."""
    budgets: list[str] = field(default_factory=list)
    """The PodDisruptionBudgets that refused the eviction, as namespace/name."""
    volumes: list[str] = field(default_factory=list)
    """The workload's PersistentVolumes that only one node can use."""
    preempted_by: list[str] = field(default_factory=list)
    lost: str = ""
    """In zone-loss, the LABEL=VALUE of the nodes that were lost."""
    versions: dict[str, str] = field(default_factory=dict)
    """In control-plane, the version of each component when the pod was restarted."""
    is_rollback: bool = False
    surge_mends: bool | None = None
    """Whether the finding went away in a drain with one surge node. None if that was not tried."""
    is_new: bool | None = None
    """Whether it showed in every repeat on the new release and in none on the old. None with one release."""

    @property
    def id(self) -> str:
        return f"rehearsal.{self.step}.{self.kind}:{self.workload}" + (f"@{self.lost}" if self.lost else "")

    @property
    def blocks(self) -> bool:
        if self.kind == Harm.RESTARTED:
            return self.step == RehearsalStep.CONTROL_PLANE
        if self.kind in (Harm.STRANDED, Harm.UNMANAGED):
            return self.step != RehearsalStep.ZONE_LOSS
        return self.kind != Harm.PENDING


@dataclass(frozen=True)
class DrainPlan:
    surge: int = 0
    max_unavailable: int = 1
    in_place: bool = False
    """Whether a drained node is uncordoned, and not replaced by a new one."""
    command: tuple[str, ...] = ()


@dataclass(frozen=True)
class NodeDrain:
    """One node's turn in the drain. Times are seconds since the step began."""

    node: str
    pool: str
    began_s: float
    ended_s: float
    evicted: int
    pending: int
    """How many displaced pods had no node when this node's drain had ended."""
    is_blocked: bool


@dataclass(frozen=True)
class FinishedStep:
    step: RehearsalStep
    seconds: float
    moved: int
    """How many pods the new scheduler bound in this step."""
    checked: int
    """How many of those placements the old scheduler was asked about."""


@dataclass(frozen=True)
class Rehearsal:
    snapshot: str
    """The name of the snapshot's file."""
    old: str | None
    new: str
    nodes: int
    pods: int
    plan: DrainPlan
    asked: list[RehearsalStep]
    finished: list[FinishedStep] = field(default_factory=list)
    findings: list[RehearsalFinding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    faked: list[str] = field(default_factory=list)
    """The workloads whose controller was faked: each pod that was deleted came back as it was."""
    drains: list[NodeDrain] = field(default_factory=list)
    error: str = ""
    """Why the rehearsal ended before every step in `asked` had finished."""
    seconds: float = 0

    @property
    def unfinished(self) -> list[RehearsalStep]:
        return [step for step in self.asked if all(each.step != step for each in self.finished)]
