"""The cluster's own storage class, in place of storage that a scenario does not need to control."""

from typing import NoReturn

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.api.selectors import matches_node
from conformance.base.errors import CannotRun
from conformance.world.claim import Claim
from conformance.world.node import NodeOrName
from conformance.world.scripted_storage import ScriptedStorage
from conformance.world.stage import Stage


class ClusterStorage(ScriptedStorage):
    def __init__(self, stage: Stage, storage_class: Object) -> None:
        self._stage = stage
        self.name, self.driver = objects.name(storage_class), storage_class["provisioner"]
        self.unfit: str | None = None
        """Why a failure says nothing of Kubernetes: scenarios take volumes to be node-local."""
        stage.recorder.subscribe(kinds.VOLUME, self._check_node_local)
        stage.before_action.append(self._check_no_free_volume)

    def release(self, claim: Claim, *, on: NodeOrName | None = None) -> None:
        if on:
            self._needs_control()

    def _needs_control(self, *_: object, **__: object) -> NoReturn:
        """Nothing may touch the driver's objects, or offer other people's claims a volume or room."""
        raise CannotRun(
            f"Controls its storage, which {self.name} does not allow. Declare Ability.SCRIPT_PROVISIONER."
        )

    hold = reject = fail = set_pool = volume = bound_claim = publish = publish_elsewhere = _needs_control
    install = uninstall = delete_driver_object = replace_driver_object = _needs_control

    def _check_no_free_volume(self) -> None:
        """It would be someone else's, and Kubernetes prefers it to making a new one."""
        if free := objects.free_volumes(self._stage.client.items(kinds.VOLUME), self.name):
            raise CannotRun(f"Its claims could take {free[0]}, an unclaimed volume of {self.name}.")

    def _check_node_local(self, volume: Object) -> None:
        required = volume["spec"].get("nodeAffinity", {}).get("required")
        nodes = [
            each
            for each in self._stage.recorder.all(kinds.NODE)
            if objects.name(each) in self._stage.nodes.names
        ]
        usable = [
            each
            for each in nodes
            if not required or matches_node(required, objects.name(each), objects.labels(each))
        ]
        if volume["spec"].get("storageClassName") == self.name and len(usable) > 1:
            self.unfit = (
                f"Takes volumes to be node-local, and those of {self.name} serve {len(usable)} of its nodes."
            )
