"""The `doctor`, `clean` and `node-image` commands, which look after this machine."""

import re
import sys
from dataclasses import replace
from typing import Any

import click

from conformance.base.errors import UsageError
from conformance.base.options import path_of
from conformance.cli.common import options_named, plain_errors, with_options
from conformance.plugin.config import RunConfig
from conformance.plugin.settings_file import with_settings
from conformance.providers.kind.provider import build_images
from conformance.providers.options import KIND, OWN, PROVIDERS
from conformance.results.model import ExitCode
from conformance.upkeep.doctor import examine
from conformance.upkeep.leftovers import NamedCluster, clean_up

_PROVIDER = replace(
    *options_named("provider"), choices=OWN, help="The provider to check. The default is local."
)


@click.command("doctor")
@with_options([_PROVIDER, *options_named("kube_version", "source", "bin_dir", "timeout_scale", "settings")])
@click.option(
    "-n", "workers", type=click.IntRange(1), metavar="N", help="The number of workers, as for `run`."
)
def doctor(workers: int | None, **values: Any) -> None:
    """Show what this machine can run, and the fix for what it cannot.

    Give it the options of the run that you have in mind. It checks the system, memory, the temporary folder,
    the cache, Docker, inotify and optional tools. If the release is cached or in --bin-dir, it starts a
    control plane. Otherwise it only checks that the source has the release.

    \b
    Exit codes:
      0  a run with the same options could start
      2  bad usage
      3  it could not start
    """
    with plain_errors(), with_settings(values) as (settled, _):
        _PROVIDER.given(settled)
        options = RunConfig.from_options(settled).cluster
        can_run = examine(options, workers or PROVIDERS[options.provider].default_workers, click.echo)
    click.echo(f"\nThis machine {'can' if can_run else 'cannot'} run --provider {options.provider}.")
    sys.exit(ExitCode.OK if can_run else ExitCode.SETUP)


@click.command("clean")
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
@click.option("--kept", is_flag=True, help="Also end the clusters that --keep-on-failure has kept.")
@click.option("--kubeconfig", metavar="FILE", help="With --context: also clean up an existing cluster.")
@click.option("--context", metavar="NAME", help="The context to use in --kubeconfig.")
@click.option(
    "--run-id",
    metavar="ID",
    help="With --context: also remove the objects of this finished run, of which this machine has no "
    "record. Without it, the command lists the ids that the cluster has.",
)
def clean(dry_run: bool, kept: bool, kubeconfig: str | None, context: str | None, run_id: str | None) -> None:
    """Remove the processes, folders and containers that killed runs have left, and only those.

    A run cleans up however it ends, so you need this only if its watchdogs were killed too. It sees only the
    runs of the same user with the same TMPDIR. It does not touch runs in progress, results, cached programs,
    or an existing cluster that you do not name.

    A kind cluster whose temporary folder has gone may belong to a run in a container. For such a cluster it
    only prints the command that deletes it.

    \b
    Exit codes:
      0  everything was removed, or there was nothing to remove
      2  bad usage
      3  something could not be removed
    """
    with plain_errors():
        if bool(kubeconfig) != bool(context) or (run_id is not None and not context):
            raise UsageError("To clean an existing cluster, give both --kubeconfig FILE and --context NAME.")
        if run_id is not None and not re.fullmatch("[0-9a-f]{6}", run_id):
            raise UsageError(f"--run-id {run_id} is no run's id. Leave it out to list the cluster's runs.")
        named = NamedCluster(path_of(kubeconfig), context) if kubeconfig and context else None
        clean_up(dry_run, kept, named, run_id, click.echo)


@click.command("node-image")
@with_options(options_named("kube_version", "source", "bin_dir", "csi_bin_dir"))
def build_node_image(**values: Any) -> None:
    """Build a node image for kind with no registry, and print its name for --node-image.

    It needs Docker, mmdebstrap and a Debian mirror. The name is derived from the contents, so each image is
    built once. With --csi-bin-dir, the image also contains those CSI programs, under their published image
    names.

    A --bin-dir must have no wrapper scripts, and must also hold kubeadm, kubectl, kubelet and kube-proxy. It
    may leave out all four if a release supplies a part of its control plane.

    \b
    Exit codes:
      0  the image is ready
      2  bad usage
      3  it could not be built
    """
    with plain_errors():
        options = RunConfig.from_options(values | {"provider": KIND}).cluster
        for image in build_images(options, lambda message: click.echo(message, err=True)):
            click.echo(image)
