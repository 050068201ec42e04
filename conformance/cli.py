"""The `conformance` command, a thin layer over pytest.

What is slow to load is imported by the command that needs it, so that `--help` and `list` answer at once.
"""

import json
import math
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from conformance.base import children
from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import format_gates
from conformance.base.versions import Version
from conformance.binaries.source import NEWEST
from conformance.drainer import command as drainer
from conformance.drainer.rules import GaveUp
from conformance.plugin import driver
from conformance.plugin.case import UNKNOWN_VERSION, Case
from conformance.plugin.options import EXISTING, KIND, LOCAL, ONE_WORKER, OPTIONS, SELECTION, Option
from conformance.plugin.settings import Settings
from conformance.plugin.targets import Target, target_of
from conformance.providers.abilities import Ability
from conformance.report.folder import ALLURE_RESULTS, begin_run, check_folder
from conformance.report.model import UNFINISHED, ExitCode, Outcome, Report
from conformance.report.text import printable

if TYPE_CHECKING:
    from conformance.report.terminal import Terminal

Command = TypeVar("Command", bound=Callable[..., None])

_CORES = os.cpu_count() or 1
# Scenarios mostly wait, so three local workers share a core; but each has a control plane of about 450 MB.
_DEFAULT_WORKERS = {LOCAL: min(3 * _CORES, 6), KIND: min(_CORES, 2), EXISTING: 1}
_OF_NODE_IMAGE = [
    each for each in OPTIONS if each.key in ("kube_version", "source", "bin_dir", "csi_bin_dir")
]
_EXPLORE_HELP = {
    "provider": "Only local can explore.",
    "storage": "Only scripted can be explored.",
    "kube_version": "Such as 1.34 or 1.34.3. Default as for run, or the replay file's.",
    "feature_gates": "For every world.",
}
_OF_EXPLORE = [
    replace(each, help=_EXPLORE_HELP.get(each.key, each.help))
    for each in OPTIONS
    if each.key in (*_EXPLORE_HELP, "source", "bin_dir", "timeout_scale", "known_defects", "out")
]
_EXPLORE_S = 600


