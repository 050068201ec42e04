"""The `rehearse` command."""

import sys
from dataclasses import replace
from typing import Any

import click

from conformance.base.options import options_of
from conformance.cli.common import OutCommand, options_named, plain_errors, with_options
from conformance.output.folder import REHEARSAL, named_folder, taken
from conformance.plugin.settings_file import with_settings
from conformance.rehearse.options import RehearseOptions

_SETTINGS = options_named(
    *("source", "feature_gates", "stock", "cluster_config", "scheduler_config", "component_flag"),
    *("scheduler_name", "timeout_scale", "settings", "out"),
)
_DRAIN_HELP = "drain: empty each node with this command. No shell is used."


@click.command("rehearse", cls=OutCommand)
@with_options(list(options_of(RehearseOptions)))
@with_options([*(replace(each, help=_DRAIN_HELP) for each in options_named("drain_command")), *_SETTINGS])
def rehearse_upgrade(**values: Any) -> None:
    """Upgrade a copy of your cluster, and write what would break to rehearsal.html.

    \b
    Exit codes:
      0  no finding blocks the upgrade
      1  a finding blocks it
      2  bad usage
      3  a step did not finish, or a part of the snapshot is missing or was refused
    """
    with (
        plain_errors(),
        taken(named_folder(values["out"]), REHEARSAL),
        with_settings(values) as (settled, file),
    ):
        from conformance.rehearse.command import rehearse

        if file:
            click.echo(f"Settings: {file.path}")
        sys.exit(rehearse(settled, click.echo))
