"""The `scenario` decorator: a scenario's id, and what it needs of a cluster."""

import inspect
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

import pytest

from conformance.api.kinds import Object
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import Gates, gate_components, gate_name
from conformance.base.versions import Version
from conformance.plugin.config import PROFILES
from conformance.plugin.plugin_names import patterns_by_plugin, plugin_names
from conformance.profiles.scale.rows import Row
from conformance.providers.abilities import Ability
from conformance.providers.spec import Release

Function = TypeVar("Function", bound=Callable[..., None])

_ID = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*(\.[a-z0-9]+(-[a-z0-9]+)*)+")


@dataclass(frozen=True)
class Call:
    """One call of `scenario`."""

    id: str
    place: str
    """The file and line of the call."""
    module: Path
    """The file that was being imported when the call was made."""
    module_name: str
    """The module's name. A file that is imported under two names makes each of its calls twice."""


_calls: list[Call] = []


def take_calls() -> list[Call]:
    """Return the calls of `scenario` that were made since this function was last called."""
    taken, _calls[:] = _calls[:], []
    return taken


@dataclass(frozen=True)
class Scenario:
    id: str
    meaning: str
    profile: str
    slow: bool
    since: Version | None
    until: Version | None
    gates: Gates
    vary: Mapping[str, str]
    default_gates: tuple[str, ...]
    flips: str | None
    starts_on: Release
    scheduler: Object
    controller_manager: tuple[str, ...]
    needs: frozenset[Ability]
    upstream: tuple[str, ...]
    call: Call
    rows: tuple[Row, ...] = ()
    controllers: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()

    @property
    def gate_names(self) -> list[str]:
        """Return the names of all the gates that the scenario declares in any way."""
        flipped = _several(self.flips or ())
        return list(map(gate_name, (*self.gates, *self.vary.values(), *self.default_gates, *flipped)))

    @property
    def runs_alone(self) -> bool:
        """Return whether the scenario takes measurements, which other cases would distort."""
        return self.profile == "scale"

    def why_not_on(self, version: Version, emulated: Version | None = None) -> str | None:
        """Return the reason for a skip if `since` or `until` excludes this release."""
        if self.since and not version.at_least(self.since):
            return f"Describes Kubernetes {self.since} and later; this is {version}."
        if self.since and emulated and not emulated.at_least(self.since):
            return f"Describes Kubernetes {self.since} and later; your --emulated-version is {emulated}."
        if self.until and not version.at_most(self.until):
            return f"Describes Kubernetes up to {self.until}; this is {version}."
        return None

    def sets(self, gate: str) -> bool:
        """Return whether the scenario decides this feature gate's value, and so ignores the user's value."""
        return gate_name(gate) in map(gate_name, (*self.gates, *self.vary.values(), *self.default_gates))


