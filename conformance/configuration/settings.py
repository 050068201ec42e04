"""Holds the user's control-plane settings, without their addresses and paths.

`Settings` has those of one file or option, and `Configuration` combines all of them for a run.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import durationpy

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import Gates, format_gates, gate_components, gate_name, gates_of
from conformance.base.versions import Version
from conformance.configuration.profiles import DEFAULT_SCHEDULER, name_of

_SHOWN_FIELDS = (
    *("clientConnection", "delayCacheUntilActive", "enableContentionProfiling", "enableProfiling"),
    *("parallelism", "percentageOfNodesToScore", "plugins"),
    *("podInitialBackoffSeconds", "podMaxBackoffSeconds"),
)
_SPELLINGS = {
    "true": ("1", "t", "T", "true", "TRUE", "True"),
    "false": ("0", "f", "F", "false", "FALSE", "False"),
}


@dataclass(frozen=True)
class Settings:
    origin: str = ""
    """The command-line value that these settings were read from. The command to rerun a case repeats it."""
    flags: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """The value of each flag, by component and flag name."""
    gates: Gates = field(default_factory=dict)
    scheduler: Object = field(default_factory=dict)
    """The fields of a KubeSchedulerConfiguration."""
    replaced: tuple[str, ...] = ()
    """The names of the user's settings that the suite replaces with its own. Values could be secrets."""
    left_out: tuple[str, ...] = ()
    """The user's settings that the run cannot reproduce. The output lists them after "Not checked:"."""
    names_scheduler_file: bool = False
    withheld: Mapping[tuple[str, str], str | None] = field(default_factory=dict, compare=False, repr=False)
    """The user's flags that are not passed to a test cluster, and only checked against each program.

    A value is None if it is an address or a path. No output shows a value.
    """
    superseded: "tuple[Version, Settings] | None" = None
    """A release, and other settings for it and later releases. See `ClusterOptions.for_release`."""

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


