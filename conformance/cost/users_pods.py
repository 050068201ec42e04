"""Makes workloads of a snapshot's commonest pods, and gives the fake nodes what those pods select.

Such a pod gets new volumes, and has no priority, RuntimeClass or device claim. The fake nodes keep their
zones.
"""

from collections.abc import Sequence

from conformance.api import manifests, objects
from conformance.api.kinds import Object
from conformance.cost.workloads import OF_SNAPSHOT, CostWorkload
from conformance.rehearse.pods import as_question
from conformance.workloads.commonest import CommonPod

_SIZE = 40
# These name objects that the cost step's cluster does not have.
_LEFT_OUT = ("priorityClassName", "runtimeClassName", "serviceAccountName", "serviceAccount", "schedulerName")


def workloads_like(pods: Sequence[CommonPod]) -> list[CostWorkload]:
    """Return a workload for each pod. One that fits on no fake node costs what a refused pod does."""
    return [
        CostWorkload.model_validate(
            {
                "name": f"{OF_SNAPSHOT}{number}",
                "summary": f"Pods like those of {each.workload}",
                "size": _SIZE,
                "steps": [{"create": _manifest(each.pod), "until": {"tried": 1}}],
            }
        )
        for number, each in enumerate(pods, 1)
    ]


def nodes_like(pods: Sequence[CommonPod]) -> list[Object]:
    """Return the labels and the resources of the nodes that these pods run on."""
    return [
        {
            "metadata": {"labels": objects.labels(node)},
            "status": dict.fromkeys(
                ("capacity", "allocatable"), node.get("status", {}).get("allocatable", {})
            ),
        }
        for _, _, node in pods
        if node
    ]


def _manifest(pod: Object) -> Object:
    spec = {key: value for key, value in as_question(pod)["spec"].items() if key not in _LEFT_OUT}
    for volume in spec.get("volumes", ()):
        if volume.pop("persistentVolumeClaim", None):
            volume["ephemeral"] = {
                "volumeClaimTemplate": {"spec": manifests.claim("", "local", "1Gi")["spec"]}
            }
    metadata = {"name": "yours-$n", "labels": objects.labels(pod)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
