"""Faults that a case with one item in each list, or with no number at its boundary, does not notice."""

from copy import deepcopy

from .base import Fault


class _OfField(Fault):
    """Changes a field, given as Kind.path.to.field. A list on the way stands for each of its items."""

    def __init__(self, path):
        self._kind, *self._parents, self._field = path.split(".")

    def _owners(self, kind, item):
        owners = [item] if kind == self._kind else []
        for parent in self._parents:
            values = [owner[parent] for owner in owners if owner.get(parent)]
            owners = [each for value in values for each in (value if isinstance(value, list) else [value])]
        return owners


class SeesOnlyFirst(_OfField):
    """Sees only the first item of a list, or the first key of a map in alphabetical order."""

    def sees(self, kind, change, item):
        for owner in self._owners(kind, item):
            if value := owner.get(self._field):
                owner[self._field] = value[:1] if isinstance(value, list) else dict([min(value.items())])


class SeesOnlyFirstOfPlaced(SeesOnlyFirst):
    """The same, but only in a pod that has a node."""

    def sees(self, kind, change, item):
        if kind == "Pod" and item["spec"].get("nodeName"):
            super().sees(kind, change, item)


class SeesOnlyFirstOfDeviceClaim(SeesOnlyFirst):
    """The same, under a ResourceClaim's spec.devices. It writes the whole spec back, which is immutable."""

    def __init__(self, path):
        super().__init__(f"ResourceClaim.spec.devices.{path}")
        self._specs = {}

    def sees(self, kind, change, item):
        if kind == self._kind:
            self._specs.setdefault(item["metadata"]["uid"], deepcopy(item["spec"]))
        super().sees(kind, change, item)

    def sends(self, request):
        if request.method == "PUT" and "/resourceclaims/" in request.path:
            request.body["spec"] = self._specs[request.body["metadata"]["uid"]]
        return [request]


class SeesOneMore(_OfField):
    def sees(self, kind, change, item):
        for owner in self._owners(kind, item):
            if self._field in owner:
                value = owner[self._field]
                owner[self._field] = type(value)(int(value) + 1)


class SeesNoChangeOf(_OfField):
    """Keeps the value that one field had when it first saw the object, and sees all other changes."""

    def __init__(self, path, key=None):
        """`key` is one more step of the path, for a label whose name has dots."""
        super().__init__(path)
        if key:
            self._parents, self._field = [*self._parents, self._field], key
        self._first = {}

    def sees(self, kind, change, item):
        for owner in self._owners(kind, item):
            owner[self._field] = self._first.setdefault(item["metadata"]["uid"], owner.get(self._field))
