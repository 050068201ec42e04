"""The `rehearse` and `explain` commands."""

import sys
from dataclasses import replace
from functools import partial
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
_VERSION_HELP = "The release to ask. The default is the snapshot's own, or else the newest."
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


@click.command("explain")
@click.argument("pod", metavar="NAMESPACE/POD")
@with_options([each for each in options_of(RehearseOptions) if each.key == "snapshot"])
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
@with_options([replace(each, help=_VERSION_HELP) for each in options_named("kube_version")])
@with_options([*options_named("bin_dir", "known_defects"), *(one for one in _SETTINGS if one.key != "out")])
def explain_pod(pod: str, as_json: bool, **values: Any) -> None:
    """Ask the real scheduler why each node of a snapshot takes or refuses one pod.

    \b
    Exit codes:
      0  the pod fits on some node
      1  it fits on no node, or a scheduling gate holds it
      2  bad usage, or the snapshot has no such pod that could be scheduled
      3  there is no answer, or the pod fits but a part of the snapshot is missing or was refused
    """
    say = partial(click.echo, err=True)
    with plain_errors(), with_settings(values) as (settled, file):
        from conformance.rehearse.explain import explain
        from conformance.render.explanation import explanation_json, explanation_text

        if file:
            say(f"Settings: {file.path}")
        explanation = explain(pod, settled, say)
        click.echo(explanation_json(explanation) if as_json else explanation_text(explanation))
        sys.exit(explanation.exit_code)
