"""Holds the scheduler between its snapshot of the cluster and Reserve, which no API object can do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from conformance.api import kinds, manifests
from conformance.api.kinds import Object
from conformance.backends.extender import Extender, ExtenderScript
from conformance.base.components import SCHEDULER
from conformance.base.errors import SetupError
from conformance.providers.abilities import Ability
from conformance.world.context import Context


def add_extender(context: Context, extender: Extender, entry: Object, configuration: Object) -> None:
    """Append an extender. `entry` is merged into its entry, and `configuration` into the scheduler's."""
    if context.scope.cluster.is_running(SCHEDULER):
        raise SetupError(
            "The scheduler is already running. Add a held filter or an extender before the first pod."
        )
    launch = context.launches[SCHEDULER]
    extenders = [*launch.scheduler.get("extenders", []), extender.configuration | entry]
    fields = {**launch.scheduler, **configuration, "extenders": extenders}
    context.launches[SCHEDULER] = replace(launch, scheduler=fields)


class HeldFilter:
    def __init__(self, context: Context) -> None:
        context.scope.require(Ability.HOLD_FILTER, declared_as="[Ability.HOLD_FILTER]")
        self._context, self._extender = context, Extender(context.scope, ExtenderScript())
        add_extender(context, self._extender, {}, {})

    @contextmanager
    def holding(self, pod_name: str) -> Iterator[None]:
        """In this block the pod's attempt does not get past its filters, and no other attempt begins.

        A preemptor is held after it has found its candidates, and before it evicts any pod.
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
        """Wait until the scheduler has queued a new pod, and so has seen every earlier change to a pod.

        The new pod has a scheduling gate, because binding it could wake another pod.
        """
        scope = self._context.scope
        marker = scope.name("marker")
        spec = manifests.pod_spec() | {"schedulingGates": [{"name": "conformance.test/marker"}]}
        with self._context.action(f"create pod {marker}"):
            self._context.client.create(kinds.POD, {"metadata": {"name": marker}, "spec": spec})
        scope.poll_for(
            lambda: marker in scope.cluster.inspect().scheduler_pending_pods(SCHEDULER),
            f"The scheduler did not queue pod {marker}",
        )
