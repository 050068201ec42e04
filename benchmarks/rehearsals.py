"""Measures `conformance rehearse` on the example cluster, at several sizes.

The times include loading the copy. The memory is the highest sum over all of the command's processes.
"""

import json
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress

import psutil

from benchmarks.commands import CONFORMANCE, RESULTS, timed
from benchmarks.figures import Figure
from conformance.base.components import SCHEDULER
from conformance.binaries.programs import Programs

_FIRST_ZONE = "--lose=topology.kubernetes.io/zone=zone-a"


def rehearsals(programs: Programs) -> Iterator[Figure]:
    before = programs[SCHEDULER].version.whole_minor(-1)
    seconds, basis = _rehearse(programs, 60, 600, f"--from={before}")
    yield Figure("Seconds for every step on two releases, 60 nodes and 600 pods", seconds, basis, most=180)
    tenth, of_tenth = _rehearse(programs, 50, 1500, "--step=drain")
    seconds, basis = _rehearse(programs, 500, 15_000, "--step=drain")
    yield Figure("Seconds for the drain of 500 nodes and 15,000 pods", seconds, basis, most=900)
    yield Figure("That drain, against a tenth of it", seconds / tenth, f"{tenth:.0f} s; {of_tenth}", most=12)


def largest(programs: Programs) -> Iterator[Figure]:
    peak, ended = 0, threading.Event()

    def watch_memory() -> None:
        nonlocal peak
        while not ended.wait(1):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in psutil.Process().children(True)))

    threading.Thread(target=watch_memory, daemon=True).start()
    try:
        seconds, basis = _rehearse(programs, 5000, 150_000, "--step=zone-loss", _FIRST_ZONE)
    finally:
        ended.set()
    name = "Peak GB to load 5,000 nodes and 150,000 pods, and to lose a zone"
    yield Figure(name, peak / 1e9, f"{seconds:.0f} s; {basis}", most=20)


def _rehearse(programs: Programs, nodes: int, pods: int, *options: str) -> tuple[float, str]:
    """Return the whole command's seconds, and what each step took. A finding that blocks is an error."""
    out, snapshot = RESULTS / f"rehearsal-{nodes}", RESULTS / f"cluster-{nodes}.json"
    RESULTS.mkdir(parents=True, exist_ok=True)
    with snapshot.open("wb") as file:
        subprocess.run(
            [CONFORMANCE, "example", f"--nodes={nodes}", f"--pods={pods}"], stdout=file, check=True
        )
    release = f"--to={programs[SCHEDULER].version}"
    seconds, _ = timed([CONFORMANCE, "rehearse", f"--snapshot={snapshot}", release, f"--out={out}", *options])
    steps = json.loads((out / "rehearsal.json").read_bytes())["finished"]
    return seconds, ", ".join(f"{one['step']} {one['seconds']:.0f} s, {one['moved']} moves" for one in steps)
