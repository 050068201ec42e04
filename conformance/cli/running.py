"""`run` and `list`."""

import json
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import format_gates
from conformance.base.versions import Version
from conformance.binaries.source import NEWEST
from conformance.cli.common import (
    DEFAULT_WORKERS,
    STRICT,
    failing_outcomes,
    plain_errors,
    terminal_on_screen,
    with_options,
)
from conformance.plugin import driver
from conformance.plugin.case import UNKNOWN_VERSION, Case
from conformance.plugin.options import EXISTING, KIND, LOCAL, ONE_WORKER, OPTIONS, SELECTION
from conformance.plugin.settings import Settings
from conformance.plugin.targets import Target, target_of
from conformance.providers.abilities import Ability
from conformance.report.folder import ALLURE_RESULTS, begin_run, check_folder
from conformance.report.model import UNFINISHED, ExitCode, Report
from conformance.report.text import printable

if TYPE_CHECKING:
    from conformance.report.terminal import Terminal


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@with_options(OPTIONS)
@STRICT
@click.option(
    "-n",
    "workers",
    type=click.IntRange(0),
    metavar="N",
    help=f"Run this many cases at once, each worker with its own cluster. "
    f"Default {DEFAULT_WORKERS[LOCAL]}, and {DEFAULT_WORKERS[KIND]} on kind.",
)
@click.option(
    "--tx",
    "remote",
    multiple=True,
    metavar="SPEC",
    help="Use xdist's workers on other machines, as in '4*ssh=HOST' or socket=HOST:PORT. Repeatable.",
)
def run(
    paths: tuple[str, ...], strict: bool, workers: int | None, remote: tuple[str, ...], **values: Any
) -> None:
    """Run the suite, or the scenario files at PATH, and print a verdict.

    \b
    Exit codes:
      0  nothing failed
      1  a scenario failed, or had an outcome named by --fail-on
      2  bad usage, nothing selected, or everything skipped
      3  a cluster or scenario could not be set up, or the run was interrupted
    """
    with plain_errors(), terminal_on_screen() as terminal:
        values["fail_on"] = failing_outcomes(values["fail_on"], strict)
        _check_remote(remote, workers)
        sys.exit(_run(paths, values, workers, remote, terminal))


@click.command("list")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@with_options(SELECTION)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_cases(paths: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Show each case's id, meaning and requirements; by default of all profiles."""
    with plain_errors():
        arguments = _pytest_arguments(values | {"profile": values["profile"] or ("all",)})
        cases, _ = driver.collect(paths, arguments, to_run=False)
    if as_json:
        click.echo(json.dumps(list(map(_described, cases)), indent=1))
        return
    for case in cases:
        click.echo(f"{case.id}\n    {printable(case.scenario.meaning)}\n    {_requirements(case)}")


def _run(
    paths: Sequence[str],
    values: dict[str, Any],
    workers: int | None,
    remote: Sequence[str],
    terminal: "Terminal",
) -> ExitCode:
    began = time.monotonic()
    settings = Settings.from_values(values)
    workers = DEFAULT_WORKERS[settings.provider] if workers is None else workers
    if settings.provider == EXISTING and (workers > 1 or remote):
        raise UsageError(ONE_WORKER)
    check_folder(settings.out)
    cases, blank = driver.collect(paths, _pytest_arguments(values), to_run=True)
    for flag, profile in _unused_options(settings, cases):
        terminal.say(f"Warning: no selected case uses {flag}. It is for --profile {profile}.")
    try:
        # Done once, here, so that bad input is refused before any worker starts.
        targets = [_prepared(settings, wanted, cases, terminal) for wanted in settings.versions]
    except KeyboardInterrupt:
        report = _begin(settings, cases, blank, UNFINISHED)
    except SetupError as error:
        report = _begin(settings, cases, blank, str(error))
    else:
        _begin(settings, cases, blank, UNFINISHED)
        pinned: dict[str, object] = {"out": str(settings.out)}
        if not settings.bin_dir:
            pinned["kube_version"] = [str(target.version) for target in targets]
        if len(targets) == 1 and targets[0].upgrade_from:
            pinned["upgrade_from"] = targets[0].upgrade_from
        workers = min(workers, sum(not case.scenario.runs_alone for case in cases) * settings.repeat)
        arguments = _pytest_arguments(values | pinned)
        arguments += [f"--alluredir={settings.out / ALLURE_RESULTS}", "--allure-no-capture"]
        spread = [f"--tx={spec}" for spec in remote] or [f"-n{workers}"] * (workers > 1)
        arguments += [*spread, "--dist=worksteal"] if spread else []
        with closing(terminal):
            report = driver.execute(paths, arguments, terminal)
    terminal.verdict(report, settings.out, time.monotonic() - began)
    return report.exit_code


def _check_remote(specs: Sequence[str], workers: int | None) -> None:
    if specs and workers is not None:
        raise UsageError("--tx names every worker, so leave out -n. For two more here, add --tx '2*popen'.")
    for spec in specs:
        if not re.fullmatch(r"([1-9][0-9]*\*)?[a-z].*", spec):
            raise UsageError(f"--tx {spec!r} names no worker. Write one like socket=127.0.0.1:8888.")
        if "socket=" in spec and (specs.count(spec) > 1 or re.match(r"(?!1\*)[0-9]", spec)):
            raise UsageError(f"--tx {spec}: a socket server serves one worker. Start more, on other ports.")


def _unused_options(settings: Settings, cases: Sequence[Case]) -> Iterator[tuple[str, str]]:
    needs = {need for case in cases for need in case.scenario.needs}
    if settings.row_arguments and not any(case.scenario.rows for case in cases):
        yield settings.row_arguments[0], "scale"
    if settings.drain_command and Ability.DRAIN not in needs:
        yield "--drain-command", "rollout"
    if settings.autoscaler and Ability.AUTOSCALE not in needs:
        yield "--autoscaler", "autoscaling"


def _prepared(
    settings: Settings, wanted: Version | None, cases: Sequence[Case], terminal: "Terminal"
) -> Target:
    target = target_of(settings, wanted, terminal.say)
    if not target.version.at_most(NEWEST):
        terminal.say(
            f"The suite's list of known defects covers Kubernetes up to {NEWEST}, not {target.version}."
        )
    if previous := target.prepare_upgrades(cases):
        terminal.say(f"Upgrades to {target.version} start from {previous}.")
    elif settings.upgrade_from:
        terminal.say("Warning: no selected case uses --upgrade-from. Upgrades are in --profile lifecycle.")
    return target


def _begin(settings: Settings, cases: Sequence[Case], blank: Report, reason: str) -> Report:
    """Write a report in which every case is an error for this reason."""
    results = [case.unfinished(settings, str(case.wanted or UNKNOWN_VERSION), reason) for case in cases]
    report = replace(blank, scenarios=results)
    begin_run(settings.out, report, settings.out_is_default)
    return report


def _pytest_arguments(values: Mapping[str, Any]) -> list[str]:
    arguments = []
    for option in OPTIONS:
        given = values.get(option.key)
        if option.is_switch:
            arguments += [option.flag] * bool(given)
        else:
            arguments += [
                f"{option.flag}={each}" for each in ([given] if isinstance(given, str) else given or ())
            ]
    return arguments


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
