"""The results of a run: outcomes, the verdict that follows from them, and the exit code."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from enum import IntEnum, StrEnum
from typing import Annotated, Any, NotRequired

from pydantic import Field, FiniteFloat

# Before Python 3.12, pydantic cannot validate typing.TypedDict.
from typing_extensions import TypedDict

from conformance.base.components import ETCD
from conformance.base.errors import Failure, SkipKind
from conformance.base.ids import GATE_FLIP, split_point

SCHEMA = 1

Measurement = FiniteFloat | dict[str, FiniteFloat]
Seconds = Annotated[float, Field(ge=0, lt=10**9)]


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    KNOWN_DEFECT = "known-defect"
    FIXED = "fixed"
    FLAKY = "flaky"
    SKIPPED = "skipped"
    ERROR = "error"


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    SETUP = 3


FAILING = (Outcome.FAILED, Outcome.FLAKY)
RED = (*FAILING, Outcome.ERROR)
UNJUDGED = (Outcome.SKIPPED, Outcome.ERROR)
GREEN = {Outcome.PASSED, Outcome.FIXED}

UNRATED = "unrated"
MOST_FAILURES = 5
"""How many of a case's failures are shown and stored."""

# The worst comes first. An unrated defect ranks high, since it is not known to be harmless.
_SEVERITIES = ("critical", "high", UNRATED, "medium", "low")
_OMITTED_IF_EMPTY = ("options", "disturbance", "mixed_programs", "sources", "programs", "plugins", "written")


class ProgramOrigin(TypedDict):
    """Where a program came from. Either `source` or `folder` is empty."""

    name: str
    version: str
    source: str
    folder: str


REAL, FAKE = "real", "fake"


class Restart(TypedDict):
    """The version and gates that a component reported after a scenario restarted it with new settings."""

    component: str
    version: str
    emulated_version: str | None
    gates: dict[str, bool]
    """Only the gates that the scenario set at a restart."""


class Flip(TypedDict):
    """One of the two runs of a case under --flip-gate: with the gate off, or with it on."""

    gate: str
    on: bool
    case: str
    """The case's id without the gate's parameter, so that both runs share it."""
    without: NotRequired[list[str]]
    """The programs that at some time ran without this gate setting, as an older release may have to."""


class Chart(TypedDict):
    """Counts over time."""

    seconds: list[Seconds]
    series: dict[str, list[int]]
    limits: NotRequired[dict[str, int]]
    """The highest allowed value of each series that is judged by its peak."""


class Span(TypedDict):
    since: Seconds
    until: Seconds | None
    """It is None if the span lasts to the end of the case."""
    phase: str
    """One of waiting, selected, nominated, volume, bound, up or down."""
    text: str


class Lane(TypedDict):
    name: str
    is_named: bool
    """Whether the failure's message names this object."""
    spans: list[Span]


class TimelineStep(TypedDict):
    t: Seconds
    text: str
    has_failed: NotRequired[bool]


class Unmet(TypedDict):
    since: Seconds
    until: Seconds
    text: str


class Timeline(TypedDict):
    """The data for a case's timeline in report.html. Times are seconds from the start of the case."""

    seconds: Seconds
    lanes: list[Lane]
    steps: list[TimelineStep]
    unmet: Unmet | None
    is_cut: bool


class ShardOf(TypedDict):
    index: int
    count: int
    cases: int
    """The number of cases in all shards together."""
    selection: str
    """A digest of the ids of those cases, and of the options that decide outcomes."""
    versions: list[str]


class Disturbed(TypedDict):
    """How many places for a fault (points) --disturb found and tried, and at how many the fault fired."""

    points: int
    tried: int
    fired: int


@dataclass
class DefectNote:
    """Describes a known defect for an operator: its severity, its trigger, and what to do about it."""

    id: Annotated[str, Field(default="")]
    """Older versions of the suite stored no id, so `read_report` fills in the summary."""
    summary: str
    severity: str = UNRATED
    effect: str = ""
    trigger: str = ""
    lasts: str = ""
    workaround: str = ""
    fixed_in: str = ""
    upstream: str = ""
    """The link to the upstream bug report, if there is one."""
    gates: list[str] = field(default_factory=list)
    gates_off: list[str] = field(default_factory=list)
    """The gates that the defect needs, and that are off unless a scenario turns them on."""
    controllers_off: list[str] = field(default_factory=list)
    """The controllers that the defect needs, and that run only if a scenario asks for them."""
    advice: str = ""
    """The other fields as a paragraph for people."""

    @property
    def features_off(self) -> list[str]:
        """The gates and controllers that the defect needs and that are off. With any, it cannot occur."""
        return [*self.gates_off, *self.controllers_off]

    @property
    def rank(self) -> int:
        return _SEVERITIES.index(self.severity if self.severity in _SEVERITIES else UNRATED)


