"""Measures how fast `explore` asks the scheduler questions and judges cases.

The rates include starting clusters, shrinking and confirming. The search is bound by CPU, which the
schedulers, the API servers and the suite share about equally, so more questions in each world mean fewer
worlds.

The program of --plain-asker takes {bins} and {etcd}, asks one scheduler, and prints rates like `1500 a
minute`, of which the highest counts.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.commands import CONFORMANCE, RESULTS, timed
from benchmarks.figures import Figure
from conformance.base.components import ETCD, SCHEDULER
from conformance.base.errors import SetupError
from conformance.binaries.programs import Programs
from conformance.results.model import ExitCode

_COMPARING_S, _STRANDING_S = 300, 600


def searches(programs: Programs, plain_asker: Sequence[str]) -> Iterator[Figure]:
    folder, version = programs[SCHEDULER].path.parent, programs[SCHEDULER].version
    compared = _explore("questions", _COMPARING_S, f"--kube-version={version}", f"--against={version}")
    rate = _per_minute(compared, "questions")
    basis = f"{compared['questions']} in {compared['seconds']:.0f} s"
    yield Figure("Questions a minute, each asked of both sides", rate, basis, least=20_000)
    basis = f"{compared['cases']} worlds; {compared['deciding_pairs']} of {compared['pairs']} pairs decided"
    yield Figure("Worlds a minute, each built on both sides", _per_minute(compared, "cases"), basis, least=60)
    name = "Answers a minute, against the baseline's"
    if plain_asker:
        _, printed = timed([word.format(bins=folder, etcd=programs[ETCD].path) for word in plain_asker])
        if not (plain := max(map(int, re.findall(r"(\d+) a minute", printed)), default=0)):
            raise SetupError(
                f"--plain-asker must print a rate like `1500 a minute`. It said:\n{printed[-2000:]}"
            )
        yield Figure(name, 2 * rate / plain, f"{2 * rate:.0f}, {plain}")
    else:
        yield Figure(name, None, "no --plain-asker")


def strandings(programs: Programs) -> Iterator[Figure]:
    version = programs[SCHEDULER].version
    stranded = _explore("stranded", _STRANDING_S, f"--kube-version={version}", "--oracle=stranded")
    basis = f"{stranded['cases']} in {stranded['seconds']:.0f} s, with {len(stranded['findings'])} findings"
    yield Figure("Cases a minute with the stranded oracle", _per_minute(stranded, "cases"), basis, least=90)


def _per_minute(findings: Any, key: str) -> float:
    return float(60 * findings[key] / findings["seconds"])


def _explore(name: str, seconds: int, *options: str) -> Any:
    argv = [CONFORMANCE, "explore", f"--out={RESULTS / name}", f"--seconds={seconds}", "--seed=1", *options]
    timed(argv, also_good=ExitCode.FAILED)
    return json.loads((RESULTS / name / "findings.json").read_bytes())
