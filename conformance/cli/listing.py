"""The `list` command, which shows the cases, or the feature gates that they set."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import click

from conformance.base.components import SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.base.gates import format_gates, gate_name
from conformance.binaries.programs import Program
from conformance.binaries.resolve import resolve
from conformance.cli.common import options_named, plain_errors, with_options
from conformance.plugin.case import Case, spelled
from conformance.plugin.config import RunConfig
from conformance.render.output import warn
from conformance.runner import driver

_RELEASE_OPTIONS = options_named("kube_version", "source", "bin_dir")


@dataclass(frozen=True)
class GateCoverage:
    name: str
    stage: str
    """The stage is alpha, beta, stable or locked."""
    default: bool | None
    """The default, or None. kube-scheduler prints the default only for alpha and beta gates."""
    in_scope: bool
    """This is False for a gate that is newer than the suite's list, and so may be unrelated to scheduling."""
    scenarios: list[str]
    """The scenarios that set the gate on this release. Those that run with both values come first."""
    untested: list[str]
    """The values, `on` or `off`, that the gate can have and that no case gives it."""


@click.command("list")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@with_options([*options_named("profile", "only", "plugin", "shard"), *_RELEASE_OPTIONS])
@click.option("--gates", is_flag=True, help="Show a release's feature gates, and which have no scenario.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_cases(paths: tuple[str, ...], gates: bool, as_json: bool, **values: Any) -> None:
    """Show each case's id, meaning and requirements. By default all profiles are listed.

    With PATH, it lists the scenarios in those files instead of the suite's.

    With --gates, it shows the gates of one release that the scheduler or the volume controllers read, and any
    that are newer than the suite. NO SCENARIO, NEVER ON and NEVER OFF mark the gaps; a locked gate needs only
    its one value. --kube-version, --source and --bin-dir are only for --gates.

    \b
    Exit codes:
      0  the list was printed
      2  bad usage, or nothing selected
      3  the release could not be fetched
    """
    with plain_errors():
        if not gates and (given := [each.flag for each in _RELEASE_OPTIONS if values[each.key]]):
            raise UsageError(f"{given[0]} is for `list --gates`. The cases are the same on every release.")
        run_config = RunConfig.from_options(values | {"profile": values["profile"] or ("all",)})
        cases, _ = driver.collect(paths, run_config)
        if gates:
            _list_gates(run_config, cases, as_json)
        elif as_json:
            _print_json(list(map(_described, cases)))
        else:
            for case in cases:
                click.echo(f"{case.id}\n    {case.scenario.meaning}\n    {_requirements(case)}")


def _list_gates(run_config: RunConfig, cases: Sequence[Case], as_json: bool) -> None:
    options = run_config.cluster
    if len(options.versions) > 1:
        raise UsageError("`list --gates` shows one release at a time. Give --kube-version once.")
    scheduler = resolve(options.versions[0], options.bin_dir, warn, options.required_source)[SCHEDULER]
    version, known = scheduler.version, cluster_data("gates")
    cases = [case for case in cases if not case.scenario.why_not_on(version)]
    names = sorted({*known["in_scope"], *(scheduler.gate_defaults.keys() - set(known["names"]))})
    gates = [gate for name in names if (gate := _coverage(name, scheduler, cases, name in known["in_scope"]))]
    if as_json:
        _print_json(list(map(asdict, gates)))
        return
    click.echo(f"The gates of Kubernetes {version} that the scheduler or the volume controllers read:")
    width = max((len(gate.name) for gate in gates), default=0)
    for gate in gates:
        state = gate.stage if gate.default is None else f"{gate.stage}, {spelled(gate.default)}"
        click.echo(f"{gate.name:{width}}  {state:10}  {_scenarios(gate)}")
    due = [gate for gate in gates if gate.stage != "alpha" and gate.in_scope]
    lacking = [gate.name for gate in due if gate.untested]
    click.echo(f"Of {len(due)} that are beta or later, {len(lacking)} lack a scenario for on or off.")


def _scenarios(gate: GateCoverage) -> str:
    if not gate.scenarios:
        return "NO SCENARIO" if gate.in_scope else "NO SCENARIO; newer than the suite, so it may be unrelated"
    text, *others = gate.scenarios
    if others:
        text += f" and {len(others)} more"
    return text + "".join(f"; NEVER {value.upper()}" for value in gate.untested)


def _print_json(items: Sequence[object]) -> None:
    # Some CI systems take ## for a command. This JSON escape hides it without changing the value.
    click.echo(json.dumps(items, indent=1).replace("##", r"#\u0023"))


def _described(case: Case) -> dict[str, object]:
    scenario = case.scenario
    return {
        "id": case.id,
        "meaning": scenario.meaning,
        "profile": scenario.profile,
        "since": scenario.since and str(scenario.since),
        "until": scenario.until and str(scenario.until),
        "gates": case.gates,
        "needs": sorted(scenario.needs),
        "upstream": scenario.upstream,
    }


def _requirements(case: Case) -> str:
    scenario = case.scenario
    parts = [
        f"profile {scenario.profile}",
        scenario.since and f"since {scenario.since}",
        scenario.until and f"until {scenario.until}",
        format_gates(case.gates),
        scenario.needs and f"needs {', '.join(sorted(scenario.needs))}",
    ]
    return "; ".join(str(part) for part in parts if part)


def _coverage(name: str, program: Program, cases: Sequence[Case], in_scope: bool) -> GateCoverage | None:
    """Return the gate's coverage, or None if the release lacks the gate."""
    possible = [on for on in (True, False) if not program.refusal(name, on)]
    if not possible:
        return None
    setting = [
        (case.scenario, on)
        for case in cases
        for gate, on in case.gates.items()
        if gate_name(gate) == name and on in possible
    ]
    setting.sort(key=lambda each: (name not in map(gate_name, each[0].vary.values()), each[0].id))
    return GateCoverage(
        name,
        program.gate_stages.get(name, "stable" if len(possible) > 1 else "locked"),
        program.gate_defaults.get(name),
        in_scope,
        list(dict.fromkeys(scenario.id for scenario, _ in setting)),
        [spelled(on) for on in possible if on not in (value for _, value in setting)],
    )
