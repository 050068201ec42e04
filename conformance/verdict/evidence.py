"""The results of each check that `qualify` runs (the evidence). They are stored for --rejudge."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

from conformance.base.ids import GATE_COST, GATE_FLIP
from conformance.compare.races import Repeats
from conformance.results.cost import CostResult
from conformance.results.model import DefectNote, Report
from conformance.results.rehearsal import Rehearsal
from conformance.workloads.gaps import Gap

UPGRADE, SKEW = "lifecycle.upgrade-downgrade-upgrade", "lifecycle.version-skew"
KUBEADM = "lifecycle.kubeadm-upgrade"
OF_A_GATE = (GATE_FLIP, UPGRADE, SKEW, GATE_COST)
"""The scenarios that a production readiness review asks for."""
COST_FOLDER = "cost"
HOP = "hop-"
"""With a number, the name of the folder that has the runs of one hop."""


class QualifyStep(StrEnum):
    """The names that `qualify --step` takes, in the order in which the steps of an upgrade run."""

    PREFLIGHT = auto()
    SCENARIOS = auto()
    UPGRADE = auto()
    REHEARSAL = auto()
    COST = auto()
    SEARCH = auto()
    DISTURB = auto()


class Section(StrEnum):
    """The lists of qualification.json. DOUBTS, which make the verdict `unknown`, go into `not_checked`."""

    BLOCKERS = auto()
    ACCEPTED = auto()
    DOUBTS = auto()
    WARNINGS = auto()
    NOT_CHECKED = auto()
    NEW_DEFECTS = auto()
    FIXED_DEFECTS = auto()
    REMAINING_DEFECTS = auto()
    DORMANT_DEFECTS = auto()
    CHANGES = auto()
    GATES = auto()
    LOST_CURES = auto()
    CHECKED = auto()


class FailOn(StrEnum):
    BLOCKER = "blocker"
    NEW_DEFECT = "new-defect"
    """Every new defect blocks, whatever its severity and the user's workloads."""


class Why(StrEnum):
    """Why something was not checked."""

    UNFINISHED = auto()
    NO_TIME = auto()
    ERROR = auto()
    REFUSED = auto()
    SKIPPED = auto()
    TOO_FEW_QUESTIONS = auto()
    NOT_ADJACENT = auto()
    """Only stored qualifications have this, from before an upgrade was split into hops."""
    ONE_STAND_IN = auto()
    OTHER_MINOR = auto()
    SAME_PROGRAMS = auto()
    OWN_SCHEDULER = auto()
    NOT_SELECTED = auto()
    NO_CASE_PASSED = auto()
    NO_FAULT_FIRED = auto()


@dataclass(frozen=True)
class NotRun:
    """Replaces the result of a check that did not run or did not finish, and says why."""

    cause: Why
    message: str = ""
    """What the failing program or case said, for people to read."""


NOT_REACHED = NotRun(Why.UNFINISHED)


@dataclass(frozen=True)
class UsedRelease:
    """The programs that ran as one side."""

    id: str
    """Their version."""
    source: str
    """The --source that supplied them. It is empty for a folder."""
    stands_in_for: str = ""
    """The version that was asked for, such as 1.34.2-gke.1000, if it is another."""


@dataclass(frozen=True)
class GateChange:
    id: str
    change: str
    """default-on, default-off, locked-on, locked-off, stable, deprecated or removed."""
    was_on: bool | None
    """The old default of a gate that has left alpha or beta."""
    is_in_scope: bool
    """Whether scheduling, storage or the user's own settings use the gate."""


@dataclass(frozen=True)
class LostWorkaround:
    id: str
    """The gate setting that only the old release accepts."""
    defects: list[str]


@dataclass(frozen=True)
class DeliberateChange:
    id: str
    summary: str
    upstream: str
    is_undone: bool
    """Whether only the --from release has the changed behaviour, as in a downgrade."""
    costs: tuple[str, ...] = ()
    up_to: float = 0
    """The ids of the costs that it raises, and the most by which it does."""


@dataclass(frozen=True)
class Reply:
    """What an API server said to the dry run of one object. The object's values are masked."""

    refusal: str = ""
    warnings: tuple[str, ...] = ()
    is_served: bool = True
    """Whether it serves the object's kind in that API version."""
    has_group: bool = True
    """Whether it serves any version of the object's API group without a CustomResourceDefinition."""

    @property
    def is_accepted(self) -> bool:
        return self.is_served and not self.refusal


@dataclass(frozen=True)
class ManifestReplies:
    name: str
    file: str
    api_version: str
    kind: str
    has_definition: bool
    """Whether a CustomResourceDefinition among the manifests defines the kind."""
    before: Reply
    after: Reply
    is_patch: bool = False


@dataclass(frozen=True)
class PreflightResult:
    objects: int = 0
    replies: list[ManifestReplies] = field(default_factory=list)
    """The objects that the new API server did not accept, or warned about."""


