"""The command line of the reference drainer, which joins its detector to its actor."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import fields
from pathlib import Path

import click

from conformance.api import kinds, kubeconfig
from conformance.base.children import Scratch
from conformance.base.errors import UsageError
from conformance.drainer.actor import Actor, CredulousActor
from conformance.drainer.detector import Detector, Publisher
from conformance.drainer.rules import Rules, duration, share
from conformance.drainer.view import View

_HELP = {
    "settle": "How long a volume with no VolumeAttachment must stay out of volumesAttached.",
    "detach_timeout": "It gives up on a detach after this.",
    "reattach_timeout": "After this it stops waiting for a reattach, and the score decides.",
    "slowest": "The delay before an eviction when the score is at the threshold.",
    "pause_timeout": "It gives up after being paused, or refused by budgets, for this long.",
    "timeout": "It gives up after this in all.",
    "threshold": "It pauses while the score is above this.",
}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("node"),
        click.option(
            "--kubeconfig", "file", metavar="FILE", envvar="KUBECONFIG", help="Default $KUBECONFIG."
        ),
        click.option("--context", metavar="NAME", help="Default that file's current context."),
    ]
    for field in fields(Rules):
        value = getattr(Rules, field.name)
        metavar, default = ("PERCENT", f"{value:.0%}") if field.name == "threshold" else ("TIME", f"{value}s")
        text = f"{_HELP[field.name]} Default {default}."
        options.append(click.option(_flag(field.name), metavar=metavar, help=text))
    warning = "Trust a volume's first absence, and nothing else. Unsafe: it is for seeing a check fail."
    options.append(click.option("--first-absence", is_flag=True, help=warning))
    for option in reversed(options):
        command = option(command)
    return command


def drain(node: str, file: str | None, context: str | None, first_absence: bool, **given: str | None) -> None:
    rules = Rules(
        **{
            name: (share if name == "threshold" else duration)(_flag(name), text)
            for name, text in given.items()
            if text is not None
        }
    )
    if not file:
        raise UsageError("Name the cluster in --kubeconfig FILE or KUBECONFIG. The default is never used.")
    began, node = time.monotonic(), node.strip().removeprefix("node/")

    def say(text: str) -> None:
        click.echo(f"{time.monotonic() - began:7.1f}s  {text}")

    with ExitStack() as stack:
        path, folder = Path(os.path.expanduser(file)), stack.enter_context(Scratch()).path  # noqa: PTH111
        client = stack.enter_context(closing(kubeconfig.connect(path, context, folder)))
        view, detector = stack.enter_context(closing(View(client))), Detector()
        if first_absence:
            actor: Actor = CredulousActor(client, view, node, rules, lambda: 0, say)
        else:
            actor = Actor(client, view, node, rules, lambda: detector.score, say)
        actor.check()
        view.listen(kinds.POD, detector.on_pod, detector.begin)
        stack.enter_context(closing(Publisher(client, node, detector)))
        actor.drain()


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
