"""The API of a scenario: its `World` (its view of the cluster) and the handles of objects in it.

The `conformance` package exports all of this. Code in profiles/ and steps/ may use only these names.
"""

from conformance.backends.client import NamespacedClient
from conformance.backends.nodes.node_group import NodeGroup
from conformance.backends.storage.cloud import StorageApi
from conformance.base.children import RunningProgram
from conformance.providers.abilities import Ability
from conformance.providers.spec import Release
from conformance.results.model import Chart
from conformance.world.applying import Applied
from conformance.world.claim import Attachment, Claim, Volume
from conformance.world.component import Component, InjectedFault
from conformance.world.device import DeviceClaim, Devices, DeviceSlice
from conformance.world.handle import Handle, Namespace
from conformance.world.machines import Kubelets
from conformance.world.node import CsiNode, Node
from conformance.world.pod import Pod
from conformance.world.questions import Answer, Question, Questions
from conformance.world.scheduler import HeldFilter
from conformance.world.storage import (
    AttachableStorage,
    Capacity,
    CloudStorage,
    Provisioner,
    ScriptedAttachableStorage,
    ScriptedStorage,
    Storage,
)
from conformance.world.workload import Budget, DaemonSet, Deployment, Gang, Job, ReplicaSet, StatefulSet
from conformance.world.world import World

# fmt: off
__all__ = [
    "Ability", "Answer", "Applied", "AttachableStorage", "Attachment", "Budget", "Capacity", "Chart",
    "Claim", "CloudStorage", "Component", "CsiNode", "DaemonSet", "Deployment", "DeviceClaim",
    "DeviceSlice", "Devices", "Gang", "Handle", "HeldFilter", "InjectedFault", "Job", "Kubelets",
    "Namespace", "NamespacedClient", "Node", "NodeGroup", "Pod", "Provisioner", "Question", "Questions",
    "Release", "ReplicaSet", "RunningProgram", "ScriptedAttachableStorage", "ScriptedStorage",
    "StatefulSet", "Storage", "StorageApi", "Volume", "World",
]
