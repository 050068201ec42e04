"""Times the `conformance` command as a user runs it."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, spread
from conformance.base import children
from conformance.base.errors import SetupError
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


def answers() -> Iterator[Figure]:
    for argument in ("--help", "list"):
        seconds = [timed([CONFORMANCE, argument])[0] for _ in range(_ROUNDS)]
        yield Figure(f"Seconds for `conformance {argument}`", median(seconds), spread(seconds), most=1)
