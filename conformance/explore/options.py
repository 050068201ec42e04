"""The options that only `explore` has."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from conformance.base.gates import Gates, format_gates, parse_gates
from conformance.base.options import Option, path_of
from conformance.base.versions import Version
from conformance.configuration.scheduler_file import read_scheduler_config
from conformance.configuration.settings import Settings
from conformance.providers.options import version_or_folder

STRANDED, STALE, UNSETTLED, DIFFERS = ORACLES = ("stranded", "stale", "unsettled", "differs")
"""The checks (oracles) that a search can run. Every case also looks for broken invariants and crashes."""


@dataclass(frozen=True)
class ExploreOptions:
    # fmt: off
    oracles: Annotated[tuple[str, ...], Option(
        "--oracle", "What to look for. Default: `differs` with an --against option, else all the rest.",
        parse=tuple, choices=ORACLES, repeatable=True)] = ()
    against: Annotated[Version | Path | None, Option(
        "--against", "Compare with this release, or this folder of programs.",
        "VERSION|DIR", version_or_folder)] = None
    against_gates: Annotated[Gates, Option(
        "--against-feature-gates", "Compare with these gates added to --feature-gates.", "A=true,B=false",
        parse_gates, format_gates, repeatable=True)] = field(default_factory=dict)
    against_scheduler_config: Annotated[Settings | None, Option(
        "--against-scheduler-config", "Compare with a scheduler that has this KubeSchedulerConfiguration.",
        "FILE", read_scheduler_config)] = None
    snapshot: Annotated[Path | None, Option(
        "--snapshot", "Do not search: list the nodes that fit each workload in this `kubectl get` output.",
        "FILE", path_of)] = None
    # fmt: on

    @property
    def compares(self) -> bool:
        return bool(self.against or self.against_gates or self.against_scheduler_config)
