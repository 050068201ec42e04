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
"""What a search can look for. Every case also looks for broken invariants and crashes."""


@dataclass(frozen=True)
class ExploreOptions:
    # fmt: off
    oracles: Annotated[tuple[str, ...], Option(
        "--oracle", "What to look for; default differs if there is another side, else the others.",
        parse=tuple, choices=ORACLES, repeatable=True)] = ()
    against: Annotated[Version | Path | None, Option(
        "--against", "The other side: a release from the same --source, or a folder of programs.",
        "VERSION|DIR", version_or_folder)] = None
    against_gates: Annotated[Gates, Option(
        "--against-feature-gates", "The other side has these, over --feature-gates.", "A=true,B=false",
        parse_gates, format_gates, repeatable=True)] = field(default_factory=dict)
    against_scheduler_config: Annotated[Settings | None, Option(
        "--against-scheduler-config", "The other side has this KubeSchedulerConfiguration.",
        "FILE", read_scheduler_config)] = None
    snapshot: Annotated[Path | None, Option(
        "--snapshot", "Ask where the workloads of this `kubectl get` may go, and do not search.",
        "FILE", path_of)] = None
    # fmt: on

    @property
    def compares(self) -> bool:
        return bool(self.against or self.against_gates or self.against_scheduler_config)
