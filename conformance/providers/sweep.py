"""Deletes what one run has made on a cluster with real nodes, and nothing else.

It finds the objects by their labels and keeps no state, so it also works after the run has been killed.
It also checks the field manager, so it spares an object to which an operator has copied the run's label.
Volumes of --storage-class are found by their claimRef, and their driver deletes them even if the class
retains them. Events about nodes are left to expire.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import merged
from conformance.base.errors import SetupError
from conformance.base.polling import poll

_OWN_FINALIZERS = "conformance.test/"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_USUAL = (
    *(kinds.NAMESPACE, kinds.VOLUME, kinds.ATTACHMENT, kinds.STORAGE_CLASS),
    *(kinds.CSI_DRIVER, kinds.PRIORITY_CLASS, kinds.WEBHOOK),
)


def namespace_prefix(run: str) -> str:
    return f"conformance-{run}-"


class _Leftovers(SetupError):
    """Some objects are still there at the time limit."""


class Sweep:
    def __init__(self, client: Client, run: str, timeout_s: float) -> None:
        self._client, self._run, self._timeout_s = client, run, timeout_s
        self._own = f"{objects.RUN}={run}"

    def world(self) -> None:
        """Delete one case's objects. Do not wait for its namespaces, which take seconds to go."""
        _run_all(self._restore_nodes, self._empty_namespaces, self._remove_volumes, self._remove_the_rest)

    def everything(self) -> None:
        # A real driver may have been in the middle of making a volume, so volumes are reclaimed again.
        _run_all(self.world, partial(self._empty, kinds.NAMESPACE, self._made), self._reclaim_volumes)

    def _empty_namespaces(self) -> None:
        namespaces = self._made(kinds.NAMESPACE)

        def within(kind: Kind) -> list[Object]:
            return [item for each in namespaces for item in self._client.items(kind, objects.name(each))]

        # The namespaces are deleted first, so that nothing more can be created in them.
        self._delete(kinds.NAMESPACE, namespaces)
        try:
            self._empty(kinds.POD, within)
        except _Leftovers:
            # A kubelet has not finished unmounting within the time limit, so force-delete the pods.
            self._empty(kinds.POD, within, force=True)
        self._empty(kinds.CLAIM, within)

    def _remove_volumes(self) -> None:
        volumes = {objects.name(each) for each in self._volumes()}

        def of_fake_drivers(kind: Kind) -> list[Object]:
            return [
                each
                for each in self._listed(kind)
                if each["spec"]["source"].get("persistentVolumeName") in volumes
                and each["spec"]["attacher"].endswith(".conformance.test")
            ]

        # A real attacher must remove its own attachments.
        self._empty(kinds.ATTACHMENT, of_fake_drivers, force=True)
        # The fake provisioner has stopped, so nothing else would remove its finalizer.
        self._delete(kinds.VOLUME, self._made(kinds.VOLUME), force=True)
        self._reclaim_volumes()

    def _remove_the_rest(self) -> None:
        def remove(kind: Kind) -> None:
            self._delete(kind, self._made(kind))

        def remove_unusual() -> None:
            served = self._client.served_kinds("list", "delete")
            _run_all(*(partial(remove, kind) for kind in served if not (kind.namespaced or kind in _USUAL)))

        # The kinds in _USUAL are deleted even if an add-on has broken API discovery.
        _run_all(*(partial(remove, kind) for kind in _USUAL), remove_unusual)

    def _restore_nodes(self) -> None:
        changed = self._client.items(kinds.NODE, labels=f"{objects.CHANGED_BY}={self._run}")
        marks = {"metadata": {"labels": {objects.CHANGED_BY: None}, "annotations": {objects.UNDO: None}}}
        for node in changed:
            undo = json.loads(objects.annotations(node)[objects.UNDO])
            self._client.patch(kinds.NODE.path_of(node), merged(undo, marks))

    def _reclaim_volumes(self) -> None:
        """Wait for a real driver to delete its volumes. Only the driver can free the storage behind them."""

        def reclaim(volumes: list[Object]) -> None:
            for volume in volumes:
                is_real = objects.PROVISIONED_BY in objects.annotations(volume)
                if is_real and volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete":
                    policy = {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
                    self._client.patch(kinds.VOLUME.path_of(volume), policy)

        self._until_gone(kinds.VOLUME, self._volumes, reclaim)

    def _volumes(self) -> list[Object]:
        volumes = self._client.items(kinds.VOLUME)
        return [each for each in volumes if objects.is_made_by(each, self._run) or self._is_for_claim(each)]

    def _is_for_claim(self, volume: Object) -> bool:
        """Return whether the volume was provisioned for a claim of the run, and not created beforehand."""
        if not objects.claim_namespace(volume).startswith(namespace_prefix(self._run)):
            return False
        notes, uid = objects.annotations(volume), volume["spec"]["claimRef"].get("uid")
        # A provisioner writes the claimRef itself, and may name the volume as it likes.
        is_provisioned = objects.PROVISIONED_BY in notes and _BOUND_BY_CONTROLLER not in notes
        return bool(uid) and (is_provisioned or objects.name(volume).endswith(uid))

    def _made(self, kind: Kind) -> list[Object]:
        return [each for each in self._listed(kind, self._own) if objects.is_made_by(each, self._run)]

    def _listed(self, kind: Kind, labels: str = "") -> list[Object]:
        try:
            return self._client.items(kind, labels=labels)
        except ApiError as error:
            # An add-on's API may be broken, or forbidden to this user, so its errors are ignored.
            if kind in _USUAL and error.status != HTTPStatus.NOT_FOUND:
                raise
            return []

    def _empty(self, kind: Kind, find: Callable[[Kind], list[Object]], force: bool = False) -> None:
        self._until_gone(kind, partial(find, kind), partial(self._delete, kind, force=force))

    def _until_gone(
        self, kind: Kind, find: Callable[[], list[Object]], remove: Callable[[list[Object]], None]
    ) -> None:
        def are_gone() -> bool:
            items = find()
            remove(items)
            return not items

        if not poll(are_gone, self._timeout_s, interval_s=0.2):
            raise _Leftovers(
                f"These {kind.plural} of the run are still there after {self._timeout_s:g} s: "
                f"{', '.join(map(objects.name, find()))}. Whatever else is left has the label {self._own}."
            )

    def _delete(self, kind: Kind, items: list[Object], force: bool = False) -> None:
        for item in items:
            path, finalizers = kind.path_of(item), item["metadata"].get("finalizers", [])
            # No kubelet has started a pod that has no startTime, so there is nothing to stop.
            if force or (kind == kinds.POD and "startTime" not in item["status"]):
                self._client.delete(path, gracePeriodSeconds=0)
            elif not objects.is_terminating(item):
                self._client.delete(path)
            kept = [each for each in finalizers if not (force or each.startswith(_OWN_FINALIZERS))]
            if kept != finalizers:
                # The patch is refused if a finalizer has gone meanwhile. The next pass tries again.
                with suppress(ApiError):
                    self._client.patch(path, {"metadata": {"finalizers": kept}})


def _run_all(*steps: Callable[[], None]) -> None:
    """Run every step even if one fails, and then raise all of their errors together."""
    errors = []
    for step in steps:
        try:
            step()
        except SetupError as error:
            errors += str(error).splitlines()
    if errors:
        raise SetupError("\n".join(dict.fromkeys(errors)))
