"""Faults for the workload controllers."""

from .watches import Sees


class HasNewPodDefault(Sees):
    """Sees a field in one kind's pod templates that the release before did not, so every pod is outdated."""

    def __init__(self, kind):
        super().__init__(f"{kind}.spec.template.spec.enableServiceLinks", "false")

    def sees(self, kind, change, item):
        super().sees(kind, change, item)
        if kind == self._kind == "DaemonSet":
            # A pod of the generation in this annotation counts as up to date, whatever its template.
            item["metadata"].pop("annotations", None)