@dataclass(frozen=True)
class Skip:
    """Why a case was skipped."""

    kind: SkipKind


@dataclass
class CaseResult:
    id: str
    cluster: str | None = None
    outcome: str = Outcome.ERROR.value
    duration_s: Seconds = 0.0
    reason: str = ""
    """The explanation for people. Code reads `failures`, `skip`, `defect` and `is_unfinished` instead."""
    upstream: list[str] = field(default_factory=list)
    measurements: dict[str, Measurement] = field(default_factory=dict)
    version: str = ""
    """The Kubernetes release that the case was meant for, since one run may test several."""
    meaning: str = ""
    rerun: str = ""
    bundle: str | None = None
    """The name of the folder with the evidence, beside report.json."""
    intermittent: bool = False
    """Whether a known defect of this case is a race on this release, so that a pass proves little."""
    restarts: list[Restart] = field(default_factory=list)
    flip: Flip | None = None
    chart: Chart | None = None
    timeline: Timeline | None = None
    gates: dict[str, bool] = field(default_factory=dict)
    """The gates that the scenario or --flip-gate set."""
    runs: dict[str, int] = field(default_factory=dict)
    """Under --repeat, how many runs had each outcome."""
    kubectl: str | None = None
    """Under --keep-on-failure, a command that shows the cluster as the case left it."""
    fault: str | None = None
    """Under --disturb, a description of the fault that was injected."""
    defect: DefectNote | None = None
    samples: dict[str, list[FiniteFloat]] = field(default_factory=dict)
    """Under --repeat, the value of each of `figures` in every run."""
    failures: list[Failure] = field(default_factory=list)
    skip: Skip | None = None
    nodes: str = ""
    """Whether the case had `real` kubelets or `fake` nodes. It is empty if it had no cluster."""
    is_unfinished: bool = False
    """Whether the run ended before this case or one of its repeats did. If so, its outcome is `error`."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "CaseResult":
        """Undo `asdict` for a result that a worker has sent."""
        case = cls(**fields)
        case.failures = [Failure(**each) for each in fields["failures"]]
        case.skip = fields["skip"] and Skip(SkipKind(fields["skip"]["kind"]))
        case.defect = fields["defect"] and DefectNote(**fields["defect"])
        return case

    @property
    def tally(self) -> str:
        return ", ".join(f"{count} {outcome}" for outcome, count in self.runs.items())

    @property
    def figures(self) -> dict[str, float]:
        """The measurements as a flat map, in which a nested value has a name like `cpu_s.etcd`."""
        flat: dict[str, float] = {}
        for name, value in self.measurements.items():
            if isinstance(value, dict):
                flat |= {f"{name}.{part}": each for part, each in value.items()}
            else:
                flat[name] = value
        return flat

    @property
    def links(self) -> list[str]:
        """The upstream links: only the known defect's link if there is one, as a scenario may link a KEP."""
        return list(filter(None, [self.defect.upstream])) if self.defect else self.upstream

    @property
    def scenario_id(self) -> str:
        return self.id.partition("[")[0]

    @property
    def is_live_flip(self) -> bool:
        """Whether this is the case that --flip-gate adds, which flips the gate on a running cluster."""
        return self.id.startswith(f"{GATE_FLIP}[")

    @property
    def is_of_other_release(self) -> bool:
        return self.skip in (Skip(SkipKind.RELEASE), Skip(SkipKind.GATE))

    @property
    def had_no_time(self) -> bool:
        return self.skip == Skip(SkipKind.NO_TIME)

    @property
    def never_fired(self) -> bool:
        return self.skip == Skip(SkipKind.NOT_FIRED)

    @property
    def headline(self) -> str:
        return self.reason.partition("\n")[0]

    def rewrite_texts(self, rewrite: Callable[[str], str]) -> None:
        """Mask or escape every field that may quote what a scenario or a cluster said."""
        self.reason = rewrite(self.reason)
        self.failures = [each.rewritten(rewrite) for each in self.failures]


