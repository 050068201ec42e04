"""The public API: everything that a scenario file imports."""

from conformance.actors.storage_api import StorageApi
from conformance.api.rules import affinity, anti_affinity, prefers, spread
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.gates import CLEAR, NOMINATE
from conformance.base.versions import Version
from conformance.history.rollout.checkers import Checker, Limits
from conformance.providers.abilities import Ability
from conformance.providers.spec import Release
from conformance.world.attachment import AttachableStorage, Attachment
from conformance.world.autoscaler import Autoscaler
from conformance.world.capacity import Capacity
from conformance.world.claim import Claim, Volume
from conformance.world.component import Component
from conformance.world.device import DeviceClaim, Devices
from conformance.world.drains import Drainer
from conformance.world.experiment import Experiment
from conformance.world.gang import Gang
from conformance.world.held_filter import HeldFilter
from conformance.world.node import Node
from conformance.world.play.play import Play
from conformance.world.pod import Pod
from conformance.world.rollout import Rollout
from conformance.world.rounds import compare_in_turns
from conformance.world.rows import GIB, Row
from conformance.world.scenario import scenario
from conformance.world.scripted_storage import ScriptedStorage
from conformance.world.short_gang import ShortGang
from conformance.world.storage import Storage
from conformance.world.traffic import Traffic
from conformance.world.workload import Deployment, Job, StatefulSet
from conformance.world.world import World

__all__ = [
    "CLEAR",
    "GIB",
    "NOMINATE",
    "Ability",
    "AttachableStorage",
    "Attachment",
    "Autoscaler",
    "Capacity",
    "Checker",
    "Claim",
    "Component",
    "Deployment",
    "DeviceClaim",
    "Devices",
    "Drainer",
    "ExpectationFailed",
    "Experiment",
    "Gang",
    "HeldFilter",
    "Job",
    "Limits",
    "Node",
    "Play",
    "Pod",
    "Release",
    "Rollout",
    "Row",
    "ScriptedStorage",
    "SetupError",
    "ShortGang",
    "StatefulSet",
    "Storage",
    "StorageApi",
    "Traffic",
    "Version",
    "Volume",
    "World",
    "affinity",
    "anti_affinity",
    "compare_in_turns",
    "prefers",
    "scenario",
    "spread",
]
