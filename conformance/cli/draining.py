"""The `drain` command."""

import sys
from dataclasses import replace
from typing import Any

import click

from conformance.base.options import from_values, options_of
from conformance.cli.common import plain_errors, with_options
from conformance.drainer import drainer
from conformance.drainer.rules import GaveUp, Rules
from conformance.results.model import ExitCode

_RULES = [
    replace(each, help=f"{each.help} The default is {each.spell(getattr(Rules, each.key))}.")
    for each in options_of(Rules)
]
_UNSAFE = "Continue as soon as a volume first seems detached. This is unsafe: use it only to test the suite."


@click.command("drain")
@click.argument("node")
@click.option(
    "--kubeconfig",
    "file",
    metavar="FILE",
    envvar="KUBECONFIG",
    help="The default is $KUBECONFIG. ~/.kube/config is used only if you name it.",
)
@click.option("--context", metavar="NAME", help="The default is the kubeconfig's current context.")
@with_options(_RULES)
@click.option("--first-absence", is_flag=True, help=_UNSAFE)
def drain_node(node: str, file: str | None, context: str | None, first_absence: bool, **values: Any) -> None:
    """Drain NODE with the suite's own drainer, which evicts pods that have volumes one at a time.

    It cordons the node, waits for detaches that are under way, and evicts the pods without claims. The others
    follow by priority, highest first. After each of them it waits until the pod is gone and its volumes are
    detached and attached elsewhere. DaemonSet pods and static pods stay.

    It slows down as the score rises. The score is the rise in the number of pods that are not running in the
    whole cluster, divided by the number evicted. It is published in the node's annotation
    conformance.test/drain-score.

    A TIME is a number of seconds, or a duration such as 1m30s. This drainer has been run only against fake
    nodes.

    \b
    Exit codes:
      0  the node is safe to remove
      1  it gave up, and the node stays cordoned
      2  bad usage, or the node has a pod with no controller
      3  a request to the API server failed, or the drain was interrupted
    """
    with plain_errors():
        try:
            drainer.drain(node, file, context, first_absence, from_values(Rules, values))
        except GaveUp as reason:
            click.echo(f"Gave up: {reason} The node stays cordoned.", err=True)
            sys.exit(ExitCode.FAILED)
