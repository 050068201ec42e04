"""Reads report.json, and the text files in which older versions of the suite stored a result."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from conformance.base.errors import Failure, PodSign, SkipKind, UsageError
from conformance.base.text_files import read_json
from conformance.results.model import FAILING, SCHEMA, CaseResult, DefectNote, Outcome, Report, Skip

_MOST_MIB = 256
_MOST_SHARDS = 10**6
_HINT = "Name the --out folder of a run."
_SKIPS = {
    SkipKind.RELEASE: r"^Describes Kubernetes ",
    SkipKind.GATE: r"; this is \S+$| (has|has no|cannot set) feature gate \w+",
}
_SIGNS = {
    PodSign.STUCK: "it stalled|stuck for good|was refused|chose no node|Only after a|but the scheduler said",
    PodSign.NOMINATED: r"the nomination of .*, but it was \S+\.(\n|$)|to preempt on .*, but it chose node-",
    PodSign.BOUND: "but it was bound|never to be bound",
    PodSign.SCHEDULER_ERROR: "but .*reported SchedulerError",
}
_TRAIL = re.compile(r"\n(?:Last changes of .*|Its last events):(?:\n  .*)*")
_REMARK = re.compile(
    r"^Its runs differ \(.*?\): |\n(This is not, or not only, the known|The fault:|Not counted after it:).*"
)


class _Component(TypedDict):
    version: str
    gates: dict[str, bool | str]


class _Configuration(TypedDict, total=False):
    base: str
    taken: list[str]
    replaced: list[str]
    turned_off: list[str]
    left_out: list[str]


class _Cluster(TypedDict):
    id: str
    storage: str
    components: dict[str, _Component]
    simulated: list[str]
    startup_s: float
    others: NotRequired[dict[str, str]]
    configuration: NotRequired[_Configuration | None]


class _Case(TypedDict):
    outcome: Outcome


class _Required(TypedDict, total=False):
    """The keys that report.html and summary.md need, beyond what the types of `Report` check."""

    clusters: list[_Cluster]
    scenarios: list[_Case]


def report_file(place: Path) -> Path:
    return place / "report.json" if os.path.isdir(place) else place  # noqa: PTH112 - never raises


def read_report(place: Path) -> Report:
    """Read a report from its file or a run's folder. Fields from newer versions of the suite are ignored."""
    file = report_file(place)
    content = read_json(file, _MOST_MIB, _HINT)
    if not isinstance(content, dict) or not content.keys() >= {"schema", "scenarios"}:
        raise UsageError(f"{file} is not a report of this suite. {_HINT}")
    if content["schema"] != SCHEMA:
        raise UsageError(
            f"{file} has schema {content['schema']!r}, and this release reads schema {SCHEMA}. "
            "Use the release of the suite that wrote it, or a later one."
        )
    try:
        report = TypeAdapter(Report).validate_python(content)
        TypeAdapter(_Required).validate_python(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(file, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    shard = report.shard
    if shard and not 1 <= shard["index"] <= shard["count"] <= min(shard["cases"], _MOST_SHARDS):
        raise _damaged(file, f"there is no shard {shard['index']}/{shard['count']} of {shard['cases']} cases")
    counts = Counter((case.id, case.version) for case in report.scenarios)
    for case, fields in zip(report.scenarios, content["scenarios"], strict=True):
        if counts[case.id, case.version] > 1:
            raise _damaged(file, f"{case.id} is there twice")
        if "is_unfinished" not in fields:
            _add_typed_fields(case)
    return report


def _damaged(file: Path, cause: str) -> UsageError:
    return UsageError(f"{file} is damaged: {cause}. Use the file as the run wrote it.")


def _add_typed_fields(case: CaseResult) -> None:
    """Fill in `failures`, `skip` and `defect` by parsing the `reason` that an older suite version wrote."""
    case.is_unfinished = case.headline == "The run ended before this case did."
    if case.outcome == Outcome.SKIPPED:
        kinds = (kind for kind, pattern in _SKIPS.items() if re.search(pattern, case.headline))
        case.skip = Skip(next(kinds, SkipKind.OTHER))
    text = _REMARK.sub("", case.reason)
    if case.outcome == Outcome.KNOWN_DEFECT:
        text = text.partition("\n")[2]
        summary = re.sub(r" \((unreported|https?://\S+)\)$", "", case.headline)
        case.defect = case.defect or DefectNote("", summary, upstream="".join(case.upstream[-1:]))
    if case.defect:
        case.defect.id = case.defect.summary
    if case.outcome in (*FAILING, Outcome.KNOWN_DEFECT):
        trail, invariant = "".join(_TRAIL.findall(text)).strip(), re.match(r".*\(invariant (\S+)\)", text)
        sign = next((each for each, pattern in _SIGNS.items() if re.match(f".*({pattern})", text)), None)
        pod = re.match(r".*?(?:\bpod |^Expected (?!pod |the )|restart was )(?:\S+/)?([\w-]+)", text)
        failure = Failure(_TRAIL.sub("", text), trail, invariant[1] if invariant else "")
        case.failures = [replace(failure, pod=pod[1], sign=sign) if pod and sign else failure]
    if case.timeline and (unmet := case.timeline["unmet"]):
        later = (step for step in case.timeline["steps"] if step["t"] >= unmet["since"])
        if failed := next((step for step in later if step["text"].startswith("expect ")), None):
            failed["has_failed"] = True


def case_of_bundle(failure_txt: str) -> CaseResult:
    """Return the result that the failure.txt in a failed case's evidence folder (bundle) describes."""
    head, _, rest = failure_txt.partition("\n\n")
    title, _, meaning = head.partition("\n")
    id, _, outcome = title.rpartition(": ")
    case = CaseResult(id, outcome=outcome, meaning=meaning, reason=rest.rpartition("\n\nRerun: ")[0].lstrip())
    _add_typed_fields(case)
    return case


def case_of_finding(steps_txt: str) -> CaseResult:
    """Return the result that a finding's steps.txt describes."""
    summary, *lines = steps_txt.splitlines() or [""]
    seen = [line for line in lines if not line.partition(". ")[0].isdecimal()]
    case = CaseResult("", outcome=Outcome.FAILED, meaning=summary, reason="\n".join(seen) or summary)
    _add_typed_fields(case)
    return case