@dataclass(frozen=True)
class Configuration:
    is_stock: bool = False
    """True if the run uses Kubernetes' defaults with the user's settings, and not the suite's tuning."""
    settings: Settings = field(default_factory=Settings)
    scheduler_name: str = DEFAULT_SCHEDULER
    """The schedulerName of the scenarios' pods."""

    @classmethod
    def of(
        cls,
        is_stock: bool,
        cluster: Settings | None,
        scheduler: Settings | None,
        flags: Sequence[Settings],
        name: str,
    ) -> Self:
        if cluster and scheduler:
            cluster = replace(cluster, scheduler={}, names_scheduler_file=False)
        given = [each for each in (cluster, scheduler, *flags) if each]
        settings = sum(given, Settings())
        names = settings.profile_names
        name = name or (names[0] if names and DEFAULT_SCHEDULER not in names else DEFAULT_SCHEDULER)
        left_out = [f"profile {each}, which --scheduler-name can choose" for each in names if each != name]
        if settings.names_scheduler_file:
            left_out.append(f"the file in {SCHEDULER}'s --config (give a copy of it in --scheduler-config)")
        return cls(is_stock or bool(given), settings + Settings(left_out=tuple(left_out)), name)

    def check(self) -> None:
        name, names = self.scheduler_name, self.settings.profile_names
        if names and name not in names:
            raise UsageError(
                f"--scheduler-name {name} is not a profile of your scheduler.{did_you_mean(name, names)}"
            )

    def flags(self, component: str) -> dict[str, str]:
        return {name: value for (owner, name), value in self.settings.flags.items() if owner == component}

    def withheld_flags(self, component: str) -> dict[str, str | None]:
        return {name: value for (owner, name), value in self.settings.withheld.items() if owner == component}

    def listed(self, component: str, flag: str) -> list[str]:
        return [each.strip() for each in self.flags(component).get(flag, "").split(",") if each.strip()]

    def has(self, component: str, flag: str, value: str) -> bool:
        """Tell whether the flag has this value. True and false count in any spelling that Go accepts."""
        return bool(set(_SPELLINGS.get(value, [value])) & set(self.listed(component, flag)))

    def without(self, gates: Iterable[str], admission_plugins: Mapping[str, str]) -> Self:
        """Return a copy without these gates and admission plugins. A plugin's value says why it goes."""
        overruled = {f"{each}:{gate_name(gate)}" for gate in gates for each in gate_components(gate)}
        kept_gates = {gate: on for gate, on in self.settings.gates.items() if gate not in overruled}
        settings = replace(self.settings, gates=kept_gates)
        flag = (API_SERVER, "enable-admission-plugins")
        if unusable := [each for each in self.listed(*flag) if each in admission_plugins]:
            kept = ",".join(each for each in self.listed(*flag) if each not in unusable)
            left_out = tuple(f"admission plugin {each}, {admission_plugins[each]}" for each in unusable)
            settings = replace(settings, flags={**settings.flags, flag: kept}) + Settings(left_out=left_out)
        return replace(self, settings=settings)

    @property
    def controllers(self) -> list[str]:
        """Return the entries of the user's --controllers, or that flag's default."""
        return self.listed(CONTROLLER_MANAGER, "controllers") or ["*"]

    def runs(self, controller: str, disabled_by_default: Sequence[str] = ()) -> bool:
        """Tell whether the controller runs. The first entry of --controllers that names it decides."""
        name = controller_name(controller)
        is_collector = name == controller_name("garbagecollector")
        if is_collector and self.has(CONTROLLER_MANAGER, "enable-garbage-collector", "false"):
            return False
        for entry in self.controllers:
            if controller_name(entry.lstrip("-")) == name:
                return not entry.startswith("-")
        return "*" in self.controllers and name not in disabled_by_default

    @property
    def emulated_version(self) -> Version | None:
        """Return the oldest release that any component emulates, if one does."""
        values = [value for (_, name), value in self.settings.flags.items() if name == "emulated-version"]
        versions = [Version.parse(each.rpartition("=")[2]) for each in values if each]
        return min(versions, key=lambda each: each.rank, default=None)

    @property
    def longest_backoff_s(self) -> float:
        backoff = self.settings.scheduler.get("podMaxBackoffSeconds")
        default = cluster_data("settings")["timers"]["podMaxBackoffSeconds"]
        return float(backoff if isinstance(backoff, int) else default)

    @property
    def claim_sync_s(self) -> float:
        """Return the PV controller's sync period, or 0 if the suite's tuning has made it negligible."""
        return self._timer_s("pvclaimbinder-sync-period") if self.is_stock else 0

    @property
    def node_grace_s(self) -> float:
        return self._timer_s("node-monitor-grace-period")

    @property
    def taken(self) -> list[str]:
        lines = [f"{component} --{name}={value}" for (component, name), value in self.settings.flags.items()]
        for component in (API_SERVER, CONTROLLER_MANAGER, SCHEDULER):
            if gates := gates_of(component, self.settings.gates):
                lines.append(f"{component} --feature-gates={format_gates(gates)}")
        return sorted(lines) + [f"{SCHEDULER} {each}" for each in _scheduler_lines(self.settings.scheduler)]

    def _timer_s(self, flag: str) -> float:
        try:
            seconds = durationpy.from_str(self.flags(CONTROLLER_MANAGER).get(flag, "0")).total_seconds()
        except durationpy.DurationError:
            # The controller manager refuses such a value itself, with its own message.
            seconds = 0
        return seconds if seconds > 0 else float(cluster_data("settings")["timers"][flag])


def in_tree_plugins() -> set[str]:
    """Return the plugins whose arguments are known to hold no address and no secret."""
    uses = cluster_data("uses")
    return {*uses["plugins"], *uses["scores"]["arguments"]}


def controller_name(controller: str) -> str:
    return str(cluster_data("settings")["controller_aliases"].get(controller, controller))


def _scheduler_lines(fields: Object) -> Iterator[str]:
    """Describe a scheduler configuration. Unknown fields are not shown, since they may hold secrets."""

    def shown(name: str, value: object) -> str:
        return json.dumps(value) if name in (*_SHOWN_FIELDS, *in_tree_plugins()) else "(not shown)"

    for key, value in fields.items():
        if key != "profiles" and value != {}:
            yield f"{key}: {shown(key, value)}"
    for profile in fields.get("profiles") or ():
        title = f"profile {name_of(profile)}"
        yield title
        for key in sorted(profile.keys() - {"schedulerName", "pluginConfig"}, key=str):
            yield f"{title}: {key}: {shown(key, profile[key])}"
        for entry in profile.get("pluginConfig") or ():
            yield f"{title}: arguments of {entry['name']}: {shown(entry['name'], entry.get('args'))}"
