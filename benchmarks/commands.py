"""Times the `conformance` command as a user runs it."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, spread
from conformance.base import children
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.results.model import Report
from conformance.results.reading import read_report

RESULTS = Path(__file__).parents[1] / "results/bench"

CONFORMANCE = str(Path(sys.executable).with_name("conformance"))
_LIMIT_S = 4 * 3600
_ROUNDS = 9


def timed(argv: Sequence[str], also_good: int = 0) -> tuple[float, str]:
    """Return a command's seconds and output. Raise an error if it fails, as its time then means nothing."""
    began = time.monotonic()
    status, printed = children.run(argv, _LIMIT_S)
    if status not in (0, also_good):
        raise SetupError(f"`{' '.join(argv)}` {children.describe_exit(status)}. It ended:\n{printed[-2000:]}")
    return time.monotonic() - began, printed


def run(name: str, *options: str) -> tuple[float, Report]:
    seconds, _ = timed([CONFORMANCE, "run", f"--out={RESULTS / name}", *options])
    return seconds, read_report(RESULTS / name)


def core(release: Version, earlier_suite: Sequence[str]) -> Iterator[Figure]:
    name = "Core profile, against the earlier suite's"
    if not earlier_suite:
        yield Figure(name, None, "no --earlier-suite")
        return
    option, folder = f"--kube-version={release}", RESULTS / "earlier-core"
    earlier_s, _ = timed([*earlier_suite, "run", f"--out={folder}", option])
    seconds, report = run("core", option)
    basis = f"{seconds:.0f} s for {report.tally}; {earlier_s:.0f} s for {read_report(folder).tally}"
    yield Figure(name, seconds / earlier_s, basis, most=0.75)


def answers() -> Iterator[Figure]:
    for argument in ("--help", "list"):
        seconds = [timed([CONFORMANCE, argument])[0] for _ in range(_ROUNDS)]
        yield Figure(f"Seconds for `conformance {argument}`", median(seconds), spread(seconds), most=1)
