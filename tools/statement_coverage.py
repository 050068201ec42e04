"""Prints how much of the scheduler and of the volume controllers a run of the core profile executes.

statement_coverage.py VERSION [OPTION]...    with further options of `conformance run`, such as --only
"""

import os
import shutil
import subprocess
import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from conformance.base.components import SCHEDULER
from conformance.base.data import SCENARIOS
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.results.model import ExitCode
from tools.covered import MODULE, TREES, CoveredSource

_ROOT = Path(__file__).parents[1]
_OUT = _ROOT / "results/coverage"
_NOT_COUNTED = {"apis", "config"}
_VOLUME_PLUGINS = ("volumebinding", "nodevolumelimits", "volumerestrictions", "volumezone")
# Some code is out of reach of any API call: the test helpers that are compiled into volumebinding, the
# controllers' unused VolumeHost methods, and the branches for errors of listers and type assertions. The
# scenarios avoid in-tree hostPath and NFS provisioning and recycling, which would touch this machine's disk.
FLOORS = dict.fromkeys(TREES, 60) | {
    f"pkg/scheduler/framework/plugins/{each}": 80 for each in _VOLUME_PLUGINS
}
"""The lowest acceptable coverage, in percent, of each package together with those below it."""
_MOST_FUNCTIONS = 30


class Block(NamedTuple):
    file: Path
    line: int
    statements: int
    has_run: bool


def blocks_of(profile: str) -> Iterator[Block]:
    for line in profile.splitlines():
        if line.startswith(MODULE):
            file, _, rest = line.removeprefix(MODULE).partition(":")
            span, statements, count = rest.split()
            if not _NOT_COUNTED & set(Path(file).parts):
                yield Block(Path(file), int(span.partition(".")[0]), int(statements), count != "0")


def never_entered(blocks: Iterable[Block], functions: str) -> list[tuple[int, str]]:
    """Return the size and place of each function that never ran. `functions` is from `covdata func`."""
    starts: dict[Path, list[tuple[int, str]]] = defaultdict(list)
    for place, name, _ in (line.split() for line in functions.splitlines() if line.startswith(MODULE)):
        file, line, _ = place.removeprefix(MODULE).split(":")
        starts[Path(file)].append((int(line), name))
    bodies = defaultdict(list)
    for block in blocks:
        own = sorted(starts[block.file])
        if before := bisect_right(own, block.line, key=lambda start: start[0]):
            bodies["{}:{} {}".format(block.file, *own[before - 1])].append(block)
    unrun = {place: body for place, body in bodies.items() if not any(block.has_run for block in body)}
    return sorted(((_size(body), place) for place, body in unrun.items()), reverse=True)


def share(blocks: Iterable[Block]) -> float:
    blocks = list(blocks)
    return 100 * _size(block for block in blocks if block.has_run) / (_size(blocks) or 1)


def _size(blocks: Iterable[Block]) -> int:
    return sum(block.statements for block in blocks)


def _run(version: Version, options: Iterable[str], counters: Path) -> int:
    source = CoveredSource(print)
    programs = source.fetch(source.choose(version))[SCHEDULER].parent
    shutil.rmtree(counters, ignore_errors=True)
    counters.mkdir(parents=True)
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        str(SCENARIOS),
        "-ptools.covered",
        "-q",
        "-n4",
        "--dist=worksteal",
    ]
    own = ["--profile=core", "--source=go", f"--bin-dir={programs}", f"--out={_OUT / 'run'}"]
    environment = os.environ | {"GOCOVERDIR": str(counters)}
    return subprocess.call([*pytest, *own, *options], cwd=_ROOT, env=environment)


def main(version: str = "", *options: str) -> int:
    if not version:
        raise UsageError(__doc__)
    counters, profile = _OUT / "counters", _OUT / "profile.txt"
    status = _run(Version.parse(version), options, counters)
    if status not in (ExitCode.OK, ExitCode.FAILED, ExitCode.SETUP) or not any(
        counters.glob("covcounters.*")
    ):
        raise SetupError("No case has run, so there is nothing to count.")
    covdata = ["go", "tool", "covdata"]
    subprocess.run([*covdata, "textfmt", f"-i={counters}", f"-o={profile}"], check=True)
    functions = subprocess.check_output([*covdata, "func", f"-i={counters}"], text=True)
    shutil.rmtree(counters)
    blocks = list(blocks_of(profile.read_text()))

    print("\nShare  Statements  Package")
    for package in sorted({block.file.parent for block in blocks}):
        own = [block for block in blocks if block.file.parent == package]
        print(f"{share(own):4.0f}%  {_size(own):10}  {package}")
    print("\nThe largest functions that were never entered, with their statements:")
    for size, place in never_entered(blocks, functions)[:_MOST_FUNCTIONS]:
        print(f"{size:5}  {place}")
    print("\nShare  Floor  With the packages below it")
    shares = {tree: share(block for block in blocks if block.file.is_relative_to(tree)) for tree in FLOORS}
    for tree, floor in FLOORS.items():
        remark = "  <- too low" if shares[tree] < floor else ""
        print(f"{shares[tree]:4.1f}%  {floor:4}%  {tree}{remark}")
    print(f"\nEvery block is in {profile.relative_to(_ROOT)}.")
    # A selection is not held to the floors.
    is_too_low = not options and any(shares[tree] < floor for tree, floor in FLOORS.items())
    return status or (ExitCode.FAILED if is_too_low else ExitCode.OK)


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except (UsageError, SetupError) as error:
        print(error, file=sys.stderr)
        sys.exit(ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.SETUP)
    except KeyboardInterrupt:
        sys.exit(ExitCode.SETUP)
