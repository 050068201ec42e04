"""The public API: everything that a scenario file imports."""

from conformance.api.rules import affinity, anti_affinity, prefers, spread
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.gates import CLEAR, NOMINATE
from conformance.providers.cluster import Ability
from conformance.world.attachment import AttachableStorage, Attachment
from conformance.world.capacity import Capacity
from conformance.world.claim import Claim, Volume
from conformance.world.device import DeviceClaim
from conformance.world.node import Node
from conformance.world.pod import Pod
from conformance.world.scenario import scenario
from conformance.world.scripted_storage import ScriptedStorage
from conformance.world.storage import Storage
from conformance.world.workload import Deployment, Job, StatefulSet
from conformance.world.world import World

__all__ = [
    "CLEAR",
    "NOMINATE",
    "Ability",
    "AttachableStorage",
    "Attachment",
    "Capacity",
    "Claim",
    "Deployment",
    "DeviceClaim",
    "ExpectationFailed",
    "Job",
    "Node",
    "Pod",
    "ScriptedStorage",
    "SetupError",
    "StatefulSet",
    "Storage",
    "Volume",
    "World",
    "affinity",
    "anti_affinity",
    "prefers",
    "scenario",
    "spread",
]
