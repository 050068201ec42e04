"""`drain`."""

import sys
from typing import Any

import click

from conformance.cli.common import plain_errors
from conformance.drainer import command as drainer
from conformance.drainer.rules import GaveUp
from conformance.report.model import ExitCode
from conformance.report.text import printable


@click.command("drain")
@drainer.with_options
def drain_node(**values: Any) -> None:
    """The reference drainer: empty NODE, moving pods with volumes one at a time.

    It exits 0 when the node is safe to remove, and 1 if it gives up.
    """
    with plain_errors():
        try:
            drainer.drain(**values)
        except GaveUp as reason:
            click.echo(f"Gave up: {printable(str(reason))} The node stays cordoned.", err=True)
            sys.exit(ExitCode.FAILED)
