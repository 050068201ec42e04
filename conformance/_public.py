"""What `conformance` exports."""

import conformance.world as _world
from conformance.api import kinds
from conformance.api.manifests import affinity, anti_affinity, container, prefers, sidecar, spread
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.gates import CLEAR, NOMINATE
from conformance.base.versions import Version
from conformance.history.invariants.base import Invariant
from conformance.history.rollout import Checker, Limits
from conformance.plugin.declaration import scenario
from conformance.profiles.autoscaling import Autoscaler
from conformance.profiles.lifecycle import ShortGang, Traffic
from conformance.profiles.rollout import Drainer, Rollout
from conformance.profiles.scale.experiment import Experiment
from conformance.profiles.scale.rounds import compare_on_and_off
from conformance.profiles.scale.rows import GIB, Row
from conformance.steps.runner import StepRunner
from conformance.world import *  # noqa: F403

# fmt: off
__all__ = [
    "CLEAR", "GIB", "NOMINATE", "Autoscaler", "Checker", "Drainer", "ExpectationFailed", "Experiment",
    "Invariant", "Limits", "Rollout", "Row", "SetupError", "ShortGang", "StepRunner", "Traffic",
    "Version", "affinity", "anti_affinity", "compare_on_and_off", "container", "kinds",
    "prefers", "scenario", "sidecar", "spread",
]
__all__ += _world.__all__