@dataclass(frozen=True)
class KubeletGroup:
    """The nodes of the snapshot whose kubelets have one version."""

    version: str
    nodes: list[str]
    minors_behind: int | None
    """Negative if they are ahead of the new release, and None if the version cannot be read."""

    @property
    def id(self) -> str:
        return f"kubelets.skew:{self.version or 'none'}"


@dataclass(frozen=True)
class Listing:
    """What the known-defects files say about a defect on one release, under the user's settings."""

    note: DefectNote
    earlier_id: str
    triggers: tuple[str, ...]
    is_race: bool
    can_be_met: bool
    """Whether the gates and controllers that it needs are on."""
    is_of_other_patch: bool = False
    """Whether only the patch that the user named has it, and not the one that ran in its place."""
    needs_new_feature: bool = False
    """Whether it needs a field or an API that the old release had off, so that no workload uses it yet."""
    lacks_settings: bool = False
    """Whether it needs something in the scheduler's configuration that the user's does not have."""


@dataclass(frozen=True)
class ListedDefect:
    id: str
    cases: list[str]
    """The names of the selected cases that can show it."""
    old: Listing | None
    new: Listing | None
    on_patches: dict[str, Listing | None] = field(default_factory=dict)
    """Its listing on each of `Evidence.later_patches` where that differs from `new`."""


@dataclass(frozen=True)
class SearchFinding:
    id: str
    summary: str
    steps: list[str]
    upstream: str
    command: str
    known_as: str | None
    repeats: Repeats | None
    """How often replays showed it on each release. None if it is known, or is a difference between them."""


@dataclass(frozen=True)
class SearchResult:
    questions: int
    findings: list[SearchFinding]
    seen_once: list[str]
    is_complete: bool
    new_fields: list[str] = field(default_factory=list)
    """The fields of pods and nodes that only the newer release has, and that the search does not vary."""


@dataclass(frozen=True)
class MovedWorkload:
    id: str
    before: list[str]
    after: list[str]
    """The nodes that fit the workload's next pod, before and after the upgrade."""


@dataclass(frozen=True)
class SnapshotAnswers:
    asked: int
    compared: int
    moved: list[MovedWorkload]
    gaps: list[Gap]


@dataclass(frozen=True)
class Worded:
    """An item read from an old qualification.json that has no evidence file, so only its text is known."""

    id: str
    section: Section
    fields: dict[str, Any]


@dataclass(frozen=True)
class Evidence:
    """Everything that one qualification has observed. The field of a check that does not apply is None."""

    old: str
    new: str
    gate: str | None = None
    steps: tuple[QualifyStep, ...] = ()
    """The steps that --step named. If it named none, all that apply were asked for."""
    only: tuple[str, ...] = ()
    cost_only: tuple[str, ...] = ()
    is_tuned: bool = False
    is_on_kind: bool = False
    """Whether the scenarios and the upgrade ran on kind. The other steps are always local."""
    unused_settings: tuple[str, ...] = ()
    refusal: str = ""
    """The error with which the new release refused the user's settings."""
    preflight: NotRun | PreflightResult | None = None
    kubelets: list[KubeletGroup] = field(default_factory=list)
    cluster_version: str = ""
    """The API server's version, if the snapshot records it."""
    gates: list[GateChange] = field(default_factory=list)
    lost_workarounds: list[LostWorkaround] = field(default_factory=list)
    deliberate_changes: list[DeliberateChange] = field(default_factory=list)
    before: NotRun | Report = NOT_REACHED
    after: NotRun | Report = NOT_REACHED
    """The results of the core profile. The old release's may lack cases that pass on the new one."""
    has_baseline: bool = False
    cached_cases: int = 0
    """How many of the old release's results are from the cache."""
    defects: NotRun | list[ListedDefect] = NOT_REACHED
    listed_ids: tuple[str, ...] = ()
    """The known defects' ids. Another failure of a case with such an id gets the suffix `:unlisted`."""
    later_patches: tuple[str, ...] = ()
    """The patch releases after the new one, of its minor, that the known-defects files name. Oldest first."""
    fail_on: FailOn = FailOn.BLOCKER
    repeats: dict[str, Repeats] = field(default_factory=dict)
    lifecycle: NotRun | Report = NOT_REACHED
    snapshot: NotRun | SnapshotAnswers | None = None
    rehearsal: NotRun | Rehearsal | None = None
    cost: NotRun | CostResult | None = None
    search: NotRun | SearchResult | None = None
    disturbed: NotRun | Report | None = None
    early_end: NotRun | None = NOT_REACHED
    seconds: float = 0
    began: str = ""
    inputs: dict[str, str] = field(default_factory=dict)
    """The name of each file of the user's, by its kind, such as `snapshot`."""
    rejudged_from: str = ""
    """The folder in which the evidence was gathered, if it is now being judged again."""
    worded: list[Worded] | None = None
    releases: list[UsedRelease] = field(default_factory=list)
    """The old side's and the new side's."""
    hops: list["Evidence"] = field(default_factory=list)
    """The evidence of each minor of an upgrade over several. Only those have results then."""

    def asks_for(self, step: QualifyStep) -> bool:
        return not self.steps or step in self.steps
