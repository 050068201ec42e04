"""What a verdict consists of. render/ puts these values into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from conformance.compare.cases import Change
from conformance.compare.costs import CostFigure
from conformance.compare.races import Repeats
from conformance.results.cost import Breach, Unmeasured
from conformance.results.model import CaseResult, ExitCode
from conformance.results.rehearsal import RehearsalFinding
from conformance.verdict.evidence import (
    DeliberateChange,
    Evidence,
    GateChange,
    KubeletGroup,
    Listing,
    LostWorkaround,
    ManifestReplies,
    MovedWorkload,
    NotRun,
    SearchFinding,
    Section,
    UsedRelease,
    Worded,
)
from conformance.workloads.gaps import Gap
from conformance.workloads.matching import Workloads


class Decision(StrEnum):
    GO = "go"
    NO_GO = "no-go"
    UNKNOWN = "unknown"


class Check(StrEnum):
    """The checks that may be missing or incomplete. Each value is an id in qualification.json."""

    UNFINISHED = "unfinished"
    EVERYTHING = "everything"
    PREFLIGHT = "preflight"
    OTHER_MANIFESTS = "other-manifests"
    OLD = "from"
    NEW = "to"
    GATE_OFF = "off"
    GATE_ON = "on"
    LATER_HOPS = "later-hops"
    PATCHES = "patches"
    COVERAGE = "coverage"
    GATES = "gates"
    REPEATS = "not-repeated"
    DEFECTS = "defects-on-one-side"
    GATE = "gate"
    UPGRADE = "upgrade"
    SNAPSHOT = "snapshot"
    SNAPSHOT_OBJECTS = "snapshot.refused"
    SNAPSHOT_VERSION = "snapshot.version"
    REHEARSAL = "rehearsal"
    COST = "cost"
    SEARCH = "search"
    DISTURBANCES = "disturbances"


@dataclass(frozen=True)
class Unchecked:
    id: Check
    why: NotRun
    cases: tuple[str, ...] = ()
    """If the check ran, the cases that it could not decide."""


@dataclass(frozen=True)
class RefusedSettings:
    """The new release does not start with the user's settings."""

    message: str
    id: str = "settings"


class Objection(StrEnum):
    """What the dry run says of an object. Each value is part of an id in qualification.json."""

    REMOVED_API = "removed-api"
    REFUSED = "refused"
    REFUSED_BY_BOTH = "refused-by-both"
    PATCH = "patch"
    SERVED_BY_NEITHER = "not-served"
    NO_DEFINITION = "no-definition"
    UNUSABLE_DEFINITION = "unusable-definition"
    NEW_WARNING = "new-warning"
    WARNING = "warning"


@dataclass(frozen=True)
class ManifestFinding:
    id: str
    objection: Objection
    message: str
    objects: list[ManifestReplies]


PreflightFinding = RefusedSettings | ManifestFinding | KubeletGroup


@dataclass(frozen=True)
class RedCase:
    """A case whose failure, error or skip no listed defect explains."""

    id: str
    case: CaseResult
    change: Change | None = None
    """How the outcome changed from the old release. None for a case that runs both, such as an upgrade."""
    repeats: Repeats | None = None


class Spared(StrEnum):
    """Why a defect is a warning, and does not block."""

    LOW_SEVERITY = "low-severity"
    NO_WORKLOAD = "no-workload"
    NO_SETTING = "no-setting"
    NEW_FEATURE = "new-feature"
    NOT_NEW = "not-new"
    """The old side has the defect too, but with a milder effect."""


@dataclass(frozen=True)
class DefectFinding:
    id: str
    listing: Listing
    shown_by: CaseResult | None
    workloads: list[str] | None
    """The user's workloads with the fields that trigger the defect, or None if that is not known."""
    spared: Spared | None = None


class CaseChange(StrEnum):
    ENDS = auto()
    FLIPS = auto()


@dataclass(frozen=True)
class ChangedCase:
    id: str
    change: CaseChange
    old: CaseResult
    new: CaseResult


class CostTrouble(StrEnum):
    REGRESSED = auto()
    UNSURE = auto()
    """The interval reaches across the limit."""
    GROWS_FASTER = auto()
    BOTH_LEAK = auto()


@dataclass(frozen=True)
class CostFinding:
    id: str
    trouble: CostTrouble
    figure: CostFigure
    change: DeliberateChange | None = None
    """The entry that lists the rise as deliberate."""


Finding = (
    Unchecked
    | PreflightFinding
    | RedCase
    | DefectFinding
    | ChangedCase
    | SearchFinding
    | MovedWorkload
    | RehearsalFinding
    | CostFinding
    | Breach
    | Unmeasured
    | Gap
    | GateChange
    | LostWorkaround
    | DeliberateChange
    | UsedRelease
    | Worded
)
Judged = tuple[Section, Finding]

_EXIT_CODES = {Decision.GO: ExitCode.OK, Decision.NO_GO: ExitCode.FAILED, Decision.UNKNOWN: ExitCode.SETUP}


@dataclass(frozen=True)
class Recommendation:
    """A later patch release with fewer blockers than the tested one, by the known-defects files."""

    release: str
    fixes: list[str]
    brings: list[str]
    """The ids of the blockers that only the tested release has, and of those that only this one has."""


@dataclass(frozen=True)
class Verdict:
    evidence: Evidence
    workloads: Workloads
    findings: dict[Section, list[Finding]]
    reasons: dict[str, str]
    """The user's reason for each accepted finding, by its id."""
    unused_patterns: list[str]
    hops: Sequence["Verdict"] = ()
    """The verdict on each minor of an upgrade over several."""
    recommended: Recommendation | None = None

    @property
    def answer(self) -> Decision:
        if self.findings[Section.BLOCKERS]:
            return Decision.NO_GO
        return Decision.UNKNOWN if self.findings[Section.DOUBTS] else Decision.GO

    @property
    def exit_code(self) -> ExitCode:
        return _EXIT_CODES[self.answer]
