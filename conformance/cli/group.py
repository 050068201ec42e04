"""Joins the commands into one group, and loads each only when it is used."""

import os
import pkgutil
import sys
from contextlib import suppress
from typing import Any

import click

from conformance.cli.interrupts import exit_at_once, on_interrupt
from conformance.plugin.exits import exit_if_threads_linger
from conformance.render.output import guarded_standard_streams

# Each command's module and function, and its line in `conformance --help`.
_COMMANDS = {
    "run": ("running:run", "Run the scenarios and print a verdict."),
    "qualify": ("qualifying:qualify_upgrade_or_gate", "Decide whether to upgrade or to turn on a gate."),
    "rehearse": ("rehearsing:rehearse_upgrade", "Upgrade a copy of your cluster, and say what would break."),
    "explain": ("rehearsing:explain_pod", "Say why each node of a snapshot takes or refuses one pod."),
    "bisect": ("qualifying:bisect_builds", "Find the first release or build on which a case fails."),
    "export": ("qualifying:export_bundle", "Turn a failure into manifests, a script and an issue."),
    "list": ("listing:list_cases", "Show the cases, or the feature gates that they cover."),
    "snapshot": ("snapshotting:take_snapshot", "Write what decides scheduling in your cluster to a file."),
    "example": ("example:print_example", "Print the snapshot of an example cluster."),
    "explore": ("exploring:explore", "Search for bugs that no scenario describes."),
    "merge": ("results:merge_runs", "Join shards, or runs on different versions, into one report."),
    "compare": ("results:compare_runs", "Show what changed between two runs."),
    "check": ("results:check_history", "Check the invariants on a stored history."),
    "doctor": ("machine:doctor", "Show what this machine can run, and how to fix the rest."),
    "clean": ("machine:clean", "Remove what killed runs have left behind."),
    "node-image": ("machine:build_node_image", "Build a node image for kind without a registry."),
    "drain": ("draining:drain_node", "Drain a node, moving pods with volumes one at a time."),
}
_EPILOG = """
A command that has --settings takes defaults from that file. Its keys are the options of `run` without the
leading dashes, and `workers` for -n, but not out, shard or tx. Paths start at the file's folder. The
command line replaces a key, and any of --only, --plugin and --profile replaces all three. Only
--component-flag, --invariants and --known-defects add to the file's values.

A command replaces its earlier results in --out, and keeps your own files there. If it is refused, as when
another command is writing there, it changes nothing, so go by the exit code. Without --out, `run` and
`qualify` link their folder as results/latest.

\b
Environment variables:
  CONFORMANCE_CACHE_DIR       where programs are kept, which parallel runs can share;
                              the default is ~/.cache/kube-scheduling-conformance
  CONFORMANCE_CONDA_CHANNEL   a mirror of conda-forge, for --source conda
  CONFORMANCE_RELEASE_MIRROR  a mirror of https://dl.k8s.io, for --source release
  CONFORMANCE_ETCD_MIRROR     a mirror of https://github.com/etcd-io/etcd/releases
  CONFORMANCE_DEBIAN_MIRROR   a Debian mirror, for building node images
  GOPROXY, GOTOOLCHAIN        Go's own settings, for --source go
  HTTPS_PROXY and the like    apply to downloads, but never to a cluster on loopback
"""


class _Commands(click.Group):
    """Handles Ctrl-C and a closed pipe, on which click would exit 1 as if a scenario had failed."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        command = pkgutil.resolve_name(f"conformance.cli.{_COMMANDS[name][0]}") if name else None
        return name, command, rest

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            with guarded_standard_streams(), on_interrupt(exit_at_once):
                return super().main(*arguments, **options)
        except SystemExit as ending:
            # With arguments, the caller is another Python program, whose threads must keep running.
            if isinstance(ending.code, int) and not (arguments or "args" in options):
                exit_if_threads_linger(ending.code)
            raise


@click.group(
    cls=_Commands,
    commands=[click.Command(name, short_help=summary) for name, (_, summary) in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=_EPILOG,
)
@click.version_option(package_name="kube-scheduling-conformance")
def main() -> None:
    """Check how a real Kubernetes schedules pods that need storage."""
    # Under SCHED_BATCH, which children inherit, a thread that wakes does not preempt another. Dozens of
    # programs share the cores, so that saves a tenth of their CPU. Priorities stay as they are.
    with suppress(OSError):
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
