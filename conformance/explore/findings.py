"""The contents of findings.json. docs/exploring.md and docs/snapshots.md describe each key."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from conformance.base.errors import UsageError
from conformance.base.text_files import read_json
from conformance.providers.cluster import ClusterFacts
from conformance.workloads.gaps import Gap

_MOST_MIB = 4096
_HINT = "Name the --out folder of `conformance explore`."


class StoredFinding(BaseModel, frozen=True):
    id: str
    kind: str
    summary: str
    steps: list[str]
    traits: list[str] = []
    replay: str
    scenario: str
    known: bool
    known_as: str | None
    deliberate: bool = False
    upstream: list[str]
    shown: int = 1
    replays: int = 1
    duplicates: int
    after_s: float


class WorkloadAnswer(BaseModel, frozen=True):
    """The nodes on which a workload's next pod fits, and why the other nodes refuse it."""

    name: str
    nodes: list[str]
    reasons: dict[str, int]
    replaces: bool = False


class WorkloadChange(BaseModel, frozen=True):
    """A workload whose next pod fits on different nodes in the two releases or configurations compared."""

    name: str
    before: list[str]
    after: list[str]


class Findings(BaseModel, frozen=True):
    """The result of a search, or of a snapshot. Keys that an earlier release did not write have defaults."""

    version: Literal[1] = Field(alias="schema")
    cases: int
    questions: int = 0
    findings: list[StoredFinding]
    complete: bool
    written: str = ""
    seed: int | None
    seconds: float
    undecided: dict[str, int]
    unconfirmed: int
    seen_once: list[str] = []
    cluster: ClusterFacts | None
    against: ClusterFacts | None = None
    pairs: int = 0
    deciding_pairs: int = 0
    """How many pairs of a test pod's traits there are, and how many of them have decided an answer."""
    new_fields: list[str] = []
    # Only a snapshot has the remaining keys.
    workloads: list[WorkloadChange] = []
    compared: int = 0
    answers: list[WorkloadAnswer] = []
    gaps: list[Gap] = []
    not_checked: list[str] = []

    def as_json(self) -> dict[str, Any]:
        exclude = {"gaps": {"__all__": {"source"}}}
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=exclude)


def read_findings(folder: Path) -> Findings:
    """Read the findings.json that `explore` wrote into this folder."""
    file = folder / "findings.json"
    try:
        return Findings.model_validate(read_json(file, _MOST_MIB, _HINT))
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"])) or "its content"
        raise UsageError(f"{file} is not a findings file: {key} is missing or wrong. {_HINT}") from None
