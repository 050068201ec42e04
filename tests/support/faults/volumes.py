"""Faults in what the controller manager sees of claims, volumes and drivers."""

from .base import Fault


class TakesDeletedDriverForOptOut(Fault):
    def sees(self, kind, change, item):
        if (kind, change) != ("CSIDriver", "DELETED"):
            return None
        item["spec"]["attachRequired"] = False
        return "MODIFIED"


class BlindToPhaseOf(Fault):
    def __init__(self, name):
        self._name = name

    def sees(self, kind, change, item):
        if item["metadata"]["name"] == self._name:
            item.get("status", {}).pop("phase", None)


class ForgetsClaimOfReleasedVolume(Fault):
    def __init__(self):
        self._gone = set()

    def sees(self, kind, change, item):
        if kind == "PersistentVolume" and (reference := item["spec"].get("claimRef")):
            if item["status"].get("phase") == "Released":
                self._gone.add(reference["uid"])
            if reference["uid"] in self._gone:
                del item["spec"]["claimRef"]


class KeepsFirstClaimOfVolume(Fault):
    def __init__(self):
        self._first = {}

    def sees(self, kind, change, item):
        if kind == "PersistentVolume" and (reference := item["spec"].get("claimRef")):
            item["spec"]["claimRef"] = self._first.setdefault(item["metadata"]["uid"], reference)


class TakesDeletedVolumeForReleased(Fault):
    def sees(self, kind, change, item):
        if kind == "PersistentVolume" and "deletionTimestamp" in item["metadata"]:
            item["status"]["phase"] = "Released"


class TakesClaimsForUncontrolled(Fault):
    def sees(self, kind, change, item):
        for owner in item["metadata"].get("ownerReferences", []) if kind == "PersistentVolumeClaim" else []:
            if owner["kind"] != "StatefulSet":
                owner.pop("controller", None)
