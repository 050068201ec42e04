"""The public API: everything that a scenario file imports."""

from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.gates import CLEAR, NOMINATE
from conformance.providers.cluster import Ability
from conformance.world.claim import Claim, Volume
from conformance.world.node import Node
from conformance.world.pod import Pod
from conformance.world.scenario import scenario
from conformance.world.storage import ScriptedStorage, Storage
from conformance.world.world import World

__all__ = [
    "CLEAR",
    "NOMINATE",
    "Ability",
    "Claim",
    "ExpectationFailed",
    "Node",
    "Pod",
    "ScriptedStorage",
    "SetupError",
    "Storage",
    "Volume",
    "World",
    "scenario",
]
