"""Runs the core profile on several releases, and writes the page of scenario by version.

Usage: matrix.py RELEASE... Each is a version, or a folder for --bin-dir.
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from conformance.report.model import RED, CaseResult, ExitCode, Outcome

_ROOT = Path(__file__).parents[1]
_PAGE = _ROOT / "docs/matrix.md"
_RESULTS = _ROOT / "results/matrix"
# `fixed` is fine for a user, but here it means that the suite's own list of defects is wrong.
_UNWANTED = (*RED, Outcome.FIXED)
_CELLS: dict[str, str] = {Outcome.PASSED: "ok", Outcome.KNOWN_DEFECT: "**bug**", Outcome.SKIPPED: "-"}
_INTRODUCTION = """# Scenarios by version

`make matrix` writes this page from one run of the core profile on each release. Do not edit it.

`ok` is `passed`, **bug** is `known-defect`, and `-` is `skipped`: the case describes other releases, or needs
a gate that this one lacks. [Known defects](known-defects.md) explains the bugs, and which of them are races.
"""


def page(cases: Sequence[CaseResult]) -> str:
    versions = list(dict.fromkeys(case.version for case in cases))
    counts = Counter((case.outcome, case.version) for case in cases)
    outcomes = [outcome for outcome in Outcome if outcome in {case.outcome for case in cases}]
    totals = ([f"`{outcome}`", *(str(counts[outcome, each]) for each in versions)] for outcome in outcomes)
    parts = [_INTRODUCTION, _table(["Cases", *versions], totals)]
    by_id = sorted(cases, key=lambda case: case.id)
    for area, of_area in groupby(by_id, lambda case: case.id.partition(".")[0]):
        parts += [f"## {area}\n", _table(["Case", *versions], _rows(of_area, versions))]
    return "\n".join(parts)


def _rows(cases: Iterable[CaseResult], versions: Sequence[str]) -> Iterator[list[str]]:
    for id, runs in groupby(cases, lambda case: case.id):
        cells = {run.version: _CELLS.get(run.outcome, f"**{run.outcome.upper()}**") for run in runs}
        yield [f"`{id}`", *(cells.get(version, "") for version in versions)]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _run(release: str, out: Path) -> list[CaseResult]:
    option = "--bin-dir" if "/" in release else "--kube-version"
    status = subprocess.call([sys.executable, "-m", "conformance", "run", option, release, "--out", out])
    if status not in (ExitCode.OK, ExitCode.FAILED, ExitCode.SETUP):
        print(f"{release} could not be run, so {_PAGE.name} is left as it was.", file=sys.stderr)
        sys.exit(status)
    return [CaseResult(**case) for case in json.loads((out / "report.json").read_text())["scenarios"]]


def main(releases: Sequence[str]) -> int:
    if not releases:
        print(__doc__, file=sys.stderr)
        return ExitCode.USAGE
    cases = [case for turn, each in enumerate(releases, 1) for case in _run(each, _RESULTS / str(turn))]
    _PAGE.write_text(page(cases))
    unwanted = [case for case in cases if case.outcome in _UNWANTED]
    for case in unwanted:
        print(f"{case.outcome} {case.id} on {case.version}: {case.headline}")
    print(f"Wrote {_PAGE.relative_to(_ROOT)}. Of {len(cases)} results, {len(unwanted)} need attention.")
    return ExitCode.FAILED if unwanted else ExitCode.OK


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(ExitCode.SETUP)