def _with_options(options: Sequence[Option]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = click.option(
                option.flag,
                is_flag=option.is_switch,
                multiple=option.repeatable,
                metavar=option.metavar or "|".join(option.choices),
                help=option.help + " Repeatable." * option.repeatable,
            )(command)
        return command

    return decorate


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kube-scheduling-conformance")
def main() -> None:
    """Check how a real Kubernetes schedules pods that need storage."""


@main.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@_with_options(OPTIONS)
@click.option("--strict", is_flag=True, help="The same as --fail-on known-defect --fail-on skipped.")
@click.option(
    "-n",
    "workers",
    type=click.IntRange(0),
    metavar="N",
    help=f"Run this many cases at once, each worker with its own cluster. "
    f"Default {_DEFAULT_WORKERS[LOCAL]}, and {_DEFAULT_WORKERS[KIND]} on kind.",
)
def run(paths: tuple[str, ...], strict: bool, workers: int | None, **values: Any) -> None:
    """Run the suite, or the scenario files at PATH, and print a verdict.

    \b
    Exit codes:
      0  nothing failed
      1  a scenario failed, or had an outcome named by --fail-on
      2  bad usage, nothing selected, or everything skipped
      3  a cluster or scenario could not be set up, or the run was interrupted
    """
    from rich.console import Console

    from conformance.report.terminal import Terminal

    if strict:
        values["fail_on"] = (Outcome.KNOWN_DEFECT.value, Outcome.SKIPPED.value)
    # pytest redirects the descriptor itself while a test runs.
    with _plain_errors(), os.fdopen(os.dup(sys.stdout.fileno()), "w", errors="backslashreplace") as screen:
        sys.exit(_run(paths, values, workers, Terminal(Console(file=screen))))


@main.command("list")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@_with_options(SELECTION)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_cases(paths: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Show each case's id, meaning and requirements; by default of all profiles."""
    with _plain_errors():
        arguments = _pytest_arguments(values | {"profile": values["profile"] or ("all",)})
        cases, _ = driver.collect(paths, arguments, to_run=False)
    if as_json:
        click.echo(json.dumps(list(map(_described, cases)), indent=1))
        return
    for case in cases:
        click.echo(f"{case.id}\n    {printable(case.scenario.meaning)}\n    {_requirements(case)}")


@main.command("explore")
@click.option("--seconds", type=float, metavar="N", help=f"Start cases for so long; default {_EXPLORE_S}.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same cases; default a new one.")
@click.option("--replay", metavar="FILE", help="Play a finding's replay.json once, and do not search.")
@click.option("-n", "worlds", type=click.IntRange(1), metavar="N", help="Worlds at once; default 6 a core.")
@_with_options(_OF_EXPLORE)
def explore(
    seconds: float | None, seed: int | None, replay: str | None, worlds: int | None, **values: Any
) -> None:
    """Search for stranded pods, broken invariants and crashes that no scenario describes.

    \b
    Exit codes:
      0  every finding is a known defect, or the replay does not reproduce
      1  a finding is not known, or the replay reproduces
      2  bad usage
      3  nothing could be judged, or the search was interrupted
    """
    from conformance.explore import command

    with _plain_errors():
        if replay is None:
            sys.exit(
                command.search(values, _EXPLORE_S if seconds is None else seconds, seed, worlds, click.echo)
            )
        if (seconds, seed) != (None, None):
            raise UsageError("--replay plays one case, and does not search. Leave out --seconds and --seed.")
        sys.exit(command.replay(values, Path(replay), click.echo))


@main.command("node-image")
@_with_options(_OF_NODE_IMAGE)
def build_node_image(**values: Any) -> None:
    """Build a node image for kind with no registry, and print its name.

    With --csi-bin-dir, it also holds those programs under the names of the published images.
    """
    from conformance.plugin.targets.kind import build_images

    with _plain_errors():
        settings = Settings.from_values(values | {"provider": KIND})
        for image in build_images(settings, lambda message: click.echo(message, err=True)):
            click.echo(image)


@main.command("drain")
@drainer.with_options
def drain_node(**values: Any) -> None:
    """The reference drainer: empty NODE, moving pods with volumes one at a time.

    It exits 0 when the node is safe to remove, and 1 if it gives up.
    """
    with _plain_errors():
        try:
            drainer.drain(**values)
        except GaveUp as reason:
            click.echo(f"Gave up: {printable(str(reason))} The node stays cordoned.", err=True)
            sys.exit(ExitCode.FAILED)


@main.command("compare")
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@click.option("--tolerance", metavar="PERCENT", help="A measurement that worsens by more is a regression.")
@click.option("--markdown", metavar="FILE", help="Write Markdown there too; with -, print only that.")
def compare_runs(before: str, after: str, tolerance: str | None, markdown: str | None) -> None:
    """Show what changed from the run in folder A to that in B, and exit 1 on a regression."""
    from rich.console import Console

    from conformance.report.comparison import compare
    from conformance.report.comparison_text import as_markdown, for_terminal
    from conformance.report.reading import read_report

    with _plain_errors():
        percent = None if tolerance is None else _percent(tolerance)
        comparison = compare(read_report(Path(before)), read_report(Path(after)), percent)
        if markdown == "-":
            click.echo(as_markdown(comparison), nl=False)
        else:
            console = Console()
            for line in for_terminal(comparison):
                console.print(line, soft_wrap=True)
            if markdown is not None:
                _write_markdown(Path(markdown), as_markdown(comparison))
        if not (comparison.judged_in_both or comparison.has_regressed):
            raise UsageError(
                "Every case was skipped or an error in one of the runs. Compare runs that worked."
            )
    sys.exit(ExitCode.FAILED if comparison.has_regressed else ExitCode.OK)


def _percent(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (percent := float(text.strip().removesuffix("%"))) < math.inf:
            return percent
    raise UsageError(f"--tolerance {text} is not a percentage. Write one like 10 or 2.5.")


def _write_markdown(file: Path, text: str) -> None:
    if file.suffix in (".json", ".jsonl", ".xml", ".html"):
        raise UsageError(f"--markdown {file} could overwrite a run's own file. Name one like changes.md.")
    try:
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(
            f"--markdown {file} cannot be written: {error.strerror}. Name another file."
        ) from None


def _run(paths: Sequence[str], values: dict[str, Any], workers: int | None, terminal: "Terminal") -> ExitCode:
    began = time.monotonic()
    settings = Settings.from_values(values)
    workers = _DEFAULT_WORKERS[settings.provider] if workers is None else workers
    if settings.provider == EXISTING and workers > 1:
        raise UsageError(ONE_WORKER)
    check_folder(settings.out)
    cases, blank = driver.collect(paths, _pytest_arguments(values), to_run=True)
    for flag, profile in _unused_options(settings, cases):
        terminal.say(f"Warning: no selected case uses {flag}. It is for --profile {profile}.")
    try:
        # Done once, here, so that bad input is refused before any worker starts.
        targets = [_prepared(settings, wanted, cases, terminal) for wanted in settings.versions]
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
        arguments += [f"-n{workers}", "--dist=worksteal"] if workers > 1 else []
        with closing(terminal):
            report = driver.execute(paths, arguments, terminal)
    terminal.verdict(report, settings.out, time.monotonic() - began)
    return report.exit_code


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


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn what can go wrong into a message and an exit code, and clean up whichever way it ends."""
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    try:
        yield
    except (UsageError, SetupError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.SETUP)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(ExitCode.SETUP)
    finally:
        children.close_all()
