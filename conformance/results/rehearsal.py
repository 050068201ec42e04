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
    """A PodDisruptionBudget never allows an eviction, or the --drain-command failed."""
    UNMANAGED = "unmanaged"
    """No controller would replace the pod."""
    PENDING = "pending"
    """A pod had no node until a node was replaced, or until the lost Node objects were deleted."""
    STRANDED = "stranded"
    """A pod never came back, or a rollout never finished."""
    MISPLACED = "misplaced"
    """The new scheduler bound a pod to a node that the old scheduler refuses in the same state."""


class Hindrance(StrEnum):
    """Why a pod was Pending, stranded or not evicted."""

    ROOM = "room"
    """No node has enough resources, storage capacity, volume slots or devices. It is also the fallback."""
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
    """A PodDisruptionBudget refuses the eviction."""
    DRAIN_COMMAND = "drain-command"
    """The --drain-command failed."""


@dataclass(frozen=True)
class RehearsalFinding:
    """One kind of harm to one workload in one step.

    - `id`: The name by which an --accepted file accepts the finding.
    - `summary`, `advice`: What happened and what to do, in words.
    - `blocks`: Whether the finding blocks the upgrade. `drain-blocked` and `misplaced` always do, and
      `pending` never does. `restarted` blocks only in `control-plane`. `stranded` and `unmanaged` block
      except in `zone-loss`.
    """

    step: RehearsalStep
    kind: Harm
    workload: str
    """The workload, as namespace/Kind/name."""
    nodes: list[str]
    """The snapshot's nodes that were being drained, or else those that the pods were on or were bound to."""
    pods: int = 1
    """The most pods that were affected at one time."""
    hindrance: Hindrance | None = None
    """The cause."""
    message: str = ""
    """What the scheduler, the Eviction API or the --drain-command said."""
    budgets: list[str] = field(default_factory=list)
    """The PodDisruptionBudgets that refused the eviction, as namespace/name."""
    volumes: list[str] = field(default_factory=list)
    """The workload's PersistentVolumes that only one node can use."""
    preempted_by: list[str] = field(default_factory=list)
    """The workloads whose pods preempted this one's."""
    lost: str = ""
    """In zone-loss, the LABEL=VALUE of the nodes that were lost."""
    versions: dict[str, str] = field(default_factory=dict)
    """In control-plane, the version of each component when the pod was restarted."""
    is_rollback: bool = False
    """In control-plane, whether the pod was restarted during the rollback."""
    surge_mends: bool | None = None
    """Whether the finding went away in a drain with one surge node. It is null if that was not tried."""
    is_new: bool | None = None
    """Whether it showed in three runs of three on the new release, and in none of three on the old. It is
    null if that was not tried, as with one release."""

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
    """The values of --surge, --max-unavailable, --in-place and --drain-command."""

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
    """How many pods were evicted."""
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
    """The result of `conformance rehearse`."""

    snapshot: str
    """The name of the snapshot's file."""
    old: str | None
    """The release in --from."""
    new: str
    """The release in --to."""
    nodes: int
    """The number of nodes in the snapshot."""
    pods: int
    """The number of pods in the snapshot."""
    plan: DrainPlan
    asked: list[RehearsalStep]
    """The steps that were to run."""
    finished: list[FinishedStep] = field(default_factory=list)
    """The steps that finished."""
    findings: list[RehearsalFinding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    """What the snapshot lacks, and what the copy refused or left out. `not_checked` has these too."""
    faked: list[str] = field(default_factory=list)
    """The workloads whose controller was faked: each pod that was deleted came back as it was."""
    drains: list[NodeDrain] = field(default_factory=list)
    error: str = ""
    """Why the rehearsal ended before every step in `asked` had finished."""
    seconds: float = 0

    @property
    def unfinished(self) -> list[RehearsalStep]:
        return [step for step in self.asked if all(each.step != step for each in self.finished)]
