"""The one description of how a run's control plane is set up, from all the options that have a say."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import durationpy

from conformance.api.kinds import Object
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import format_gates, gate_components, gate_name, gates_of
from conformance.base.versions import Version
from conformance.configuration.profiles import DEFAULT_SCHEDULER, name_of
from conformance.configuration.scheduler_file import in_tree_plugins
from conformance.configuration.settings import Settings

_PLAIN_FIELDS = (
    *(
        "clientConnection",
        "delayCacheUntilActive",
        "enableContentionProfiling",
        "enableProfiling",
        "parallelism",
    ),
    *("percentageOfNodesToScore", "plugins", "podInitialBackoffSeconds", "podMaxBackoffSeconds"),
)
_SPELLINGS = {
    "true": ("1", "t", "T", "true", "TRUE", "True"),
    "false": ("0", "f", "F", "false", "FALSE", "False"),
}


@dataclass(frozen=True)
class Configuration:
    is_stock: bool = False
    """The settings are laid over Kubernetes' defaults. Else there are none, and the suite's tuning holds."""
    settings: Settings = field(default_factory=Settings)
    scheduler_name: str = DEFAULT_SCHEDULER
    """What the scenarios' pods ask for."""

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
        names = [name_of(each) for each in settings.scheduler.get("profiles") or ()]
        name = name or (names[0] if names and DEFAULT_SCHEDULER not in names else DEFAULT_SCHEDULER)
        left_out = [f"profile {each}, which --scheduler-name can choose" for each in names if each != name]
        if settings.names_scheduler_file:
            left_out.append(f"the file in {SCHEDULER}'s --config, a copy of which --scheduler-config takes")
        return cls(is_stock or bool(given), settings + Settings(left_out=tuple(left_out)), name)

    def check(self) -> None:
        name, names = (
            self.scheduler_name,
            [name_of(each) for each in self.settings.scheduler.get("profiles") or ()],
        )
        if names and name not in names:
            raise UsageError(
                f"--scheduler-name {name} is no profile of your scheduler.{did_you_mean(name, names)}"
            )

    def flags(self, component: str) -> dict[str, str]:
        return {name: value for (owner, name), value in self.settings.flags.items() if owner == component}

    def withheld_flags(self, component: str) -> dict[str, str | None]:
        return {name: value for (owner, name), value in self.settings.withheld.items() if owner == component}

    def listed(self, component: str, flag: str) -> list[str]:
        return [each.strip() for each in self.flags(component).get(flag, "").split(",") if each.strip()]

    def has(self, component: str, flag: str, value: str) -> bool:
        """Among the flag's values, in any of the ways in which Go spells it."""
        return bool(set(_SPELLINGS.get(value, [value])) & set(self.listed(component, flag)))

    def without(self, gates: Iterable[str], admission_plugins: Mapping[str, str]) -> Self:
        """An option has overruled the gates, for the components that it names. Each plugin has a reason."""
        overruled = {
            f"{component}:{gate_name(gate)}" for gate in gates for component in gate_components(gate)
        }
        settings = replace(
            self.settings,
            gates={gate: on for gate, on in self.settings.gates.items() if gate not in overruled},
        )
        enabled = self.listed(API_SERVER, "enable-admission-plugins")
        if unusable := [each for each in enabled if each in admission_plugins]:
            kept = ",".join(each for each in enabled if each not in unusable)
            settings = replace(
                settings, flags={**settings.flags, (API_SERVER, "enable-admission-plugins"): kept}
            )
            settings += Settings(
                left_out=tuple(f"admission plugin {each}, {admission_plugins[each]}" for each in unusable)
            )
        return replace(self, settings=settings)

    @property
    def controllers(self) -> list[str]:
        """The value of that flag, where the base is stock."""
        return self.listed(CONTROLLER_MANAGER, "controllers") or ["*"]

    def runs(self, controller: str, disabled_by_default: Sequence[str] = ()) -> bool:
        """As for the controller manager, the first entry that names it decides."""
        if _full_name(controller) == _full_name("garbagecollector") and self.has(
            CONTROLLER_MANAGER, "enable-garbage-collector", "false"
        ):
            return False
        naming = [each for each in self.controllers if _full_name(each.lstrip("-")) == _full_name(controller)]
        if naming:
            return not naming[0].startswith("-")
        return "*" in self.controllers and _full_name(controller) not in disabled_by_default

    def admits_with(self, plugin: str) -> bool:
        """Of a plugin that is on by default."""
        return plugin not in self.listed(API_SERVER, "disable-admission-plugins")

    @property
    def emulated_version(self) -> Version | None:
        """The oldest that any component behaves as."""
        values = (
            value for (_, name), value in self.settings.flags.items() if name == "emulated-version" and value
        )
        return min(
            (Version.parse(each.rpartition("=")[2]) for each in values),
            key=lambda each: each.rank,
            default=None,
        )

    @property
    def longest_backoff_s(self) -> float:
        backoff = self.settings.scheduler.get("podMaxBackoffSeconds")
        return float(backoff if isinstance(backoff, int) else self._default_s("podMaxBackoffSeconds"))

    @property
    def claim_sync_s(self) -> float:
        """What the volume controller may add to a wait. With the suite's tuning, nothing to speak of."""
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
        return seconds if seconds > 0 else self._default_s(flag)

    def _default_s(self, timer: str) -> float:
        return float(cluster_data("settings")["timers"][timer])


def _full_name(controller: str) -> str:
    return str(cluster_data("settings")["controller_aliases"].get(controller, controller))


def _scheduler_lines(fields: Object) -> Iterator[str]:
    """What the suite does not know may hold a secret."""

    def shown(name: str, value: object) -> str:
        return json.dumps(value) if name in (*_PLAIN_FIELDS, *in_tree_plugins()) else "(not shown)"

    yield from (
        f"{key}: {shown(key, value)}" for key, value in fields.items() if key != "profiles" and value != {}
    )
    for profile in fields.get("profiles") or ():
        title = f"profile {name_of(profile)}"
        yield title
        for key in sorted(profile.keys() - {"schedulerName", "pluginConfig"}, key=str):
            yield f"{title}: {key}: {shown(key, profile[key])}"
        for entry in profile.get("pluginConfig") or ():
            yield f"{title}: arguments of {entry['name']}: {shown(entry['name'], entry.get('args'))}"
