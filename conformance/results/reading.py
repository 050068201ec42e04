"""Reading a stored report.json."""

import math
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from conformance.base.errors import UsageError
from conformance.base.text_files import read_json
from conformance.results.migration import add_typed_fields
from conformance.results.model import SCHEMA, CaseResult, Outcome, Report, Span, Unmet

_MOST_MIB = 256
_MOST_SHARDS, _LONGEST_S = 10**6, 10**9
_HINT = "Name the --out folder of a run."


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
    """What the pages of a report read."""

    id: str
    storage: str
    components: dict[str, _Component]
    simulated: list[str]
    startup_s: float
    others: NotRequired[dict[str, str]]
    configuration: NotRequired[_Configuration | None]


def report_file(place: Path) -> Path:
    return place / "report.json" if os.path.isdir(place) else place  # noqa: PTH112 - never raises


def read_report(place: Path) -> Report:
    """From a run's folder, or from the file itself. Fields that a later release has added are ignored."""
    file = report_file(place)
    if not os.path.lexists(file):
        raise UsageError(f"There is no {file}. {_HINT}{_runs_near(file)}")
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
    except ValidationError as error:
        raise _invalid(file, error) from None
    _check_clusters(file, report)
    if (shard := report.shard) and not 1 <= shard["index"] <= shard["count"] <= min(
        shard["cases"], _MOST_SHARDS
    ):
        raise _damaged(file, f"there is no shard {shard['index']}/{shard['count']} of {shard['cases']} cases")
    _check_cases(file, report, content["scenarios"])
    for case, fields in zip(report.scenarios, content["scenarios"], strict=True):
        if "is_unfinished" not in fields:
            add_typed_fields(case)
    return report


def _runs_near(file: Path) -> str:
    runs = sorted(str(each.parent) for each in file.parent.glob("*/report.json"))
    return f" These are runs: {', '.join(runs[-5:])}." if runs else ""


def _check_clusters(file: Path, report: Report) -> None:
    try:
        TypeAdapter(list[_Cluster]).validate_python(report.clusters)
    except ValidationError as error:
        raise _invalid(file, error, "clusters") from None


def _invalid(file: Path, error: ValidationError, *within: str) -> UsageError:
    first = error.errors()[0]
    return _damaged(file, f"{'.'.join(map(str, (*within, *first['loc'])))}: {first['msg']}")


def _check_cases(file: Path, report: Report, written: list[dict[str, Any]]) -> None:
    seen = set()
    for case, fields in zip(report.scenarios, written, strict=True):
        if fields.get("outcome") not in tuple(Outcome):
            raise _damaged(file, f"{case.id} has the outcome {fields.get('outcome')!r}")
        if not all(map(math.isfinite, chain(case.figures.values(), *case.samples.values()))):
            raise _damaged(file, f"{case.id} has a measurement that is no number")
        if not all(0 <= t < _LONGEST_S for t in _times(case)):
            raise _damaged(file, f"{case.id} has a time that cannot be")
        if (case.id, case.version) in seen:
            raise _damaged(file, f"{case.id} is there twice")
        seen.add((case.id, case.version))


def _times(case: CaseResult) -> Iterator[float]:
    yield case.duration_s
    yield from case.chart["seconds"] if case.chart else ()
    if timeline := case.timeline:
        yield from (timeline["seconds"], *(step["t"] for step in timeline["steps"]))
        spans: list[Span | Unmet] = [span for lane in timeline["lanes"] for span in lane["spans"]]
        for span in spans + ([timeline["unmet"]] if timeline["unmet"] else []):
            yield from (span["since"], span["until"] or 0)


def _damaged(file: Path, cause: str) -> UsageError:
    return UsageError(f"{file} is damaged: {cause}. Use the file as the run wrote it.")
