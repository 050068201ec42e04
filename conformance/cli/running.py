"""The `run` command."""

import io
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

import click
from rich.console import Console

from conformance.base.components import SCHEDULER
from conformance.base.errors import CannotRun, SetupError, UsageError
from conformance.base.options import to_arguments
from conformance.base.versions import Version
from conformance.binaries.source import NEWEST
from conformance.cli.common import STRICT, OutCommand, plain_errors, run_config_from, with_options
from conformance.configuration.restrictions import described
from conformance.disturb.rounds import DisturbedRun
from conformance.output.folder import ALLURE_RESULTS, RUN, check_folder, named_folder, taken
from conformance.output.reports import begin_run
from conformance.plugin.case import Case
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.plugin.results import Rounds
from conformance.plugin.selection import check_gates_exist
from conformance.plugin.settings_file import with_settings
from conformance.providers.abilities import Ability
from conformance.providers.options import PROVIDERS, ClusterOptions
from conformance.providers.provider import Provider, provider_for
from conformance.render.advice import not_checked
from conformance.render.output import guarded
from conformance.render.terminal import Terminal
from conformance.results.model import ExitCode, Report
from conformance.runner import driver


@click.command(cls=OutCommand)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@with_options(OPTIONS)
@STRICT
@click.option(
    "-n",
    "workers",
    type=click.IntRange(0),
    metavar="N",
    help="Run this many cases at once, each on its own cluster. The default is 4 per core and at most 8, "
    "or fewer for a small selection. On kind it is 2 per core and at most 4, and an existing cluster "
    "takes only 1.",
)
@click.option(
    "--tx",
    "remote",
    multiple=True,
    metavar="SPEC",
    help="Use xdist's workers in place of -n, as in '4*ssh=HOST' or socket=HOST:PORT. Each machine needs "
    "the same release of the suite, and your files at the same paths. A socket server serves one "
    "worker and runs whatever it is sent, so bind it to loopback and use a tunnel. Repeatable.",
)
def run(paths: tuple[str, ...], workers: int | None, remote: tuple[str, ...], **values: Any) -> None:
    """Run the suite, or the scenario files at PATH, and print a verdict.

    A folder at PATH stands for its files named test_*.py. The folder in --out gets report.html, summary.md,
    junit.xml, report.json, allure-results, and a folder of evidence (a bundle) for each case that went wrong.

    Plain pytest takes the same options, except --disturb, --disturb-seconds and --strict. Outside the suite's
    checkout, give it `-p conformance.plugin`.

    \b
    Exit codes:
      0  nothing failed
      1  a case failed, was flaky, or had an outcome named by --fail-on; this wins over 3
      2  bad usage, nothing selected, everything skipped, or no fault of --disturb fired
      3  a cluster or scenario could not be set up, or the run was interrupted
    """
    with plain_errors(), taken(named_folder(values["out"]), RUN), _terminal_on_screen() as terminal:
        _check_remote(remote, workers)
        with with_settings({**values, "workers": workers}) as (settled, file):
            if file:
                terminal.say(str(file))
            sys.exit(_run(paths, run_config_from(settled), settled["workers"], remote, terminal))


