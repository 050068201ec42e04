"""The `snapshot` command."""

import os
import sys
from pathlib import Path

import click

from conformance.api.kinds import NODE, Kind
from conformance.api.kubeconfig import connected
from conformance.base.errors import SetupError
from conformance.base.options import path_of
from conformance.cli.common import plain_errors
from conformance.output.folder import plain_write_errors, timestamp, write_files
from conformance.providers.existing.survey import api_version
from conformance.results.model import ExitCode
from conformance.workloads.header import FORMAT, SnapshotHeader
from conformance.workloads.taking import check_replaceable, list_rights, snapshot_text

_PROGRESS_EVERY = 10_000


def _not_empty(_context: click.Context, _option: click.Parameter, value: str) -> str:
    # An unset shell variable must not select the kubeconfig's current context.
    if not value:
        raise click.BadParameter("It is empty.")
    return value


@click.command("snapshot")
@click.option(
    "--kubeconfig",
    metavar="FILE",
    required=True,
    callback=_not_empty,
    help="The kubeconfig to use. $KUBECONFIG is never used.",
)
@click.option("--context", metavar="NAME", required=True, callback=_not_empty, help="The cluster to read.")
@click.option(
    "--out",
    metavar="FILE",
    required=True,
    callback=_not_empty,
    help="The JSON file to write, whole or not at all. It replaces only an empty file or a snapshot.",
)
def take_snapshot(kubeconfig: str, context: str, out: str) -> None:
    """Write the fields that decide scheduling to a file, for `rehearse`, `qualify`, `explain` and `explore`.

    It only reads the cluster, with the ClusterRole in docs/operators.md. It lists one kind after another, so
    take the snapshot while no large rollout is under way.

    The file has no Secret, ConfigMap, environment value, command or image. It does have names, labels and
    disk ids, in which some clouds put an account's id, so look at it before you share it.

    \b
    Exit codes:
      0  every kind that the cluster serves was listed
      2  bad usage, a bad kubeconfig, or --out is another kind of file
      3  the user may not list some kinds, which the file records; if nodes are among them,
         or a request fails, nothing is written
    """
    file = Path(os.path.realpath(path_of(out)))
    with plain_errors():
        with plain_write_errors(file):
            check_replaceable(file)
        with connected(path_of(kubeconfig), context) as client:
            version, rights = api_version(client), list_rights(client)
            refusal = (
                f"The user of context {context} has no right to list, in the whole cluster: "
                f"{', '.join(each.plural for each in rights.forbidden)}. "
                "Grant the ClusterRole in docs/operators.md."
            )
            if NODE in rights.forbidden:
                raise SetupError(f"{refusal} A snapshot needs the nodes, so {out} was not written.")
            header = SnapshotHeader(
                format=FORMAT,
                context=context,
                time=timestamp(),
                serverVersion=f"v{version}",
                listed=tuple(each.name for each in rights.allowed),
                forbidden=tuple(each.name for each in rights.forbidden),
            )
            with plain_write_errors(file):
                write_files(file.parent, {file.name: snapshot_text(client, header, rights.allowed, _show)})
    click.echo(f"Wrote {out}, a snapshot of {context}, which runs Kubernetes {version}.")
    if rights.forbidden:
        click.echo(f"The snapshot is incomplete. {refusal}", err=True)
        sys.exit(ExitCode.SETUP)


def _show(kind: Kind, count: int, is_all: bool) -> None:
    if count and (is_all or count % _PROGRESS_EVERY == 0):
        click.echo(f"{count:>9,} {kind.plural}{'' if is_all else ' so far'}", err=True)
