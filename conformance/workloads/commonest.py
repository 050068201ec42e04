"""Picks the pods that a snapshot has most of, which the cost step adds to its workloads."""

from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.workloads.grouping import grouped
from conformance.workloads.reading import Snapshot

_MOST = 3


class CommonPod(NamedTuple):
    workload: str
    pod: Object
    node: Object | None
    """The node that it runs on."""


def commonest_pods(snapshot: Snapshot) -> list[CommonPod]:
    """Return the newest pod of each of the largest workloads. A DaemonSet's pod is tied to its node."""
    nodes = {objects.name(each): each for each in snapshot[kinds.NODE.name]}
    pods = {
        name: workload.pods
        for name, workload in grouped(snapshot).items()
        if workload.pods and objects.controller(workload.pods[-1]) != kinds.DAEMON_SET.name
    }
    largest = sorted(pods, key=lambda name: len(pods[name]), reverse=True)[:_MOST]
    return [
        CommonPod(name, pods[name][-1], nodes.get(objects.bound_node(pods[name][-1]) or ""))
        for name in largest
    ]
