"""The `merge`, `compare` and `check` commands, which work on what runs have stored."""

import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from conformance.base.errors import UsageError
from conformance.base.options import Option
from conformance.cli import common
from conformance.cli.common import OutCommand, options_named, plain_errors, with_options
from conformance.compare.comparison import FAIL_ON, compare
from conformance.history.invariants import INVARIANTS
from conformance.history.invariants.own import read_invariants
from conformance.history.stored import check_file
from conformance.output import merging
from conformance.output.folder import RUN, named_folder, taken
from conformance.plugin.config import RunConfig
from conformance.plugin.settings_file import with_settings
from conformance.render.comparison_text import as_markdown, for_terminal
from conformance.render.output import guarded
from conformance.render.terminal import Terminal
from conformance.results.model import ExitCode
from conformance.results.reading import read_report

_FAIL_ON = Option(
    "--fail-on",
    "Also exit 1 if B lacks a case of A (`missing`), skips one that A did not (`skipped`), has a known "
    "defect in one that A did not run, or has an `error` or a `failed` case that was red in A too. A "
    "pipeline needs at least `missing` and `skipped`, or it will not notice a case that stops running.",
    choices=tuple(FAIL_ON),
    repeatable=True,
)


@click.command("merge", cls=OutCommand)
@click.argument("folders", nargs=-1, required=True, metavar="DIR...")
@click.option("--out", required=True, metavar="DIR", help="The folder for the merged run.")
@with_options(options_named("fail_on"))
@common.STRICT
def merge_runs(folders: tuple[str, ...], **values: Any) -> None:
    """Join shards, or runs of different versions or profiles, into one report.

    It refuses a shard that is missing or given twice, shards of different selections, and a case that is
    there twice on one version. It cannot notice a version for which it was given no shard at all.

    All parts must have the same --feature-gates, and the same --flip-gate if they have one. Parts of one
    version must also have the same programs, configuration, CSI driver, --upgrade-from, drainer and
    autoscaler. Shards of one run must agree on every option that decides an outcome. Programs and files are
    compared by content, so their paths may differ.

    \b
    Exit codes:
      0, 1, 3  as for one run of all the cases, under this --fail-on and that of each part
      2        bad usage, the parts do not fit together, or everything was skipped
    """
    with plain_errors():
        out, places = named_folder(values["out"]), list(map(Path, folders))
        assert out
        merging.check_parts_are_kept(places, out)
        with taken(out, RUN):
            report = merging.merge(places, out, common.run_config_from(values).fail_on)
        Terminal(_console()).verdict(report, out, None)
    sys.exit(report.exit_code)


@click.command("check")
@click.argument("history")
@with_options(options_named("invariants", "settings"))
def check_history(history: str, **values: Any) -> None:
    """Check the invariants on the history.jsonl that a failed case has stored. This needs no cluster.

    It does not judge the scenario's own expectations.

    \b
    Exit codes:
      0  every invariant holds
      1  an invariant is violated
      2  the file is not a history, or is damaged
      3  the history cannot be judged: it has a gap, is cut short, or shows a bug in the suite
    """
    with plain_errors(), with_settings(values) as (settled, _):
        own = read_invariants(RunConfig.from_options(settled).invariant_files)
        read, findings = check_file(Path(history), own)
    click.echo(f"{read.scenario}: {read.count} entries")
    if not read.is_whole:
        # The missing end of the history may hold a claim's binding, so an invariant could fail falsely.
        click.echo("Cannot judge: the history is cut short, or its case was never judged.")
        sys.exit(ExitCode.SETUP)
    if findings:
        click.echo("\n".join(map(str, findings)))
        sys.exit(ExitCode.FAILED if any(each.is_failure for each in findings) else ExitCode.SETUP)
    count = len(INVARIANTS + own)
    click.echo(f"All {count} invariants hold. The scenario's own expectations are not checked.")


@click.command("compare")
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@click.option(
    "--tolerance",
    metavar="PERCENT",
    help="How much a measurement may worsen and still pass. Make both runs with --repeat 5 or more, on one "
    "idle machine. Without it, measurements are shown but not judged.",
)
@click.option("--markdown", metavar="FILE", help="Also write Markdown to FILE. With -, print only Markdown.")
@with_options([_FAIL_ON])
def compare_runs(before: str, after: str, tolerance: str | None, markdown: str | None, **values: Any) -> None:
    """Show what changed from the run in folder A to that in B, and exit 1 on a regression.

    A case is red if it failed, was flaky or had an error. A regression is a case that is red only in B, that
    passed in A and is a known defect in B, or that fails more often under --repeat. With --tolerance, it is
    also a measurement that is shown to have worsened by more than that.

    Cases are matched by id. If a run has several versions, they are matched within each minor, or within each
    patch if it has several patches of one minor.

    \b
    Exit codes:
      0  nothing got worse, although a case may be red in both runs
      1  there is a regression, or a case that --fail-on names
      2  bad usage, a bad report, or no case was judged in both runs
      3  a case fails differently in A and B, or --tolerance could not judge a measurement;
         a pipeline should treat this as not passed
    """
    with plain_errors():
        percent = None if tolerance is None else _percent(tolerance)
        fail_on = _FAIL_ON.given(values)
        comparison = compare(read_report(Path(before)), read_report(Path(after)), percent, fail_on)
        if markdown == "-":
            click.echo(as_markdown(comparison), nl=False)
        else:
            console = _console()
            for line in for_terminal(comparison):
                console.print(line, soft_wrap=True)
            if markdown is not None:
                _write_markdown(Path(markdown), as_markdown(comparison))
        if not (comparison.judged_in_both or comparison.has_failed):
            raise UsageError(
                "Every case was skipped or had an error in at least one run. Compare runs that worked."
            )
    sys.exit(comparison.exit_code)


def _console() -> Console:
    return Console(file=guarded(sys.stdout, is_styled=True))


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