def _run(
    paths: Sequence[str],
    run_config: RunConfig,
    workers: int | None,
    remote: Sequence[str],
    terminal: Terminal,
) -> ExitCode:
    began, options = time.monotonic(), run_config.cluster
    is_default = workers is None
    workers = PROVIDERS[options.provider].default_workers if workers is None else workers
    run_config.check_workers(are_several=workers > 1 or bool(remote))
    check_folder(run_config.out, RUN)
    cases, blank = driver.collect(paths, run_config)
    if (
        is_default
        and not (paths or run_config.disturbs)
        and all(each.scenario.profile == "core" for each in cases)
    ):
        # A worker's start costs as much CPU as ten of these cases.
        workers = min(workers, max(len(cases) * run_config.repeat // 10, (os.cpu_count() or 1) * 2))
    for flag, profile in _unused_options(run_config, cases):
        terminal.say(f"Warning: no selected case uses {flag}. It is for --profile {profile}.")
    try:
        # The programs are fetched here, so that bad input is refused before any worker starts.
        providers = [_prepared(options, wanted, cases, terminal) for wanted in options.versions]
        check_gates_exist(cases, providers)
    except KeyboardInterrupt:
        report = _begin(run_config, cases, blank)
    except SetupError as error:
        report = _begin(run_config, cases, blank, str(error))
    else:
        _begin(run_config, cases, blank)
        configuration = options.for_release(providers[0].version).configuration
        for line in not_checked(described(configuration, providers[0].restrictions)):
            terminal.say(f"Not checked: {line}")
        pinned = replace(run_config, cluster=_pinned(options, providers))

        def execute(config: RunConfig, rounds: Rounds | None = None) -> Report:
            shared = sum(not case.scenario.runs_alone for case in cases) * config.repeat
            count = len(config.round.ids) if config.round else len(cases) * config.repeat
            # Even one case runs in a worker, so that nothing it does can end or hold up this process.
            started = max(min(workers, count if config.round else shared), 1)
            here = [f"-n{started}", f"--max-worker-restart={count}"]
            arguments = [f"--alluredir={config.out / ALLURE_RESULTS}", "--allure-no-capture"]
            arguments += [f"--tx={spec}" for spec in remote] or here
            arguments += PROVIDERS[options.provider].distribution
            with closing(terminal):
                return driver.execute(paths, config, arguments, terminal, rounds or Rounds())

        report = DisturbedRun(pinned, max(workers, 1)).run(execute) if pinned.disturbs else execute(pinned)
    terminal.verdict(report, run_config.out, time.monotonic() - began)
    return report.exit_code


@contextmanager
def _terminal_on_screen() -> Iterator[Terminal]:
    with ExitStack() as stack:
        screen = sys.stdout
        # Write to a copy of stdout's file descriptor, since pytest redirects the original during a test.
        with suppress(io.UnsupportedOperation):
            screen = stack.enter_context(os.fdopen(os.dup(sys.stdout.fileno()), "w"))
        yield Terminal(Console(file=guarded(screen, is_styled=True)))


def _check_remote(specs: Sequence[str], workers: int | None) -> None:
    if specs and workers is not None:
        raise UsageError("--tx replaces -n, so leave out -n. For two local workers, add --tx '2*popen'.")
    for spec in specs:
        if not re.fullmatch(r"([1-9][0-9]*\*)?[a-z].*", spec):
            raise UsageError(f"--tx {spec!r} names no worker. Write one like socket=127.0.0.1:8888.")
        if "socket=" in spec and (specs.count(spec) > 1 or re.match(r"(?!1\*)[0-9]", spec)):
            raise UsageError(f"--tx {spec}: a socket server serves one worker. Start more, on other ports.")


def _unused_options(run_config: RunConfig, cases: Sequence[Case]) -> Iterator[tuple[str, str]]:
    needs = {need for case in cases for need in case.scenario.needs}
    if (given := to_arguments(run_config.rows)) and not any(case.scenario.rows for case in cases):
        yield given[0], "scale"
    if run_config.cluster.drain_command and Ability.DRAIN not in needs:
        yield "--drain-command", "rollout"
    if run_config.cluster.autoscaler and Ability.AUTOSCALE not in needs:
        yield "--autoscaler", "autoscaling"


def _prepared(
    options: ClusterOptions, wanted: Version | None, cases: Sequence[Case], terminal: Terminal
) -> Provider:
    provider = provider_for(options, wanted, terminal.say)
    version = provider.version
    if not version.at_most(NEWEST):
        terminal.say(f"The suite's list of known defects covers Kubernetes up to {NEWEST}, not {version}.")
    for case in (case for case in cases if Ability.CHANGE_RELEASE in case.scenario.needs):
        with suppress(CannotRun):
            if previous := provider.admit(case.cluster_spec(options, version)).previous:
                terminal.say(f"Upgrades to {version} start from {previous[SCHEDULER].version}.")
                return provider
    if options.upgrade_from:
        terminal.say("Warning: no selected case uses --upgrade-from. Upgrades are in --profile lifecycle.")
    return provider


def _pinned(options: ClusterOptions, providers: Sequence[Provider]) -> ClusterOptions:
    """Return the options with the exact releases filled in, so that no worker looks them up again."""
    options = replace(options, versions=tuple(dict.fromkeys(each.pinned_version for each in providers)))
    if len(providers) == 1 and providers[0].upgrade_from:
        options = replace(options, upgrade_from=providers[0].upgrade_from)
    return options


def _begin(run_config: RunConfig, cases: Sequence[Case], blank: Report, error: str = "") -> Report:
    """Write a first report.json, in which every case is unfinished or, if `error` is given, an error."""
    results = [case.unfinished(run_config, case.wanted, error) for case in cases]
    report = replace(blank, scenarios=results)
    begin_run(run_config.out, report, run_config.out_is_default)
    return report
