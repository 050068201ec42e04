"""Reads a stored report.json."""

import os
from collections import Counter
from pathlib import Path
from typing import NotRequired

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from conformance.base.errors import UsageError
from conformance.base.text_files import read_json
from conformance.results.migration import add_typed_fields
from conformance.results.model import SCHEMA, Outcome, Report

_MOST_MIB = 256
_MOST_SHARDS = 10**6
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
    """What the pages need of a report, beyond what the types of Report demand."""

    clusters: list[_Cluster]
    scenarios: list[_Case]


def report_file(place: Path) -> Path:
    return place / "report.json" if os.path.isdir(place) else place  # noqa: PTH112 - never raises


def read_report(place: Path) -> Report:
    """Read a report from its file or from a run's folder. Fields that a later release added are ignored."""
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
            add_typed_fields(case)
    return report


def _damaged(file: Path, cause: str) -> UsageError:
    return UsageError(f"{file} is damaged: {cause}. Use the file as the run wrote it.")
