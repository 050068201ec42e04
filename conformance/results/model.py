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
    """The --source that supplied the program."""
    folder: str


REAL, FAKE = "real", "fake"


class Restart(TypedDict):
    """The version and gates that a component reported after a scenario restarted it with new settings."""

    component: str
    version: str
    emulated_version: str | None
    """Components report this from Kubernetes 1.34 on."""
    gates: dict[str, bool]
    """Only the gates that the scenario set at a restart."""


class Flip(TypedDict):
    """One of the two runs of a case under --flip-gate: with the gate off, or with it on."""

    gate: str
    on: bool
    case: str
    """The case's id without the gate's parameter, so that both runs share it."""
    without: NotRequired[list[str]]
    """The programs that at some time ran without this gate setting, as an older release may have to. It is
    absent if there are none."""


class Chart(TypedDict):
    """Counts over time."""

    seconds: list[Seconds]
    """The times at which the counts were taken."""
    series: dict[str, list[int]]
    """The counts of each series. If it rises and falls, each is the peak since the previous time."""
    limits: NotRequired[dict[str, int]]
    """The highest allowed value of each series that is judged by its peak."""


class Span(TypedDict):
    since: Seconds
    until: Seconds | None
    """It is null if the span lasts to the end of the case."""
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
    """Only the step that failed has this."""


class Unmet(TypedDict):
    since: Seconds
    until: Seconds
    text: str


class Timeline(TypedDict):
    """The data for a case's timeline in report.html. Times are seconds from the start of the case."""

    seconds: Seconds
    lanes: list[Lane]
    """A lane for each pod, claim and attachment, and for each node or component that changed."""
    steps: list[TimelineStep]
    unmet: Unmet | None
    """The expectation that failed, and the time spent waiting for it."""
    is_cut: bool
    """Whether the timeline is truncated."""


class ShardOf(TypedDict):
    index: int
    """The number of this shard, from 1 to `count`."""
    count: int
    cases: int
    """The number of cases in all shards together."""
    selection: str
    """A digest of the ids of those cases, and of the options that decide outcomes."""
    versions: list[str]
    """The releases of all shards together."""


class Disturbed(TypedDict):
    """How many places for a fault (points) --disturb found and tried, and at how many the fault fired."""

    points: int
    tried: int
    fired: int


