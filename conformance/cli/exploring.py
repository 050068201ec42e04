"""The `explore` command."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from conformance.base.errors import UsageError
from conformance.base.options import options_of
from conformance.cli.common import OutCommand, options_named, plain_errors, with_options
from conformance.explore import command
from conformance.explore.options import ExploreOptions
from conformance.explore.snapshot import ask_about
from conformance.output.folder import SEARCH, named_folder, taken
from conformance.plugin.plugin_names import check_plugins, plugin_names
from conformance.plugin.settings_file import with_settings

_OWN_HELP = {
    "provider": "Only the local provider can be used.",
    "storage": "Only `scripted`, the suite's fake provisioner, can be used.",
    "kube_version": "The release, such as 1.34. The default is the replay file's release, or as for `run`.",
    "feature_gates": "Set these feature gates in every case.",
    "plugin": "Concentrate on this scheduler plugin or controller. One that no step aims at is refused.",
}
_SHARED_WITH_RUN = options_named(
    *_OWN_HELP,
    *("stock", "cluster_config", "scheduler_config", "component_flag", "scheduler_name", "scheduler_command"),
    *("source", "race", "bin_dir", "timeout_scale", "known_defects", "invariants", "settings", "out"),
)
_RUN_OPTIONS = [replace(each, help=_OWN_HELP.get(each.key, each.help)) for each in _SHARED_WITH_RUN]
# A replay file sets these. The command line overrules it, but the settings file does not.
_SET_BY_A_REPLAY = ("kube_version", "source", "feature_gates")
_EXPLORE_S = 600


def _out_folder(out: str | None, replay: str | None) -> Path | None:
    folder = named_folder(out)
    has_replay = replay and os.path.isfile(replay)  # noqa: PTH113 - never raises
    if folder and has_replay and Path(str(replay)).resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"--out would replace the search that {replay} is from. Give another --out.")
    return folder


@click.command("explore", cls=OutCommand)
@click.option(
    "--seconds",
    type=float,
    metavar="N",
    help=f"Start new cases for N seconds. The default is {_EXPLORE_S}. Shrinking and confirming the last "
    "findings can take a minute or two more.",
)
@click.option(
    "--seed",
    type=int,
    metavar="N",
    help="The same seed gives the same cases. The default is a new seed, which is printed.",
)
@click.option(
    "--replay",
    metavar="FILE",
    help="Run a finding's replay.json, and do not search. The releases, source and gates are the file's, "
    "unless options name others, but you must give your own configuration again. It writes files only "
    "with --out.",
)
@click.option(
    "-n",
    "worlds",
    type=click.IntRange(1),
    metavar="N",
    help="Run this many cases at once. The default is 9 per core, or 1.5 with an --against option, but at "
    "most 24, and at most one control plane per GiB of memory.",
)
@with_options([*options_of(ExploreOptions), *_RUN_OPTIONS])
def explore(
    seconds: float | None, seed: int | None, replay: str | None, worlds: int | None, **values: Any
) -> None:
    """Search for bugs that no scenario describes, or for what differs between two releases.

    Each case is a small random cluster with fake nodes and storage. The folder in --out gets findings.json
    and a folder for each finding, with a replay.json for --replay and a test_finding.py for `run`.

    \b
    Oracles (every case also looks for broken invariants and crashes):
      stranded   the scheduler does not retry a refused pod that has come to fit
      stale      a scheduler that has seen the changes answers differently from a new one
      unsettled  claims, volumes or attachments come to rest in a wrong state
      differs    the side that the --against options describe answers differently

    \b
    Exit codes:
      0  every finding is a known defect or an intended change, the replay does not reproduce,
         or no --snapshot workload changes
      1  a finding is new, the replay reproduces, or a --snapshot workload may be placed differently
      2  bad usage, or a bad file
      3  nothing could be judged, a part of --snapshot was not checked, or the search ended early
         with no new finding
    """
    with (
        plain_errors(),
        taken(_out_folder(values["out"], replay), SEARCH),
        with_settings(values) as (settled, file),
    ):
        if file:
            click.echo(str(file))
        check_plugins(plugin_names(settled["plugin"]))
        if values["snapshot"] is not None:
            if any(each is not None for each in (seconds, seed, replay, worlds)) or values["oracle"]:
                raise UsageError(
                    "--snapshot does not search. Leave out --seconds, --seed, --oracle, --replay and -n."
                )
            sys.exit(ask_about(settled, click.echo))
        if replay is None:
            seconds = _EXPLORE_S if seconds is None else seconds
            sys.exit(command.search(settled, seconds, seed, worlds, click.echo))
        if (seconds, seed) != (None, None):
            raise UsageError("--replay runs one case, and does not search. Leave out --seconds and --seed.")
        if values["oracle"]:
            raise UsageError("A replay file already names the check (oracle) to run. Leave out --oracle.")
        overruling = {key: values[key] for key in _SET_BY_A_REPLAY}
        sys.exit(command.replay({**settled, **overruling}, Path(replay), click.echo))
