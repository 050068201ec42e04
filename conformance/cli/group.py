"""The commands as one group, and what holds for all of them."""

from typing import Any

import click

from conformance.cli import draining, exploring, listing, machine, qualifying, results, running
from conformance.cli.common import plain_interrupt
from conformance.plugin.exits import exit_if_threads_linger
from conformance.render.output import guarded_standard_streams

_COMMANDS = [
    running.run,
    qualifying.qualify_upgrade_or_gate,
    qualifying.bisect_builds,
    qualifying.export_bundle,
    listing.list_cases,
    exploring.explore,
    results.merge_runs,
    results.compare_runs,
    results.check_history,
    machine.doctor,
    machine.clean,
    machine.build_node_image,
    draining.drain_node,
]


class _Commands(click.Group):
    """Left alone, click exits 1 on Ctrl-C and on a closed pipe, as if a scenario had failed."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            with guarded_standard_streams(), plain_interrupt():
                return super().main(*arguments, **options)
        except SystemExit as ending:
            # With arguments it is another program that calls, and the threads are that one's.
            if isinstance(ending.code, int) and not (arguments or "args" in options):
                exit_if_threads_linger(ending.code)
            raise

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with plain_interrupt():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with plain_interrupt():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="kube-scheduling-conformance")
def main() -> None:
    """Check how a real Kubernetes schedules pods that need storage."""