@dataclass
class Report:
    clusters: list[dict[str, Any]] = field(default_factory=list)
    scenarios: list[CaseResult] = field(default_factory=list)
    shard: ShardOf | None = None
    fail_on: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    """The options that decide outcomes, by flag. A program or a file appears as a digest of its content."""
    disturbance: Disturbed | None = None
    mixed_programs: str = ""
    """Each program with its version, if the programs are not all of the same Kubernetes release."""
    sources: dict[str, str] = field(default_factory=dict)
    """The source that supplied each release. Programs from a folder, an image or a cluster have none."""
    programs: list[ProgramOrigin] = field(default_factory=list)
    """The origin of each program, if a folder held only some of them."""
    plugins: list[str] = field(default_factory=list)
    """The names in --plugin, if only their cases were selected."""
    written: str = ""
    """When the report was written, in ISO 8601."""

    @property
    def release_name(self) -> str:
        return f"({self.mixed_programs})" if self.mixed_programs else ", ".join(filter(None, self.versions))

    @property
    def undisturbed(self) -> list[CaseResult]:
        """The cases that were selected, without those that --disturb has added."""
        return [each for each in self.scenarios if not (self.disturbance and split_point(each.id)[1])]

    @property
    def unfinished(self) -> list[CaseResult]:
        return [case for case in self.scenarios if case.is_unfinished]

    @property
    def counts(self) -> Counter[str]:
        return Counter(case.outcome for case in self.scenarios)

    @property
    def result(self) -> str:
        outcomes = set(self.counts)
        if outcomes & set(RED):
            return "failure"
        all_fired = not self.disturbance or 0 < self.disturbance["points"] == self.disturbance["fired"]
        is_whole = all_fired and not self.configured("turned_off")
        return "success" if outcomes and outcomes <= GREEN and is_whole else "partial"

    def cases_of(self, scenario_id: str) -> list[CaseResult]:
        return [case for case in self.scenarios if case.scenario_id == scenario_id]

    def configured(self, field: str) -> list[str]:
        """Return the lines that the clusters' configurations list under `field`, each once."""
        lists = ((cluster.get("configuration") or {}).get(field, ()) for cluster in self.clusters)
        return list(dict.fromkeys(line for lines in lists for line in lines))

    @property
    def etcd_versions(self) -> list[str]:
        found = (cluster.get("components", {}).get(ETCD) for cluster in self.clusters)
        return list(dict.fromkeys(each["version"] for each in found if each))

    @property
    def tally(self) -> str:
        return ", ".join(f"{self.counts[outcome]} {outcome}" for outcome in Outcome if self.counts[outcome])

    @property
    def versions(self) -> list[str]:
        return list(dict.fromkeys(case.version for case in self.scenarios))

    @property
    def flipped_gate(self) -> str | None:
        return next((case.flip["gate"] for case in self.scenarios if case.flip), None)

    @property
    def flips_without_gate(self) -> dict[tuple[str, str], list[str]]:
        """The programs that ran without the setting that --flip-gate asked for, by case id and version."""
        flips = ((case.flip, case.version) for case in self.scenarios if case.flip)
        return {(flip["case"], version): flip["without"] for flip, version in flips if "without" in flip}

    @property
    def exit_code(self) -> ExitCode:
        outcomes, is_flipped = set(self.counts), bool(self.flipped_gate)
        # The case that --flip-gate adds must not hide that every selected case was skipped.
        selected = {c.outcome for c in self.scenarios if not (is_flipped and c.is_live_flip)}
        if selected <= {Outcome.SKIPPED} and not outcomes & set(RED):
            return ExitCode.USAGE
        if outcomes & {*FAILING, *self.fail_on}:
            return ExitCode.FAILED
        if Outcome.ERROR in outcomes:
            return ExitCode.SETUP
        return ExitCode.USAGE if self.disturbance and not self.disturbance["fired"] else ExitCode.OK

    def to_json(self) -> dict[str, Any]:
        verdict = {"result": self.result, "interrupted": bool(self.unfinished)}
        if not_checked := [*self.configured("turned_off"), *self.configured("left_out")]:
            verdict["not_checked"] = not_checked
        fields = {
            name: value for name, value in asdict(self).items() if value or name not in _OMITTED_IF_EMPTY
        }
        for case in fields["scenarios"]:
            for name in ("fault", "defect", "samples", "failures", "skip"):
                if not case[name]:
                    del case[name]
        return {"schema": SCHEMA, **verdict, **fields}
