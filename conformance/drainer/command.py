"""Drains one node with the reference drainer, paced by the detector's score."""

import time
from contextlib import ExitStack, closing

import click

from conformance.api import kinds, kubeconfig
from conformance.base.errors import UsageError
from conformance.base.options import path_of
from conformance.drainer.detector import Detector, Publisher
from conformance.drainer.drainer import FirstAbsenceDrainer, NodeDrainer
from conformance.drainer.rules import Rules
from conformance.drainer.view import View


def drain(node: str, file: str | None, context: str | None, first_absence: bool, rules: Rules) -> None:
    if not file:
        raise UsageError("Name the cluster in --kubeconfig FILE or KUBECONFIG. The default is never used.")
    began, node = time.monotonic(), node.strip().removeprefix("node/")

    def say(text: str) -> None:
        click.echo(f"{time.monotonic() - began:7.1f}s  {text}")

    with ExitStack() as stack:
        client = stack.enter_context(kubeconfig.connected(path_of(file), context))
        view, detector = stack.enter_context(closing(View(client))), Detector()
        if first_absence:
            drainer: NodeDrainer = FirstAbsenceDrainer(client, view, node, rules, lambda: 0, say)
        else:
            drainer = NodeDrainer(client, view, node, rules, lambda: detector.score, say)
        drainer.check()
        view.listen(kinds.POD, detector.on_pod, detector.begin)
        stack.enter_context(closing(Publisher(client, node, detector)))
        drainer.drain()
