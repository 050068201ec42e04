"""Checks that the fake parts tell the truth: each case must have one outcome wherever it runs.

parity.py [OPTION...]         runs the three set-ups first, with the programs in CSI_BIN_DIR
parity.py --compare DIR...    compares runs that have been made

The set-ups are `local` with the fakes, `local` with the real driver and attacher, and kind with those too.
"""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.compare.cases import Change, change_of
from conformance.results.model import CaseResult, ExitCode, Outcome, Report
from conformance.results.reading import read_report

_RESULTS = Path(__file__).parents[1] / "results"
# The cases that may pass on one set-up and show their known defect on another, and why.
_EXPLAINED = {
    "placement.new-domain-wakes-repelled-pod[node=created]": (
        "On kind a new node has the not-ready taint at first, and lifting that wakes the pod."
    ),
}


def differences(reports: Mapping[str, Report]) -> Iterator[str]:
    """Yield the cases that differ, are red, or did not run everywhere.

    A listed race may show in one run and not in another.
    """
    for id, runs in _judged(reports).items():
        pairs = combinations_with_replacement(runs.values(), 2)
        differs = any(change_of(*pair) not in (Change.SAME, Change.LISTED_RACE) for pair in pairs)
        outcomes = {case.outcome for case in runs.values()}
        if (
            differs
            and id.partition(" on ")[0] in _EXPLAINED
            and outcomes <= {Outcome.PASSED, Outcome.KNOWN_DEFECT}
        ):
            print(f"{id} differs for a known cause. {_EXPLAINED[id.partition(' on ')[0]]}")
        elif differs or len(runs) < len(reports):
            told = (f"{runs[name].outcome if name in runs else 'not run'} in {name}" for name in reports)
            yield f"{id}: {', '.join(told)}"


def _judged(reports: Mapping[str, Report]) -> dict[str, dict[str, CaseResult]]:
    runs: dict[str, dict[str, CaseResult]] = defaultdict(dict)
    for name, report in reports.items():
        for case in report.scenarios:
            if case.outcome != Outcome.SKIPPED:
                runs[f"{case.id} on {case.version}"][name] = case
    return runs


def _run_all(options: Sequence[str]) -> Iterator[Path]:
    if not os.environ.get("CSI_BIN_DIR"):
        raise UsageError("Name the folder of the host-path driver and its sidecars in CSI_BIN_DIR.")
    real = ["--storage=hostpath", f"--csi-bin-dir={os.environ['CSI_BIN_DIR']}"]
    # The built image has the very programs that run locally.
    on_kind = [*real, "--provider=kind", "--node-image=build"]
    for name, own in {"local-scripted": [], "local-hostpath": real, "kind-hostpath": on_kind}.items():
        folder = _RESULTS / f"parity-{name}"
        argv = [sys.executable, "-m", "conformance", "run", f"--out={folder}", *own, *options]
        if subprocess.run(argv, check=False).returncode == ExitCode.USAGE:
            raise UsageError(f"The run on {name} did not begin.")
        yield folder


def _main(arguments: Sequence[str]) -> int:
    folders = map(Path, arguments[1:]) if arguments[:1] == ["--compare"] else _run_all(arguments)
    reports = {str(folder): read_report(folder) for folder in folders}
    counts = [len(runs) for runs in _judged(reports).values()]
    found = list(differences(reports))
    print(*found, sep="\n")
    print(
        f"{counts.count(len(reports))} cases ran in all {len(reports)} runs. "
        f"{len(found)} differ, are red, or did not run everywhere."
    )
    return ExitCode.FAILED if found or max(counts, default=0) < 2 else ExitCode.OK


if __name__ == "__main__":
    try:
        sys.exit(_main(sys.argv[1:]))
    except UsageError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(ExitCode.USAGE)
