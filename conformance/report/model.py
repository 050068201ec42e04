"""The report: outcomes, the verdict that follows from them, and the exit code."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from enum import IntEnum, StrEnum
from typing import Any

SCHEMA = 1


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


@dataclass
class CaseResult:
    id: str
    cluster: str | None = None
    outcome: str = Outcome.ERROR.value
    duration_s: float = 0.0
    reason: str = ""
    upstream: list[str] = field(default_factory=list)
    measurements: dict[str, float] = field(default_factory=dict)
    version: str = ""
    """The Kubernetes that the case was meant for, which tells the cases of a matrix apart."""
    meaning: str = ""
    rerun: str = ""
    bundle: str | None = None
    """A folder beside report.json."""

    @property
    def headline(self) -> str:
        return self.reason.partition("\n")[0]


@dataclass
class Report:
    clusters: list[dict[str, Any]] = field(default_factory=list)
    scenarios: list[CaseResult] = field(default_factory=list)

    @property
    def counts(self) -> Counter[str]:
        return Counter(case.outcome for case in self.scenarios)

    @property
    def result(self) -> str:
        outcomes = set(self.counts)
        if outcomes & set(RED):
            return "failure"
        return "success" if outcomes and outcomes <= {Outcome.PASSED, Outcome.FIXED} else "partial"

    @property
    def tally(self) -> str:
        return ", ".join(f"{self.counts[outcome]} {outcome}" for outcome in Outcome if self.counts[outcome])

    @property
    def simulated(self) -> list[str]:
        return sorted({part for cluster in self.clusters for part in cluster["simulated"]})

    @property
    def versions(self) -> list[str]:
        return list(dict.fromkeys(case.version for case in self.scenarios))

    def exit_code(self, fail_on: Collection[str] = ()) -> ExitCode:
        outcomes = set(self.counts)
        if outcomes <= {Outcome.SKIPPED}:
            return ExitCode.USAGE
        if outcomes & {*FAILING, *fail_on}:
            return ExitCode.FAILED
        return ExitCode.SETUP if Outcome.ERROR in outcomes else ExitCode.OK

    def to_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, "result": self.result, **asdict(self)}
