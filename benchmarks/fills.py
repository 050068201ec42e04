"""Compares the 10,000-pod case with a minimal driver, and with the 1,000-pod case.

The minimal driver (--plain-driver) is any load generator that fills 100 nodes with 10,000 pods and volumes on
a control plane of its own. None is shipped. In its command, {bins} becomes the folder of the Kubernetes
programs and {etcd} the path of etcd. Its last line must be like `10000/10000 340.0s`, with the time from the
first creation to the last binding.

The case is bound by CPU, most of which goes into scans that grow with its size. For each pod and node, the
scheduler looks through every volume of the class, and matches each capacity's topology. For each claim, the
controller manager looks through every volume. Several classes, node selectors or claims that come with a
selected node would shorten those scans, but would no longer be the published experiment. A higher GOGC for
the scheduler and a longer sync period for the volume controller gain nothing.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from benchmarks import commands
from benchmarks.figures import Figure
from conformance.base.components import API_SERVER, ETCD, SCHEDULER
from conformance.base.errors import SetupError
from conformance.binaries.programs import Programs

_SMALL_ROUNDS = 3
_SECONDS = re.compile(r"(?<!\S)([0-9]+(?:\.[0-9]+)?) ?s(?!\S)")


def fills(programs: Programs, plain_driver: Sequence[str]) -> Iterator[Figure]:
    name = "Plain driver's time for 10,000 pods / the suite's"
    plain_s = _plain(programs, plain_driver) if plain_driver else None
    large = _fill(programs, 10_000)
    basis = f"{large['wall_s']:.0f} s, with {large['rejections']:.0f} rejections"
    if plain_s is None:
        yield Figure(name, None, f"{basis}; no --plain-driver was given", least=1)
    else:
        yield Figure(name, plain_s / large["wall_s"], f"{plain_s:.0f} s against {basis}", least=1)

    cpu_s = {key.removeprefix("cpu_s."): value for key, value in large.items() if key.startswith("cpu_s.")}
    basis = ", ".join(f"{program} {seconds:.0f} s" for program, seconds in cpu_s.items())
    yield Figure(
        "Harness's share of all CPU, in %", 100 * cpu_s["harness"] / sum(cpu_s.values()), basis, most=10
    )
    all_mb = sum(value for key, value in large.items() if key.startswith("peak_mb."))
    yield Figure("Harness's peak, in MB", large["peak_mb.harness"], f"{all_mb:.0f} MB in all", most=500)

    small_ms = median(_harness_ms(_fill(programs, 1000)) for _ in range(_SMALL_ROUNDS))
    yield Figure(
        "Harness's CPU per pod at 10,000 / at 1,000",
        _harness_ms(large) / small_ms,
        f"{_harness_ms(large):.2f} ms against {small_ms:.2f} ms ({_SMALL_ROUNDS} rounds)",
        most=1.3,
    )


def _fill(programs: Programs, pods: int) -> Mapping[str, float]:
    only = f"--only=scale.fill[pods={pods},tracking=on]"
    _, report = commands.run(f"fill-{pods}", only, f"--kube-version={programs[SCHEDULER].version}")
    return report.scenarios[0].figures


def _harness_ms(figures: Mapping[str, float]) -> float:
    return 1000 * figures["cpu_s.harness"] / figures["pods"]


def _plain(programs: Programs, command: Sequence[str]) -> float:
    """Return the seconds that the minimal driver reports. Like `wall_s`, they omit the cluster's start."""
    bins, etcd = str(programs[API_SERVER].path.parent), str(programs[ETCD].path)
    _, printed = commands.timed([each.replace("{bins}", bins).replace("{etcd}", etcd) for each in command])
    last = printed.strip().rpartition("\n")[2]
    if not (seconds := _SECONDS.search(last)) or "10000/10000" not in last:
        raise SetupError(f"The plain driver must end with a line like `10000/10000 340.0s`, not: {last}")
    return float(seconds[1])