@dataclass
class DefectNote:
    """Describes a known defect for an operator: its severity, its trigger, and what to do about it."""

    id: Annotated[str, Field(default="")]
    """The name by which --accepted knows the defect. If an old report has none, the summary is used."""
    summary: str
    severity: str = UNRATED
    """One of critical, high, unrated, medium or low. It rates the effect, and not how likely that is."""
    effect: str = ""
    """What goes wrong, in words."""
    trigger: str = ""
    """What makes it go wrong, in words."""
    lasts: str = ""
    """How long the harm lasts."""
    workaround: str = ""
    fixed_in: str = ""
    """The first later release with the fix, if one is known."""
    upstream: str = ""
    """The link to the upstream bug report, if there is one."""
    gates: list[str] = field(default_factory=list)
    """The feature gates that the defect needs."""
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
    """The result of one case. In a run of several releases, `id` and `version` together name it."""

    id: str
    cluster: str | None = None
    """The id of its entry in `clusters`."""
    outcome: str = Outcome.ERROR.value
    """One of passed, failed, known-defect, fixed, flaky, error or skipped."""
    duration_s: Seconds = 0.0
    reason: str = ""
    """The explanation for people, whose wording may change. Scripts should read `failures`, `skip`, `defect`
    and `is_unfinished`. If an old report lacks those, `compare` and `merge` recover them from this."""
    upstream: list[str] = field(default_factory=list)
    """Links to the upstream issues, KEPs and bug reports."""
    measurements: dict[str, Measurement] = field(default_factory=dict)
    """What the scenario measured. Each value is a number, or a map from names to numbers.

    - `nodes`, `pods`, `bound`: In the scale profile, the counts of nodes, pods and bound pods.
    - `rejections`: How often the provisioner removed a claim's selected node.
    - `wall_s`, `pods_per_s`: The time from the first pod's creation to the last binding, and the rate.
    - `to_99_percent_s`: The time until 99 % of the pods were bound, if that many were.
    - `slowdown`: The rate without volumes divided by this case's rate, if the run has the matching
      `scale.no-volumes` case.
    - `binding_latency_s`: The `p50`, `p90`, `p99` and `max` of the time from a pod's creation to its binding,
      as the watch showed them.
    - `api_latency_ms`: The `mean`, `p50`, `p90` and `p99` of the API server's own histogram, without watches.
      Its first bucket ends at 5 ms, and the percentiles are interpolated.
    - `api_writes_per_pod`: The writes by resource, and their total as `all`, from the API server's counters.
    - `capacity_writes_per_s`: The rate of changes to CSIStorageCapacity objects.
    - `cpu_s`, `peak_mb`: The CPU time and peak memory of each program. `harness` is the process that runs the
      case, with the fakes, the history and the invariants.
    - `waves`, `fragmented_pods`, `fragmented_gib`: In `scale.churn`, the number of waves, and the `mean` and
      `max` of what still waited after a wave although the cluster as a whole had room.
    - `api_writes_per_pod.KIND.gate_STATE`: In `scale.nomination-writes`, the writes by resource. KIND is
      `volume` or `no_volume`, and STATE is `on` or `off`.
    - `api_calls_per_pod.KIND.gate_STATE`: In `scale.gate-cost`, the reads and writes by verb and resource.
    - `filter_latency_us`, `prefilter_latency_us`, `attempt_latency_ms`, `throughput_per_s`: In the
      `scale.*-cost` cases, the medians with the feature `on` and `off`. A latency is the mean of the
      scheduler's histogram. Throughput is counted from a round's first binding to its last.
    - `NAME_ratio`: For each of those four, on divided by off. It has the `median`, `min` and `max` over pairs
      of rounds whose order alternates, and the 95 % interval of their trimmed mean from `low` to `high`.
    - `pairs`: In `scale.gate-cost`, the number of pairs of rounds. The other cost cases run six.
    - `rollout_s`, `peak_unavailable`, `peak_detaches`: In the rollout profile, the rollout's duration, and
      the most pods that were unavailable and the most detaches that were in flight at one time.
    - `calls`, `peak_calls`, `retries`, `throttled`: The calls to the fake storage API: all of them, the most
      in one second, those that were retries, and those that it throttled.
    - `flaps`: How often a detaching volume came back into `volumesAttached`, if the case fakes that.
    - `rounds`, `nodes_added`, `linear_rounds`: In the autoscaling profile, the rounds of scale-up, the nodes
      that they added, and the rounds for the same number of pods that wait only for CPU.
    """
    version: str = ""
    """The Kubernetes release that the case was meant for, since one run may test several."""
    meaning: str = ""
    """The sentence that says what must hold."""
    rerun: str = ""
    """The command that runs this case again."""
    bundle: str | None = None
    """The name of the folder with the evidence, beside report.json."""
    intermittent: bool = False
    """Whether a known defect of this case is a race on this release, so that a pass proves little."""
    restarts: list[Restart] = field(default_factory=list)
    """An entry for each start of a component with another program, gate or emulated version."""
    flip: Flip | None = None
    """It is null without --flip-gate."""
    chart: Chart | None = None
    timeline: Timeline | None = None
    gates: dict[str, bool] = field(default_factory=dict)
    """The gates that the scenario or --flip-gate set."""
    runs: dict[str, int] = field(default_factory=dict)
    """Under --repeat, how many runs had each outcome."""
    kubectl: str | None = None
    """Under --keep-on-failure, a command that shows the cluster as the case left it."""
    fault: str | None = None
    """Only under --disturb: a description of the fault that was injected."""
    defect: DefectNote | None = None
    """Only a case that showed a known defect has this."""
    samples: dict[str, list[FiniteFloat]] = field(default_factory=dict)
    """Only under --repeat, where `measurements` are those of one run: each measurement's value in every run.
    A nested measurement has a name like `cpu_s.etcd`."""
    failures: list[Failure] = field(default_factory=list)
    """The first five failures. It is absent if nothing failed."""
    skip: Skip | None = None
    """Only a skipped case has this."""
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
    """The result of a run, for scripts, `compare` and `merge`."""

    clusters: list[dict[str, Any]] = field(default_factory=list)
    """The clusters that the cases ran on.

    - `id`, `provider`, `startup_s`: The cluster's name in this run, its provider, and its time to start.
    - `storage`: The value of --storage. It is `class NAME` for an existing cluster's StorageClass, and
      `driver NAME` with --csi-driver.
    - `simulated`: The parts that were fake.
    - `components`: The `version`, `gates` and `emulated_version` (or null) that each program reported when
      the cluster started. On an existing cluster, a version or a gate can be `"unknown"`.
    - `others`: The versions of the kubelet, the node image, the CSI programs and the autoscaler, and the name
      of the drainer.
    - `configuration`: It is null or absent if the suite did not set up the control plane. Otherwise it has
      `base` (`tuned` or `stock`), `scheduler_name`, and four lists of text about the user's settings:
      `taken`, `replaced`, `left_out` and `turned_off`.
    """
    scenarios: list[CaseResult] = field(default_factory=list)
    """An entry for each case."""
    shard: ShardOf | None = None
    """It is null without --shard."""
    fail_on: list[str] = field(default_factory=list)
    """The outcomes that --fail-on named."""
    options: dict[str, str] = field(default_factory=dict)
    """The options that decide outcomes, by flag, with `""` for a default. A program, a file or the drain
    command appears as a digest of its content. A merged report has the options that its parts agree on."""
    disturbance: Disturbed | None = None
    """Only under --disturb. Each point at which the fault fired is a case in `scenarios`."""
    mixed_programs: str = ""
    """Each program with its version, if the programs are not all of the same Kubernetes release."""
    sources: dict[str, str] = field(default_factory=dict)
    """The source that supplied each release, as in `{"1.35.4": "go"}`. Programs from a folder, an image or a
    cluster have none."""
    programs: list[ProgramOrigin] = field(default_factory=list)
    """The origin of each program, if a folder held only some of them."""
    plugins: list[str] = field(default_factory=list)
    """The names in --plugin, with each controller's name in full."""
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
        """Return the content of report.json, to which `write_report` adds `flip`.

        The keys `not_checked`, `options`, `disturbance`, `mixed_programs`, `sources`, `programs`, `plugins`
        and `written` are absent if they are empty.

        - `schema`: 1.
        - `result`: The verdict, which is `success`, `partial` or `failure`.
        - `interrupted`: Whether the run ended before some case did.
        - `not_checked`: What the user's settings have turned off, and which of those settings were left out.
        - `flip`: It is null without --flip-gate. Otherwise it has the `gate`, the number of cases `compared`,
          and `differences`. Each of those has a `case`, a `version`, and the outcomes `off` and `on`.
        """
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
