"""`conformance bisect`: finds the first build on which a case fails, and the feature gate that causes it."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

from natsort import natsort_keygen

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import Gates, format_gates, gate_name
from conformance.base.options import Values, from_values
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.choosing import SOURCES
from conformance.output.folder import locked, remove_parts
from conformance.plugin.config import RunConfig
from conformance.providers.options import Place
from conformance.qualify.folder import BISECTION_PARTS
from conformance.qualify.options import BisectOptions
from conformance.qualify.preflight import defaults_of, is_in_scope
from conformance.results.model import FAILING, GREEN, ExitCode, Outcome
from conformance.runner import driver
from conformance.runner.commands import Commands
from conformance.runner.side import Side, at, with_gates, without_settings
from conformance.verdict.evidence import NotRun

Fails = bool | None
"""Whether the case fails on a build, or None if it could not be judged there."""


def bisect(values: Values, say: Say) -> ExitCode:
    own, config = from_values(BisectOptions, values), RunConfig.from_options(values)
    if not (own.good and own.bad and config.only):
        raise UsageError("bisect needs a case and two releases, as in --only ID --good 1.31 --bad 1.34.")
    cases, _ = driver.collect((), config)
    if len(scenarios := sorted({case.scenario.id for case in cases})) > 1:
        raise UsageError(f"--only selects {len(scenarios)} scenarios. Name one, such as {scenarios[0]}.")
    good, bad = (
        Side.of(without_settings(config, *each, say), say)
        for each in ((own.good, "--good"), (own.bad, "--bad"))
    )
    if good.version.rank > bad.version.rank:
        raise UsageError(f"--good {good.version} is later than --bad {bad.version}. Name an earlier one.")
    places = [
        good.place,
        *(own.between or _between(good.place, bad.place, {good.source, bad.source}, say)),
        bad.place,
    ]
    with locked(config.out):
        remove_parts(config.out, BISECTION_PARTS)
        trials = _Attempts(config, say)
        for place, expected, option in ((good.place, False, "--good"), (bad.place, True, "--bad")):
            if (fails := trials.fails(place)) is None:
                raise SetupError(f"The case could not be judged on {option} {place}. Name another.")
            if fails != expected:
                hint = "Name an earlier one." if fails else "Name a later one, or for a race give --repeat."
                raise UsageError(f"The case {'fails' if fails else 'passes'} on {option} {place}. {hint}")
        last_good, *unjudged, first_bad = narrowed(places, trials.fails)
        say(
            f"\nThe first build on which it fails is {first_bad}. The last on which it passes is {last_good}."
        )
        if unjudged:
            say(f"These builds could not be judged, and may be the first: {', '.join(map(str, unjudged))}.")
        fixed = {gate_name(gate) for case in cases for gate in (*case.gates, *case.scenario.default_gates)}
        say(_gate_in_words(trials, last_good, first_bad, fixed))
        say(f"Runs: {config.out}")
    return ExitCode.SETUP if unjudged else ExitCode.OK


def narrowed(places: Sequence[Place], fails: Callable[[Place], Fails]) -> list[Place]:
    """Return the last good build, the builds that could not be judged, and the first bad build."""
    good, bad, unjudged = 0, len(places) - 1, set[int]()
    while left := [index for index in range(good + 1, bad) if index not in unjudged]:
        middle = left[len(left) // 2]
        if (failing := fails(places[middle])) is None:
            unjudged.add(middle)
        else:
            good, bad = (good, middle) if failing else (middle, bad)
    return list(places[good : bad + 1])


def ancestors(good: Version, bad: Version, releases: Sequence[Version]) -> list[Version]:
    """Return the first release of each minor, then the patches of the bad release's minor.

    The patches of other minors are left out, since with their backports they are not ancestors of `bad`.
    """
    inside = {each for each in releases if good.rank < each.rank < bad.rank and not each.is_pre_release}
    found: list[Version] = []
    for minor, own in groupby(sorted(inside, key=lambda each: each.rank), lambda each: each.minor):
        patches = list(own)
        if minor == bad.minor:
            found += patches
        elif minor != good.minor:
            found.append(patches[0])
    return found


def deciding_gate(gates: Sequence[str], decides: Callable[[Sequence[str]], bool | None]) -> str | None:
    """Return the one gate that changes the outcome, by halving the list.

    `decides` returns None if Kubernetes refuses the gates, as when they conflict. The halves are still tried.
    """
    if not gates or (is_decisive := decides(gates)) is False:
        return None
    if len(gates) == 1:
        return gates[0] if is_decisive else None
    half = len(gates) // 2
    return deciding_gate(gates[:half], decides) or deciding_gate(gates[half:], decides)


class _Attempts:
    def __init__(self, config: RunConfig, say: Say) -> None:
        self._config, self._say = config, say
        self._commands = Commands(config.out, math.inf, None, say)

    def build(self, place: Place, gates: Gates) -> Side:
        return Side.of(with_gates(at(self._config, place), gates), self._say)

    def fails(self, place: Place, gates: Gates | None = None) -> Fails:
        selection = [f"--repeat={self._config.repeat}", *(f"--only={each}" for each in self._config.only)]
        doing = f"Trying {place}" + (f" with {format_gates(gates)}" if gates else "")
        try:
            arguments = [*self.build(place, gates or {}).arguments, *selection]
        except (UsageError, SetupError) as error:
            self._say(f"{place} cannot be judged: {error}")
            return None
        report = self._commands.run(self._commands.numbered("try"), doing, arguments)
        if isinstance(report, NotRun):
            self._say(f"{place} cannot be judged: {report.message}")
            return None
        outcomes = {each for case in report.scenarios for each in case.runs or [case.outcome]} - {"skipped"}
        if outcomes & {*FAILING, Outcome.KNOWN_DEFECT}:
            return True
        return False if outcomes and outcomes <= GREEN else None


def _between(good: Place, bad: Place, sources: set[str], say: Say) -> Sequence[Place]:
    if isinstance(good, Version) and isinstance(bad, Version):
        return ancestors(good, bad, [each for name in sources for each in SOURCES[name](say).releases()])
    if not (isinstance(good, Path) and isinstance(bad, Path) and good.parent == bad.parent):
        return []
    order = natsort_keygen(lambda folder: folder.name)
    folders = {each.parent for name in KUBE_COMPONENTS for each in good.parent.glob(f"*/{name}")}
    return sorted((each for each in folders if order(good) < order(each) < order(bad)), key=order)


def _gate_in_words(trials: _Attempts, good: Place, bad: Place, fixed: set[str]) -> str:
    """Look for one gate that explains the failure, and return a sentence about it.

    A gate whose default has changed is set back on the bad build. If the bad build has locked the gate,
    it is turned on in the good build instead.
    """
    old, new = trials.build(good, {}), trials.build(bad, {})
    fixed = fixed | set(map(gate_name, old.config.cluster.for_release(old.version).all_gates))
    before, after = defaults_of(old.programs), defaults_of(new.programs)
    gates = sorted({*before, *after} - fixed, key=lambda gate: (not is_in_scope(gate), gate))
    back = {g: before.get(g, False) for g in gates if g in after and after[g] != before.get(g, False)}
    forward = {
        gate: True
        for gate in gates
        if gate not in after and not before[gate] and new.provider.takes({gate: True})
    }
    for place, states, wanted in ((bad, back, False), (good, forward, True)):

        def decides(
            some: Sequence[str], place: Place = place, states: Gates = states, wanted: bool = wanted
        ) -> bool | None:
            fails = trials.fails(place, {gate: states[gate] for gate in some})
            return None if fails is None else fails == wanted

        if gate := deciding_gate(list(states), decides):
            setting = format_gates({gate: states[gate]})
            outcome = "fails" if wanted else "passes"
            return f"{gate} makes the difference: with {setting} it {outcome} on {place}."
    return f"No one gate makes the difference, of the {len(back) + len(forward)} whose default has changed."
