"""The contents of findings.json."""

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
    """The kind and the symptom, as in `differs.nodes`. A second finding with that id gets a number."""
    kind: str
    """One of differs, stale, unsettled, stranded, invariant or crash."""
    summary: str
    steps: list[str]
    """A sentence for each step of the shrunk case."""
    traits: list[str] = []
    """The fields and actions that the shrunk case uses, as a known-defects file names them."""
    replay: str
    """The path of its replay.json within the folder."""
    scenario: str
    """The path of its test_finding.py. The scenario of a difference expects the other side's answer."""
    known: bool
    """Whether an entry of a known-defects file explains it."""
    known_as: str | None
    """That entry's scenario."""
    deliberate: bool = False
    """Whether that entry is under `changes`."""
    upstream: list[str]
    """That entry's link."""
    shown: int = 1
    """In how many of the `replays` it showed."""
    replays: int = 1
    duplicates: int
    """How many more symptoms had the same cause."""
    after_s: float
    """The seconds into the search at which it was confirmed."""


class WorkloadAnswer(BaseModel, frozen=True):
    """The nodes on which a workload's next pod fits, and why the other nodes refuse it."""

    name: str
    """The workload, as namespace/Kind/name."""
    nodes: list[str]
    reasons: dict[str, int]
    """The number of nodes for each reason, by the names in clusters/refusal-reasons.yaml."""
    replaces: bool = False
    """Whether the next pod fitted nowhere, so that the answer is for the replacement of a running pod."""


class WorkloadChange(BaseModel, frozen=True):
    """A workload whose next pod fits on different nodes in the two releases or configurations compared."""

    name: str
    """The workload, as namespace/Kind/name."""
    before: list[str]
    """Its nodes on the other side, which the --against options describe."""
    after: list[str]
    """Its nodes on the side under test."""


class Findings(BaseModel, frozen=True):
    """The result of `conformance explore`. A file from an earlier release may lack some keys."""

    version: Literal[1] = Field(alias="schema")
    cases: int
    """How many cases were judged, without the runs that shrink or confirm a candidate."""
    questions: int = 0
    """How many test pods were judged. One that was put to two schedulers counts once."""
    findings: list[StoredFinding]
    complete: bool
    """It is false until the search has ended by itself."""
    written: str = ""
    """When the file was written."""
    seed: int | None
    """The value of --seed, or the seed that was chosen."""
    seconds: float
    undecided: dict[str, int]
    """How many cases could not be judged, by reason."""
    unconfirmed: int
    """How many symptoms were not reproduced."""
    seen_once: list[str] = []
    """The summaries of those symptoms."""
    cluster: ClusterFacts | None
    """The side under test, with the keys of `clusters[]` in report.json."""
    against: ClusterFacts | None = None
    """The other side, with the same keys."""
    pairs: int = 0
    """How many pairs of a test pod's traits there are."""
    deciding_pairs: int = 0
    """How many of those pairs have decided an answer."""
    new_fields: list[str] = []
    """The fields of pods and nodes that only the newer release has, and that no step sets."""
    workloads: list[WorkloadChange] = []
    """Only with --snapshot: the workloads whose answer differs between the sides."""
    compared: int = 0
    """Only with --snapshot: how many workloads fit somewhere on at least one of two sides."""
    answers: list[WorkloadAnswer] = []
    """Only with --snapshot: the answer for every workload on the side under test."""
    gaps: list[Gap] = []
    """Only with --snapshot: what was not checked.

    - `cause`: `incomplete`: the snapshot lacks a kind that its objects refer to. `fits-nowhere`: a workload
      fits nowhere on both sides, so a change would not show. `unread`: a workload has no pods and no template
      with containers. `refused`: an API server refused an object. `devices`: a workload was asked about
      without its device claims.
    - `subject`, `summary`: The kind, object or workload, and a sentence about it.
    """
    not_checked: list[str] = []
    """Only with --snapshot: the summaries of the `gaps`."""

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