def scenario(
    id: str,
    *,
    since: str | None = None,
    until: str | None = None,
    gates: Gates | None = None,
    vary: Mapping[str, str] | None = None,
    default_gates: Iterable[str] = (),
    flips: str | None = None,
    starts_on: Release = Release.CURRENT,
    scheduler: Object | None = None,
    controller_manager: Iterable[str] = (),
    needs: Iterable[Ability] = (),
    profile: str = "core",
    slow: bool = False,
    upstream: Iterable[str] = (),
    rows: Iterable[Row] = (),
    controllers: Iterable[str] = (),
    plugins: Iterable[str] = (),
) -> Callable[[Function], Function]:
    """Declare a scenario. The first line of the function's docstring describes it in the reports.

    `since` and `until` are the first and the last Kubernetes release that the scenario runs on.
    `gates` sets feature gates. `default_gates` keep the release's default, even if the user sets them.
    `vary` maps a parameter name to a gate, and gives one case with the gate on and one with it off.
    `flips` names a gate that is enabled at first and that the scenario switches. The function gets its
    name as the argument `flipped`. --flip-gate replaces it with another gate.
    `scheduler` is merged into the KubeSchedulerConfiguration. `controller_manager` lists extra flags for
    kube-controller-manager, and `controllers` lists controllers to enable on a cluster that runs only some.
    A `slow` scenario starts first, so that the others run in parallel with it.
    `rows` lists sizes of load. Each gives a case, named by its pod count, that gets it as the argument `row`.
    `plugins` names the scheduler plugins and controllers for which --plugin selects the scenario.
    """
    if not isinstance(id, str) or not _ID.fullmatch(id):
        raise UsageError(
            f'{id!r} is not a scenario id. Write @scenario("area.what-must-hold"), in lower case.'
        )
    if profile not in PROFILES:
        raise UsageError(f"{id} names an unknown profile, {profile}.{did_you_mean(profile, PROFILES)}")
    gates, vary = dict(gates or {}), dict(vary or {})
    at_default, flags = _several(default_gates), _several(controller_manager)
    varied = list(vary.values())
    for gate in (*gates, *varied, *at_default, *_several(flips or ())):
        gate_components(gate)
    for gate, on in gates.items():
        if not isinstance(on, bool):
            raise UsageError(f"{id} sets {gate} to {on!r}. Write True or False, without quotes.")
    # If a gate were set twice, the case's id could show a value that the cluster does not have.
    if twice := [gate for gate in varied if varied.count(gate) > 1]:
        raise UsageError(f"{id} varies {twice[0]} under two names. Keep one.")
    if both := [gate for gate in at_default if gate in (*gates, *varied)]:
        raise UsageError(f"{id} sets {both[0]}, and also lists it in default_gates. Keep one.")
    first, last = _bound(id, "since", since), _bound(id, "until", until)
    if first and last and not first.at_most(last):
        raise UsageError(f"{id} has since={since!r} after until={until!r}, so no release runs it. Swap them.")
    if starts_on not in tuple(Release):
        raise UsageError(f"{id} has starts_on={starts_on!r}. Write Release.PREVIOUS, or leave it out.")
    named = _several(needs)
    if unknown := [need for need in named if need not in tuple(Ability)]:
        raise UsageError(f"{id} needs an unknown ability, {unknown[0]}.{did_you_mean(unknown[0], Ability)}")
    abilities = frozenset(map(Ability, named))
    if starts_on == Release.PREVIOUS or Ability.CHANGE_MINOR in abilities:
        abilities |= {Ability.CHANGE_RELEASE}
    if Ability.EVEN_NODES in abilities:
        abilities |= {Ability.DEFAULT_SCORES}
    if scheduler:
        abilities |= {Ability.CONFIGURE_SCHEDULER}
    if flags:
        abilities |= {Ability.CONFIGURE_CONTROLLER_MANAGER}
    exercised = _plugins(id, plugins)
    _calls.append(call := _call(id))

    def declare(function: Function) -> Function:
        declared = Scenario(
            id=id,
            meaning=(inspect.getdoc(function) or "").partition("\n")[0],
            profile=profile,
            slow=slow,
            since=first,
            until=last,
            gates=gates,
            vary=vary,
            default_gates=at_default,
            flips=flips,
            starts_on=Release(starts_on),
            scheduler=scheduler or {},
            controller_manager=flags,
            needs=abilities,
            upstream=_several(upstream),
            call=call,
            rows=tuple(rows),
            controllers=_several(controllers),
            plugins=exercised,
        )
        _check_function(id, function)
        # Without this, a function that is not named test_* would silently never run.
        function.__test__ = True  # type: ignore[attr-defined]
        pytest.mark.scenario(declared)(function)
        return function

    return declare


def declaration_of(item: pytest.Item) -> Scenario | None:
    return _declared_by(item.get_closest_marker("scenario"))


def _declared_by(marker: pytest.Mark | None) -> Scenario | None:
    # Other plugins, such as pytest-bdd, use this marker name too.
    return marker.args[0] if marker and marker.args and isinstance(marker.args[0], Scenario) else None


def _call(id: str) -> Call:
    frames = [frame for frame, _ in traceback.walk_stack(inspect.currentframe())]
    caller = next(frame for frame in frames if frame.f_globals is not globals())
    module = next((frame for frame in frames if frame.f_code.co_name == "<module>"), caller)
    place = f"{caller.f_code.co_filename}:{caller.f_lineno}"
    return Call(id, place, Path(module.f_code.co_filename).resolve(), module.f_globals.get("__name__", ""))


def _check_function(id: str, function: Callable[..., None]) -> None:
    name = function.__name__
    for mark in getattr(function, "pytestmark", ()):
        if other := _declared_by(mark):
            raise UsageError(f"{name} is declared as both {other.id} and {id}. Give each its own function.")
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise UsageError(f"{id} must be a plain function, with no async and no yield.")
    if "world" not in inspect.signature(function).parameters:
        raise UsageError(f"{id} must take the `world` fixture: def {name}(world).")
    # Python would let the second replace the first, which would then silently never run.
    namesake = inspect.unwrap(function).__globals__.get(function.__qualname__)
    if getattr(namesake, "__test__", False):
        raise UsageError(f"The function {name} is defined twice. Rename the one that declares {id}.")


def _several(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _plugins(id: str, given: Iterable[str]) -> tuple[str, ...]:
    names = plugin_names(map(str, _several(given)))
    # An unknown name may be the user's own plugin. But with a misspelt one, --plugin would miss the scenario.
    for name in names:
        close = get_close_matches(name, patterns_by_plugin(), n=1, cutoff=0.9)
        if close and not name.startswith(close[0]):
            raise UsageError(f"{id} names an unknown plugin, {name}.{did_you_mean(name, close)}")
    return names


def _bound(id: str, argument: str, text: object) -> Version | None:
    if text is not None and not isinstance(text, str):
        raise UsageError(f'{id} has {argument}={text!r}. Quote it, as in "1.30". Unquoted, 1.30 means 1.3.')
    return None if text is None else Version.parse(text)
