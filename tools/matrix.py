"""Runs a profile across releases. Each RELEASE is SOURCE:VERSION, or a folder of programs.

python -m tools.matrix core RELEASE...        runs on each release, and writes docs/generated/matrix.md
python -m tools.matrix lifecycle RELEASE...   upgrades from each release to the next
"""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path

from conformance.base.components import SCHEDULER
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.choosing import SOURCES
from conformance.results.model import RED, CaseResult, ExitCode, Outcome
from conformance.results.reading import read_report
from tools.pages.writing import table

_ROOT = Path(__file__).parents[1]
_PAGE = _ROOT / "docs/generated/matrix.md"
# `fixed` is fine for a user, but here it means that the suite's own list of defects is wrong.
_UNWANTED = (*RED, Outcome.FIXED)
_CELLS: dict[str, str] = {Outcome.PASSED: "ok", Outcome.KNOWN_DEFECT: "**bug**", Outcome.SKIPPED: "-"}
_INTRODUCTION = """# Scenarios by version

`make matrix` writes this page from the core profile on each release. Do not edit it.
An empty cell was not run.

`ok` is `passed`, **bug** is `known-defect`, and `-` is `skipped`: the case describes other releases, or needs
a gate that this one lacks. *race* is a bug that shows on some runs only, whether or not it did on this one.
[Known defects](../reference.md#known-defects) explains the bugs.
"""


def page(cases: Sequence[CaseResult]) -> str:
    versions = list(dict.fromkeys(case.version for case in cases))
    counts = Counter((case.outcome, case.version) for case in cases)
    outcomes = [outcome for outcome in Outcome if outcome in {case.outcome for case in cases}]
    totals = ([f"`{outcome}`", *(str(counts[outcome, each]) for each in versions)] for outcome in outcomes)
    parts = [_INTRODUCTION, table(["Cases", *versions], totals)]
    by_id = sorted(cases, key=lambda case: case.id)
    for area, of_area in groupby(by_id, lambda case: case.id.partition(".")[0]):
        parts += [f"## {area}\n", table(["Case", *versions], _rows(of_area, versions))]
    return "\n".join(parts)


def _rows(cases: Iterable[CaseResult], versions: Sequence[str]) -> Iterator[list[str]]:
    for id, runs in groupby(cases, lambda case: case.id):
        cells = {run.version: _cell(run) for run in runs}
        yield [f"`{id}`", *(cells.get(version, "") for version in versions)]


def _cell(case: CaseResult) -> str:
    if case.intermittent and case.outcome in (Outcome.PASSED, Outcome.KNOWN_DEFECT):
        return "*race*"
    return _CELLS.get(case.outcome, f"**{case.outcome.upper()}**")


def _options(release: str) -> list[str]:
    source, _, version = release.partition(":")
    if source in SOURCES:
        return ["--source", source, "--kube-version", version]
    return ["--bin-dir", release]


def _folder(release: str) -> str:
    """Return a release's folder. --upgrade-from could take a version only from the new release's source."""
    source, _, version = release.partition(":")
    if source not in SOURCES:
        return str(Path(release).absolute())
    releases = SOURCES[source](print)
    return str(releases.fetch(releases.choose(Version.parse(version)))[SCHEDULER].parent)


def _run(options: Sequence[str], out: Path) -> list[CaseResult]:
    status = subprocess.call([sys.executable, "-m", "conformance", "run", *options, "--out", out])
    if status not in (ExitCode.OK, ExitCode.FAILED, ExitCode.SETUP):
        print(f"That could not be run, so {_PAGE.name} is left as it was.", file=sys.stderr)
        sys.exit(status)
    return read_report(out).scenarios


def main(profile: str = "", *releases: str) -> int:
    if profile == "core" and releases:
        runs = list(map(_options, releases))
    elif profile == "lifecycle" and len(releases) > 1:
        runs = [[*_options(new), "--upgrade-from", _folder(old)] for old, new in pairwise(releases)]
    else:
        raise UsageError(__doc__)
    cases = [
        case
        for turn, options in enumerate(runs, 1)
        for case in _run([*options, "--profile", profile], _ROOT / "results" / profile / str(turn))
    ]
    if profile == "core":
        _PAGE.write_text(page(cases))
        print(f"Wrote {_PAGE.relative_to(_ROOT)}.")
    unwanted = [case for case in cases if case.outcome in _UNWANTED]
    for case in unwanted:
        print(f"{case.outcome} {case.id} on {case.version}: {case.headline}")
    print(f"Of {len(cases)} results, {len(unwanted)} need attention.")
    return ExitCode.FAILED if unwanted else ExitCode.OK


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except (UsageError, SetupError) as error:
        print(error, file=sys.stderr)
        sys.exit(ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.SETUP)
    except KeyboardInterrupt:
        sys.exit(ExitCode.SETUP)
