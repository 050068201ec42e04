"""Holds the control-plane settings of one file or option, without the user's addresses and paths."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base.components import SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.gates import Gates, gate_components
from conformance.base.versions import Version
from conformance.configuration.profiles import name_of

Flags = Mapping[tuple[str, str], str]
"""The value of each flag, by component and flag name."""


@dataclass(frozen=True)
class Settings:
    origin: str = ""
    """The option's value that gives these settings, for the command that reruns a case."""
    flags: Flags = field(default_factory=dict)
    gates: Gates = field(default_factory=dict)
    scheduler: Object = field(default_factory=dict)
    """The fields of a KubeSchedulerConfiguration."""
    replaced: tuple[str, ...] = ()
    """The names of the settings that the suite replaces. Their values may be secrets."""
    left_out: tuple[str, ...] = ()
    """What affects the user's cluster but not the suite's, in words that follow "Not checked:"."""
    names_scheduler_file: bool = False
    withheld: Mapping[tuple[str, str], str | None] = field(default_factory=dict, compare=False, repr=False)
    """The user's flags that no cluster is given. They are kept to ask the programs whether they accept them.

    A value is None if it is an address or a path. No output shows a value.
    """
    superseded: "tuple[Version, Settings] | None" = None
    """A release, and the settings that apply from it on. `ClusterOptions.for_release` chooses."""

    def __str__(self) -> str:
        return self.origin

    @property
    def profile_names(self) -> list[str]:
        return [name_of(each) for each in self.scheduler.get("profiles") or ()]

    def for_other_scheduler(self, takes_file: bool) -> "Settings":
        """Return a copy without the settings that only kube-scheduler would be given."""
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
        """Combine two sets of settings as if `later` came after these on one command line."""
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
