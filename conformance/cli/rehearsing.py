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
_VERSION_HELP = (
    "The release to ask. The default is the snapshot's own. If the source lacks that, it is the newest "
    "patch of that minor, or else the default of `run`."
)
_DRAIN_HELP = (
    "drain: empty each node with this command, which runs with no shell and finds the copy in KUBECONFIG. "
    "It is stopped once budgets refuse every pod that is left, or after a minute with no change. By "
    "default pods are evicted as by `kubectl drain --force`."
)


@click.command("rehearse", cls=OutCommand)
@with_options(list(options_of(RehearseOptions)))
@with_options([*(replace(each, help=_DRAIN_HELP) for each in options_named("drain_command")), *_SETTINGS])
def rehearse_upgrade(**values: Any) -> None:
    """Upgrade a copy of your cluster, and write what would break to rehearsal.html and rehearsal.json.

    The copy is your snapshot in a real control plane, with fake nodes and storage. The command never contacts
    your cluster. Each step starts from the snapshot's own state, and an option for a step that does not run
    is refused.

    \b
    Steps:
      control-plane  upgrades the API server, controller manager and scheduler, and rolls them back
      drain          cordons, empties and replaces each node, pool by pool
      rollout        restarts each Deployment, StatefulSet and DaemonSet under its own strategy
      zone-loss      makes the nodes of each zone unreachable, and deletes their pods and then the nodes

    \b
    Exit codes:
      0  no finding blocks the upgrade
      1  a finding blocks it
      2  bad usage, or a bad file
      3  a step did not finish, a part of the snapshot is missing or was refused, a budget allows an
         eviction only in the copy, or control-plane was asked to skip a minor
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

    The command never contacts your cluster. Give --scheduler-config or --cluster-config if your scheduler has
    profiles of its own. Progress goes to standard error.

    A node's reasons are those of the first filter that refuses it, and a later filter may refuse it too. A
    running pod is explained as if it had just been taken off its node, and a gated pod as if it had no gates.

    If the pod fits nowhere, the answer lists the nodes where preemption would make room, with the victims. If
    it is Pending although it fits, the answer lists the known defects that could be the cause.

    \b
    Exit codes:
      0  the pod fits on some node
      1  it fits on no node without preemption, or a scheduling gate holds it
      2  bad usage, or the pod is not in the snapshot, has ended, or is a static pod
      3  there is no answer; or the pod fits, but a part of the snapshot is missing or was refused,
         or no profile has the pod's schedulerName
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
