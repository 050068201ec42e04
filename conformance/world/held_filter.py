"""Holding the scheduler between its snapshot of the cluster and Reserve, which no API object can do."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager

from conformance.actors.extender import Extender
from conformance.api import kinds, manifests
from conformance.base.errors import SetupError
from conformance.base.gates import SCHEDULER
from conformance.base.polling import poll
from conformance.world.stage import Stage


class HeldFilter:
    def __init__(self, stage: Stage) -> None:
        if "extender" not in stage.cluster.facts.simulated:
            raise SetupError("A held filter has to be declared: needs=[Ability.HOLD_FILTER].")
        if stage.cluster.is_running(SCHEDULER):
            raise SetupError(
                "The scheduler is already running. Call world.held_filter() before the first pod."
            )
        self._stage = stage
        self._extender = Extender(stage.recorder)
        stage.actors.callback(self._extender.stop)
        configured = {"extenders": [self._extender.configuration]}
        stage.launches[SCHEDULER] = dataclasses.replace(stage.launches[SCHEDULER], scheduler=configured)

    @contextmanager
    def holding(self, pod_name: str) -> Iterator[None]:
        """In this block the pod's attempt does not get past its filters, and no other attempt begins.

        Before the attempt goes on, the scheduler has heard of every change to a pod made in the block.
        """
        with self._stage.action(f"hold the filter of pod {pod_name}"):
            self._extender.hold(pod_name)
        yield
        self.wait_reached()
        self._wait_informed()
        with self._stage.action(f"release the filter of pod {pod_name}"):
            self._extender.release()

    def wait_reached(self) -> None:
        with self._stage.given():
            self._stage.wait(
                "the held attempt to begin", lambda: self._extender.is_holding, lambda: "it had not"
            )

    def _wait_informed(self) -> None:
        """Pod changes reach the scheduler in order, so it knows them all once it has queued a later pod."""
        queued = self._stage.cluster.inspect().scheduler_queue_length()
        marker = self._stage.name("marker")
        with self._stage.action(f"create pod {marker}"):
            self._stage.create(kinds.POD, {"metadata": {"name": marker}, "spec": manifests.pod_spec()})
        if not poll(
            lambda: self._stage.cluster.inspect().scheduler_queue_length() > queued, self._stage.timeout_s
        ):
            raise SetupError(f"The scheduler did not queue pod {marker} in {self._stage.timeout_s:g} s.")
