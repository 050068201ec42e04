"""A gang of pods, in whichever form the cluster's release has for one."""

from conformance.api.kinds import Kind, Object
from conformance.base.errors import SetupError
from conformance.world.context import Context

_GROUP = "scheduling.k8s.io/"


class Gang:
    def __init__(self, context: Context, size: int) -> None:
        self.name = context.scope.name("gang")
        kind, policy = _kind(context), {"gang": {"minCount": size}}
        self.rule: Object
        """Put it in a pod's `rules` to make the pod a member."""
        if kind.name == "PodGroup":
            spec: Object = {"schedulingPolicy": policy}
            self.rule = {"schedulingGroup": {"podGroupName": self.name}}
        else:
            spec = {"podGroups": [{"name": self.name, "policy": policy}]}
            self.rule = {"workloadRef": {"name": self.name, "podGroup": self.name}}
        with context.action(f"create {kind.name} {self.name}, a gang of {size}"):
            context.client.create(kind, {"metadata": {"name": self.name}, "spec": spec})


def _kind(context: Context) -> Kind:
    """1.35 has only Workloads. Later releases have PodGroups, each in an API version of its own."""
    every_kind = context.scope.client.served_kinds(every_version=True)
    served = [kind for kind in every_kind if kind.api_version.startswith(_GROUP)]
    for name in ("PodGroup", "Workload"):
        for kind in served:
            if kind.name == name:
                return kind
    raise SetupError(
        "A gang has to be declared: the gate GenericWorkload, and needs=[Ability.SERVE_ALL_APIS]."
    )
