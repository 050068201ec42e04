"""Faults in what a component lists and watches."""

import json
import time

from .base import SELECTED_NODE, Fault
from .configuration import Prefers, prefer


class BlindTo(Fault):
    """Never sees one field, given as Kind.path.to.field."""

    def __init__(self, path):
        self._kind, *self._parents, self._field = path.split(".")

    def sees(self, kind, change, item):
        if kind == self._kind:
            for parent in self._parents:
                item = item.get(parent) or {}
            item.pop(self._field, None)


class Sees(BlindTo):
    """Always sees this JSON value in one field."""

    def __init__(self, path, value):
        super().__init__(path)
        self._value = json.loads(value)

    def sees(self, kind, change, item):
        if kind == self._kind:
            for parent in self._parents:
                item = item.setdefault(parent, {})
            item[self._field] = self._value


class BlindToNamed(Fault):
    def __init__(self, name):
        self._name = name

    def sees(self, kind, change, item):
        return item["metadata"]["name"] != self._name


class HearsLateOf(BlindToNamed):
    def sees(self, kind, change, item):
        if change == "ADDED" and item["metadata"]["name"] == self._name:
            time.sleep(2)


class BlindToUpdates(Fault):
    def __init__(self, kind):
        self._kind = kind

    def sees(self, kind, change, item):
        return (kind, change) != (self._kind, "MODIFIED")


class InsistsOn(Prefers):
    """Prefers one node, and never learns that its pool has filled."""

    def sees(self, kind, change, item):
        return (kind, change) != ("CSIStorageCapacity", "MODIFIED")


class LosesPodsOn(Fault):
    def __init__(self, node):
        self._node = node

    def sees(self, kind, change, item):
        return "DELETED" if kind == "Pod" and item["spec"].get("nodeName") == self._node else None


class BlindToBindingOf(BlindToNamed):
    def sees(self, kind, change, item):
        return super().sees(kind, change, item) or change == "ADDED" or "nodeName" not in item["spec"]


class IgnoresMatchLabelKeys(Fault):
    def sees(self, kind, change, item):
        for constraint in item["spec"].get("topologySpreadConstraints", []) if kind == "Pod" else []:
            constraint.pop("matchLabelKeys", None)
            constraint["labelSelector"].pop("matchExpressions", None)


class BlindToDeletions(Fault):
    def sees(self, kind, change, item):
        item["metadata"].pop("deletionTimestamp", None)
        return change != "DELETED"


class BlindToDeletionOf(BlindToDeletions):
    def __init__(self, kind):
        self._kind = kind

    def sees(self, kind, change, item):
        return kind != self._kind or super().sees(kind, change, item)


class BlindToRejections(Fault):
    def __init__(self):
        self._selected = set()

    def sees(self, kind, change, item):
        if SELECTED_NODE in item["metadata"].get("annotations", {}):
            self._selected.add(item["metadata"]["uid"])
            return True
        return item["metadata"]["uid"] not in self._selected


class AbandonsPodsRejectedBy(BlindToRejections):
    """Prefers one node, and never tries a pod again once that node has rejected its claim."""

    def __init__(self, node):
        super().__init__()
        self._node = node

    def configure(self, config):
        prefer(config, self._node)


class BlindToOthersSelections(Fault):
    def __init__(self):
        self._own = {}

    def sends(self, request):
        if request.method == "PUT" and "/persistentvolumeclaims/" in request.path:
            metadata = request.body["metadata"]
            self._own[metadata["uid"]] = metadata["annotations"][SELECTED_NODE]
        return [request]

    def sees(self, kind, change, item):
        annotations = item["metadata"].get("annotations", {})
        if annotations.get(SELECTED_NODE) != self._own.get(item["metadata"]["uid"]):
            annotations.pop(SELECTED_NODE, None)


class TakesNamedForBound(Fault):
    def sees(self, kind, change, item):
        if kind == "PersistentVolumeClaim" and item["spec"].get("volumeName"):
            item["metadata"].setdefault("annotations", {})["pv.kubernetes.io/bind-completed"] = "yes"


class InvertsPriorities(Fault):
    def sees(self, kind, change, item):
        if kind == "Pod" and item["spec"].get("priority"):
            item["spec"]["priority"] = 1000 - item["spec"]["priority"]
