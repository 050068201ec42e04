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
        "--oracle",
        "What to look for. The default is `differs` with an --against option, and otherwise the other "
        "three. With --scheduler-command, only `stranded` and `unsettled` can be used.",
        parse=tuple, choices=ORACLES, repeatable=True)] = ()
    against: Annotated[Version | Path | None, Option(
        "--against", "Compare with this release, or this folder of programs.",
        "VERSION|DIR", version_or_folder)] = None
    against_gates: Annotated[Gates, Option(
        "--against-feature-gates",
        "Compare with these gates added to --feature-gates. Without --against, both sides run the same "
        "programs.",
        "A=true,B=false",
        parse_gates, format_gates, repeatable=True)] = field(default_factory=dict)
    against_scheduler_config: Annotated[Settings | None, Option(
        "--against-scheduler-config",
        "Compare with a scheduler that has this KubeSchedulerConfiguration. Both sides then run as with "
        "--stock.",
        "FILE", read_scheduler_config)] = None
    snapshot: Annotated[Path | None, Option(
        "--snapshot",
        "Do not search, but list the nodes that fit the next pod of each workload in this snapshot. With "
        "an --against option, list the workloads whose nodes change. Only the filters are asked, so a pod "
        "that fits nowhere might still preempt.",
        "FILE", path_of)] = None
    # fmt: on

    @property
    def compares(self) -> bool:
        return bool(self.against or self.against_gates or self.against_scheduler_config)
