"""Measures how the time to read, merge, write and compare reports grows with the number of cases."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.commands import CONFORMANCE, timed
from benchmarks.figures import Figure, spread
from conformance.results.model import RED, CaseResult, Outcome, Report

_FEW, _MANY = 4000, 40_000
_ROUNDS = 3
# A command that exits 1 is not timed.
_OUTCOMES = [each.value for each in Outcome if each not in RED]


def reports() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (_stored(Path(scratch, str(count)), count) for count in (_FEW, _MANY))
        for command, last in (("merge", [f"--out={scratch}/merged"]), ("compare", [])):
            seconds: dict[str, list[float]] = {few: [], many: []}
            for run in (few, many) * _ROUNDS:
                seconds[run].append(timed([CONFORMANCE, command, run, *(last or [run])])[0])
            yield Figure(
                f"`conformance {command}` of {_MANY:,} cases, against {_FEW:,}",
                median(seconds[many]) / median(seconds[few]),
                f"{spread(seconds[many])}, {spread(seconds[few])}",
                most=12,
            )


def _stored(folder: Path, count: int) -> str:
    cases = [
        CaseResult(
            f"area.scenario-{number // 4}[side={number % 4}]",
            outcome=_OUTCOMES[number % len(_OUTCOMES)],
            reason=f"Reason {number}.",
            version="1.34.3",
        )
        for number in range(count)
    ]
    folder.mkdir()
    (folder / "report.json").write_text(json.dumps(Report([], cases).to_json()))
    return str(folder)
