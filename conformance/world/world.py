"""The one object that a scenario is given."""

from collections.abc import Mapping
from pathlib import Path

from conformance.api import kinds
from conformance.world import barriers
from conformance.world.applied import Applied
from conformance.world.applying import Applier
from conformance.world.builder import WorldBuilder
from conformance.world.context import Context
from conformance.world.handle import Handle
from conformance.world.storage import Storage


class World(WorldBuilder):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._applier = Applier(self, context)

    def apply(self, source: Path | str, *, storage: Mapping[str, Storage] | None = None) -> Applied:
        """Create the objects of a file, a folder or a text of ordinary manifests.

        `storage` says what serves the classes that they name. Any other class gets storage of its own.
        """
        return self._applier.apply(source, storage or {})

    def wait_seen_by_scheduler(self, changed: Handle | Storage, *others: Handle | Storage) -> None:
        """A barrier: the scheduler knows these objects as they are now. It may wake any waiting pod.

        For pods, nodes, namespaces, claims, volumes and storage classes it takes sentinels. For any other
        kind it restarts the scheduler. Storage stands for its class alone, not its capacity or driver.
        Before 1.35 a change to a bound pod has only had the time of a binding.
        """
        every = (changed, *others)
        of = [each.kind if isinstance(each, Handle) else kinds.STORAGE_CLASS for each in every]
        with (
            self.given(),
            self.step(f"wait until the scheduler has seen {', '.join(each.name for each in every)}"),
        ):
            barriers.wait_seen_by_scheduler(self, of)

    def wait_seen_by_volume_controller(self) -> None:
        """A barrier: that controller has gone through every claim, volume and class as they are now.

        A write of its that has met a conflict is still to come, at its next sync.
        """
        with self.given(), self.step("wait until the volume controller has seen every change"):
            barriers.wait_seen_by_volume_controller(self)
