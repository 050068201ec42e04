import shlex
import sys
from collections.abc import Callable, Iterator
from functools import partial

import click

from benchmarks.commands import answers, core
from benchmarks.costs import costs
from benchmarks.figures import HEADER, Figure
from benchmarks.fills import fills
from benchmarks.rehearsals import largest, rehearsals
from benchmarks.reports import reports
from benchmarks.searches import searches, strandings
from benchmarks.starts import starts
from conformance.base.components import SCHEDULER
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.resolve import resolve
from conformance.results.model import ExitCode

_PARTS = (
    *("answers", "reports", "starts", "core", "costs"),
    *("searches", "strandings", "fills", "rehearsals", "largest"),
)


def _words(context: click.Context, parameter: click.Parameter, command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise click.BadParameter(f"{error}. Quote it as for a shell.") from None


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--kube-version", default="1.34.3", show_default=True)
@click.option(
    "--plain-driver",
    metavar="CMD",
    default="",
    callback=_words,
    help="A minimal driver to compare with. It runs right before the 10,000-pod case.",
)
@click.option(
    "--plain-asker",
    metavar="CMD",
    default="",
    callback=_words,
    help="A minimal program to compare `explore` with. It runs right after `explore`.",
)
@click.option(
    "--earlier-suite",
    metavar="CMD",
    default="",
    callback=_words,
    help="The `conformance` command of an earlier release. Its core profile runs right before this one's.",
)
def main(
    parts: tuple[str, ...],
    kube_version: str,
    plain_driver: list[str],
    plain_asker: list[str],
    earlier_suite: list[str],
) -> None:
    """Print the suite's speed beside its targets. Nothing else should be running."""
    say = partial(click.echo, err=True)
    try:
        programs = resolve(Version.parse(kube_version), None, say)
        measures: dict[str, Callable[[], Iterator[Figure]]] = {
            "answers": answers,
            "reports": reports,
            "starts": partial(starts, programs, say),
            "core": partial(core, programs[SCHEDULER].version, earlier_suite),
            "costs": partial(costs, programs),
            "searches": partial(searches, programs, plain_asker),
            "strandings": partial(strandings, programs),
            "fills": partial(fills, programs, plain_driver),
            "rehearsals": partial(rehearsals, programs),
            "largest": partial(largest, programs),
        }
        click.echo(HEADER)
        for part in parts or _PARTS:
            for figure in measures[part]():
                click.echo(figure)
    except (UsageError, SetupError) as error:
        say(f"Error: {error}")
        sys.exit(ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.SETUP)


if __name__ == "__main__":
    main()
