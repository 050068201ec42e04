"""The options that only `qualify` and `bisect` have."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from conformance.base.gates import gate_components
from conformance.base.options import Option, count_up_to, number_between, path_of
from conformance.base.versions import Version
from conformance.providers.options import version_or_folder

MINUTES, MINUTES_FOR_A_GATE = 20, 30

Place = Version | Path
"""A release from the --source, or a folder of programs."""


def _gate(text: str) -> str:
    if "=" in text or "," in text:
        raise ValueError("is not one gate's name. Write one like SchedulerAsyncPreemption.")
    gate_components(text.strip())
    return text.strip()


@dataclass(frozen=True)
class QualifyOptions:
    # fmt: off
    old: Annotated[Place | None, Option(
        "--from", "What you run today: a release, or a folder of programs.",
        "VERSION|DIR", version_or_folder)] = None
    new: Annotated[Place | None, Option(
        "--to", "What you want to run.", "VERSION|DIR", version_or_folder)] = None
    gate: Annotated[str | None, Option(
        "--gate", "In place of those two: is this gate ready, on --kube-version or --bin-dir?",
        "NAME", _gate)] = None
    minutes: Annotated[float | None, Option(
        "--minutes", f"The time limit; default {MINUTES}, and {MINUTES_FOR_A_GATE} with --gate.",
        "N", number_between(0.01, 10_000, "m"))] = None
    snapshot: Annotated[Path | None, Option(
        "--snapshot", "Your cluster's `kubectl get`: where may its workloads go, and what can they meet?",
        "FILE", path_of)] = None
    manifests: Annotated[Path | None, Option(
        "--manifests", "A file or a folder of your manifests: which defects can they meet?",
        "PATH", path_of)] = None
    accepted: Annotated[Path | None, Option(
        "--accepted", "A file of the blockers that you accept.", "FILE", path_of)] = None
    baseline: Annotated[Path | None, Option(
        "--baseline", "An earlier run or qualification. If it has run --from alike, that is not run again.",
        "DIR", path_of)] = None
    # fmt: on


@dataclass(frozen=True)
class BisectOptions:
    # fmt: off
    good: Annotated[Place | None, Option(
        "--good", "A release, or a folder of programs, on which the case passes.",
        "VERSION|DIR", version_or_folder)] = None
    bad: Annotated[Place | None, Option(
        "--bad", "A later one on which it fails.", "VERSION|DIR", version_or_folder)] = None
    between: Annotated[tuple[Place, ...], Option(
        "--between", "Those to try, oldest first. Default the source's releases, or sibling folders.",
        "VERSION|DIR", lambda texts: tuple(map(version_or_folder, texts)), repeatable=True)] = ()
    repeat: Annotated[int, Option(
        "--repeat", "For a race: run the case so many times on each.", "N", count_up_to(1000))] = 1
    # fmt: on
