"""A gang of pods, in whichever form the cluster's release has for one."""

from typing import ClassVar

from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError
from conformance.base.gates import Gates
from conformance.providers.abilities import Ability
from conformance.world.context import Context
from conformance.world.handle import Handle, plain_handle_class

_GROUP = "scheduling.k8s.io"
_COMPOSITE = "CompositePodGroup"


class Gang:
    NEEDS = (Ability.SERVE_ALL_APIS,)
    GATES: ClassVar[Gates] = {"GenericWorkload": True, "GangScheduling": True}
    EVERY_FIELD: ClassVar[Gates] = {
        **GATES,
        "kube-apiserver:TopologyAwareWorkloadScheduling": True,
        "kube-apiserver:CompositePodGroup": True,
        "kube-apiserver:DRAWorkloadResourceClaims": True,
    }
    """From 1.37, these make the API server keep every field of a group. The scheduler needs its own."""

    def __init__(self, context: Context, size: int | None, spec: Object, name: str, composite: bool) -> None:
        self.name = name
        self._context, self._kind = context, _kind(context, composite)
        self.rule: Object
        """Put this in a pod's `rules` to make the pod a member."""
        if self._kind.name == "Workload":
            own: Object = {"podGroups": [{"name": self.name, "policy": self._policy(size)}]}
            self.rule = {"workloadRef": {"name": self.name, "podGroup": self.name}}
        else:
            own = {"schedulingPolicy": self._policy(size), **spec}
            self.rule = {"schedulingGroup": {"podGroupName": self.name}}
            self.rule |= {key: own[key] for key in ("priorityClassName", "resourceClaims") if key in own}
        with context.action(f"create {self._kind.name} {name}" + (f", a gang of {size}" if size else "")):
            context.client.create(self._kind, {"metadata": {"name": self.name}, "spec": own})

    def __str__(self) -> str:
        return self.name

    @property
    def group(self) -> Handle:
        """The handle of the gang's API object."""
        return plain_handle_class(self._kind)(self._context, self.name)

    def resize(self, size: int) -> None:
        self.group.patch({"spec": {"schedulingPolicy": self._policy(size)}})

    def wait_reported(self, reason: str) -> None:
        """Wait until the scheduler gives this reason, such as Scheduled, in the group's own status."""
        self.group.wait_until(
            f"to be reported {reason}",
            lambda group: any(each["reason"] == reason for each in group["status"].get("conditions", [])),
        )

    def _policy(self, size: int | None) -> Object:
        field = "minGroupCount" if self._kind.name == _COMPOSITE else "minCount"
        return {"basic": {}} if size is None else {"gang": {field: size}}


def _kind(context: Context, composite: bool) -> Kind:
    """Return the kind to use. 1.35 has only Workloads; later releases have PodGroups, in various versions."""
    for name in (_COMPOSITE,) if composite else ("PodGroup", "Workload"):
        if kind := context.scope.client.served_kind(name, _GROUP):
            return kind
    gate = _COMPOSITE if composite else "GenericWorkload"
    raise SetupError(f"A gang has to be declared: the gate {gate}, and needs=[Ability.SERVE_ALL_APIS].")
