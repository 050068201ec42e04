"""What one file or option says of a control plane, without the addresses and paths of a machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base.components import SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.gates import Gates, gate_components
from conformance.base.versions import Version

Flags = Mapping[tuple[str, str], str]
"""By component and name."""


@dataclass(frozen=True)
class Settings:
    origin: str = ""
    """How a command line gives them."""
    flags: Flags = field(default_factory=dict)
    gates: Gates = field(default_factory=dict)
    scheduler: Object = field(default_factory=dict)
    """Fields of a KubeSchedulerConfiguration."""
    replaced: tuple[str, ...] = ()
    """Only names, since a value may be a secret."""
    left_out: tuple[str, ...] = ()
    """What has a say in the user's cluster and none in the suite's, in words that follow "Not checked:"."""
    names_scheduler_file: bool = False
    withheld: Mapping[tuple[str, str], str | None] = field(default_factory=dict, compare=False, repr=False)
    """The user's flags that no cluster is given. They are kept to ask the programs whether they accept them.

    A value is None where it belongs to a machine. No output shows a value.
    """
    superseded: "tuple[Version, Settings] | None" = None
    """From this release on, those hold instead. `ClusterOptions.for_release` chooses."""

    def __str__(self) -> str:
        return self.origin

    def for_other_scheduler(self, takes_file: bool) -> "Settings":
        """Without what only kube-scheduler would be given."""
        kept = replace(
            self,
            flags={key: value for key, value in self.flags.items() if key[0] != SCHEDULER},
            gates={gate: on for gate, on in self.gates.items() if SCHEDULER not in gate_components(gate)},
            scheduler=self.scheduler if takes_file else {},
            withheld={key: value for key, value in self.withheld.items() if key[0] != SCHEDULER},
        )
        if kept != self:
            kept += Settings(left_out=(f"your settings of {SCHEDULER}, which does not run",))
        return kept

    def __add__(self, later: "Settings") -> "Settings":
        """As if the later ones came further along one command line."""
        lists = cluster_data("settings")["list_flags"]
        added_up = {
            key: ",".join(filter(None, (self.flags[key], value)))
            for key, value in later.flags.items()
            if key[1] in lists and key in self.flags
        }
        return Settings(
            self.origin,
            {**self.flags, **later.flags, **added_up},
            {**self.gates, **later.gates},
            merged(self.scheduler, later.scheduler),
            tuple(dict.fromkeys(self.replaced + later.replaced)),
            tuple(dict.fromkeys(self.left_out + later.left_out)),
            self.names_scheduler_file or later.names_scheduler_file,
            {**self.withheld, **later.withheld},
        )
