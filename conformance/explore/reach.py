"""Says what a search may use, and what `--plugin` makes it concentrate on."""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.base.errors import UsageError
from conformance.base.versions import Version

_OF_VOLUMES = ("claims",)
_OF_TAINTS = ("tolerant", "toleration")
# The traits of a pod that bring each plugin or controller into play.
_TRAITS = {
    "DefaultPreemption": ("priority",),
    "DynamicResources": ("device_claims",),
    "GangScheduling": ("gang",),
    "InterPodAffinity": ("affinity", "anti_affinity", "prefers", "avoids", "labels"),
    "NodeAffinity": ("zone", "special", "node_terms", "preferred_nodes"),
    "NodePorts": ("port",),
    "NodeResourcesBalancedAllocation": ("cpu", "memory"),
    "NodeResourcesFit": ("cpu", "memory", "widgets", "init_cpu", "sidecar_cpu", "pod_cpu", "overhead"),
    "NodeUnschedulable": _OF_TAINTS,
    "NodeVolumeLimits": _OF_VOLUMES,
    "PodTopologySpread": ("spread", "soft_spread"),
    "SchedulingGates": ("gated",),
    "TaintToleration": _OF_TAINTS,
    "VolumeBinding": _OF_VOLUMES,
    "VolumeRestrictions": (*_OF_VOLUMES, "disk"),
    "VolumeZone": _OF_VOLUMES,
    "persistentvolume-attach-detach-controller": _OF_VOLUMES,
    "persistentvolume-binder-controller": _OF_VOLUMES,
    "persistentvolume-protection-controller": _OF_VOLUMES,
    "persistentvolumeclaim-protection-controller": _OF_VOLUMES,
}


@dataclass(frozen=True)
class Reach:
    release: Version
    """The older side's release. Only the fields that it has are used."""
    has_gangs: bool = False
    focus: tuple[str, ...] = ()
    """If there are any, each test pod and each blocked pod has one of these traits."""
    dropped: frozenset[str] = frozenset()
    """The traits whose field every side's API server drops, since its gate is off."""


def focus_of(plugins: Sequence[str]) -> tuple[str, ...]:
    for name in plugins:
        if name not in _TRAITS:
            raise UsageError(
                f"explore has no steps that aim at {name}. Leave out --plugin, or name one of "
                f"{', '.join(_TRAITS)}."
            )
    return tuple(dict.fromkeys(trait for name in plugins for trait in _TRAITS[name]))
