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

    - `id` has the form `area.what-must-hold`, in lower case. Reports are keyed by it, so do not rename it.
      `pytest.mark.parametrize` adds its values to the id of each case.
    - `since` and `until` are the first and the last release that the scenario runs on, in quotes.
    - `gates` sets feature gates: `Name` for every component, or `kube-scheduler:Name` for one.
    - `vary` maps a parameter to a gate. `{"gate": NOMINATE}` gives the cases `[gate=on]` and `[gate=off]`,
      and the function may take `gate: bool`.
    - `default_gates` keep the release's default, even if --feature-gates sets them.
    - `flips` names a gate that starts on and that the scenario switches. The function gets its name as
      `flipped`. --flip-gate replaces it with its own gate, and always selects such a scenario.
    - `starts_on=Release.PREVIOUS` starts the cluster on the release of --upgrade-from.
    - `scheduler` is merged into the KubeSchedulerConfiguration.
    - `controller_manager` lists extra flags for kube-controller-manager.
    - `controllers` lists controllers that the local provider does not run by itself: `garbage-collector`,
      `quota`, or any name that --controllers takes. Other providers run Kubernetes' default set.
    - `needs` lists members of `Ability`. If the provider lacks one, the case is skipped before it starts. An
      undeclared need skips the case when it is first used. On kind, `needs` also decides whether the case
      gets real or fake nodes.
    - `profile` names the --profile that runs the scenario.
    - A `slow` scenario starts first, so that the others run in parallel with it.
    - `upstream` lists links for the reports. Only http and https addresses can be clicked.
    - `rows` lists sizes of an `Experiment`. Each gives a case `[pods=N]`, which gets it as `row` with the
      user's --scale-* options applied.
    - `plugins` names the scheduler plugins and controllers for which --plugin selects the scenario, which may
      be your own. The suite's scenarios are listed in clusters/plugins.yaml instead.

    A case is skipped on a release that lacks one of its gates. The gates in clusters/versions.yaml are an
    exception: a case that needs one off also runs before it existed, and a case that needs it on also runs
    after its removal. A gate that neither clusters/gates.yaml nor the programs have is refused as misspelt.

    Under `conformance run`, no declared scenario is left out silently:

    - It is skipped if a conftest.py drops it, or if its file or folder skips itself, as with
      `pytest.importorskip`. In the second case its id must be a plain string, or the run is refused.
    - The run is refused (exit code 2) if pytest does not find it: in a class that is not named `Test*` or has
      `__init__`, or under a name that is used again.
    - The run is refused if it is in a folder that you name, but in a file that is hidden, ignored, under
      build/ or dist/, or not named `test_*.py`. Copies of scenarios that run, and virtual environments, do
      not count. A path that you name and that has no scenario is refused too.
    - A scenario in a library elsewhere runs if one of your files imports it by name.

    Plain pytest keeps its own rules for which files it reads, and for -k.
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
