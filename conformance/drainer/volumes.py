"""Follows a volume as it moves from the node that is being drained to another."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.drainer.view import View


@dataclass(frozen=True)
class PodVolume:
    name: str
    name_on_node: str | None
    """The name in a node's volumesAttached, which is known only for a CSI volume."""
    had_attachment: bool
    outlives_pod: bool


class Volumes:
    def __init__(self, client: Client, view: View, node: str, settle_s: float) -> None:
        self._client, self._view, self._node, self._settle_s = client, view, node, settle_s
        self._listed: set[str] = set()
        self._unlisted_at: dict[str | None, float] = {}
        view.listen(kinds.NODE, self._on_node)

    def of(self, pod: Object, but_for: Iterable[Object] = ()) -> list[PodVolume]:
        """Return the pod's volumes, except those that another pod in `but_for` also uses."""
        namespace, uid = objects.namespace(pod), objects.uid(pod)
        others = (one for one in but_for if objects.namespace(one) == namespace and objects.uid(one) != uid)
        shared = {name for each in others for name in objects.claim_names(each)}
        found = []
        for name in set(objects.claim_names(pod)) - shared:
            claim = self._client.get(kinds.CLAIM.path(namespace, name))
            bound = claim and objects.bound_volume(claim)
            if claim and bound and (volume := self._client.get(kinds.VOLUME.path(name=bound))):
                name_on_node = objects.name_on_node(volume) if "csi" in volume["spec"] else None
                is_ephemeral = objects.controller(claim) == kinds.POD.name
                found.append(PodVolume(bound, name_on_node, bound in self.attached(), not is_ephemeral))
        return found

    def attached(self) -> set[str]:
        """Return the volumes that have a VolumeAttachment to the node, whatever its status.attached."""
        own = (each for each in self._view.all(kinds.ATTACHMENT) if each["spec"]["nodeName"] == self._node)
        return {objects.attached_volume(each) for each in own}

    def is_listed(self, volume: PodVolume) -> bool:
        return volume.name_on_node in self._listed

    def is_detached(self, volume: PodVolume, pod_gone_at: float) -> bool:
        """Tell whether the volume has detached. Leaving volumesAttached is no proof: it may reappear."""
        if volume.name in self.attached():
            return False
        if volume.had_attachment:
            return True
        absent_since = max(pod_gone_at, self._unlisted_at.get(volume.name_on_node, pod_gone_at))
        return not self.is_listed(volume) and time.monotonic() - absent_since >= self._settle_s

    def is_reattached(self, volume: PodVolume) -> bool:
        """Tell whether another node lists the volume as attached, which its kubelet needs to mount it."""
        if not (volume.had_attachment and volume.outlives_pod):
            return True
        homes = {
            each["spec"]["nodeName"]
            for each in self._view.all(kinds.ATTACHMENT)
            if objects.attached_volume(each) == volume.name and objects.is_attached(each)
        }
        return any(
            volume.name_on_node is None or volume.name_on_node in objects.volumes_attached(node)
            for node in self._view.all(kinds.NODE)
            if objects.name(node) in homes - {self._node}
        )

    def _on_node(self, node: Object, gone: bool) -> None:
        if objects.name(node) == self._node:
            listed = set() if gone else objects.volumes_attached(node)
            self._unlisted_at |= dict.fromkeys(self._listed - listed, time.monotonic())
            self._listed = listed
