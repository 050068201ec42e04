"""Holding the scheduler between its snapshot of the cluster and Reserve, which no API object can do."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from conformance.api import kinds, manifests
from conformance.backends.extender import Extender
from conformance.base.components import SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.providers.abilities import Ability
from conformance.world.context import Context


class HeldFilter:
    def __init__(self, context: Context) -> None:
        if Ability.HOLD_FILTER not in context.scope.cluster.spec.needs:
            raise SetupError("A held filter has to be declared: needs=[Ability.HOLD_FILTER].")
        if context.scope.cluster.is_running(SCHEDULER):
            raise SetupError(
                "The scheduler is already running. Call world.held_filter() before the first pod."
            )
        self._context = context
        self._extender = Extender(context.recorder)
        context.scope.cleanup.callback(self._extender.stop)
        configured = {"extenders": [self._extender.configuration]}
        context.launches[SCHEDULER] = dataclasses.replace(context.launches[SCHEDULER], scheduler=configured)

    @contextmanager
    def holding(self, pod_name: str) -> Iterator[None]:
        """In this block the pod's attempt does not get past its filters, and no other attempt begins.

        A preemptor's is held once it has found its candidates, and before it has evicted anybody.
        Before the attempt goes on, the scheduler has heard of every change to a pod made in the block.
        """
        with self._context.action(f"hold the filter of pod {pod_name}"):
            self._extender.hold(pod_name)
        yield
        self.wait_reached()
        self._wait_informed()
        with self._context.action(f"release the filter of pod {pod_name}"):
            self._extender.release()

    def wait_reached(self) -> None:
        with self._context.given():
            self._context.wait(
                "the held attempt to begin", lambda: self._extender.is_holding, lambda: "it had not"
            )

    def _wait_informed(self) -> None:
        """Pod changes reach the scheduler in order, so it knows them all once it has queued a later pod."""
        queued = self._context.scope.cluster.inspect().scheduler_queue_length()
        marker = self._context.scope.name("marker")
        with self._context.action(f"create pod {marker}"):
            self._context.client.create(
                kinds.POD, {"metadata": {"name": marker}, "spec": manifests.pod_spec()}
            )
        if not poll(
            lambda: self._context.scope.cluster.inspect().scheduler_queue_length() > queued,
            self._context.scope.timeout_s,
        ):
            raise SetupError(
                f"The scheduler did not queue pod {marker} in {self._context.scope.timeout_s:g} s."
            )
