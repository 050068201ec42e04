"""What a running component says of itself: its version, its gates, and the scheduler its queue."""

import re

from conformance.api.metrics import Samples
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.binaries.programs import Program
from conformance.providers.cluster import ComponentFacts, Launch

_REPORTS_EMULATION = Version(1, 34)
_BACKOFF = re.compile(r'"podMaxBackoffSeconds":\s*(\d+)', re.IGNORECASE)


def facts_from_metrics(component: str, metrics: str) -> ComponentFacts:
    def first(name: str, label: str) -> str:
        return next(iter(Samples.read(metrics, name).by_label(label)), "")

    version = first("kubernetes_build_info", "git_version") or first("etcd_server_version", "server_version")
    if not (version := version.removeprefix("v")):
        raise SetupError(f"{component} does not give its version at /metrics, so it cannot be checked.")
    emulated = ".".join(first("version_info", "emulation").split(".")[:2])
    is_emulating = emulated and not version.startswith(f"{emulated}.")
    gates = Samples.read(metrics, "kubernetes_feature_enabled").by_label("name")
    return ComponentFacts(
        version, {gate: on > 0 for gate, on in gates.items()}, emulated if is_emulating else None
    )


def verify(component: str, facts: ComponentFacts, program: Program, launch: Launch) -> None:
    version = program.version
    # A vendor may add its suffix with the flag --version=, which the metrics do not follow.
    if facts.version not in (str(version), ".".join(map(str, version.numbers))):
        raise SetupError(f"{component} was to be {version}, but the running one reports {facts.version}.")
    for gate, on in launch.gates.items():
        if facts.gates.get(gate) != on:
            seen = str(facts.gates.get(gate, "no such gate")).lower()
            raise SetupError(
                f"{component} was asked for {gate}={str(on).lower()}, but the running one reports {seen}. "
                "If it is a wrapper, check that it passes --feature-gates on."
            )
    emulated = launch.emulated_version
    if emulated and not emulated.covers(version) and not _emulates(facts, program, emulated):
        raise SetupError(
            f"{component} was asked to emulate {emulated}, but the running one does not. "
            "If it is a wrapper, check that it passes --emulated-version on."
        )


def _emulates(facts: ComponentFacts, program: Program, minor: Version) -> bool:
    if program.version.at_least(_REPORTS_EMULATION):
        return facts.emulated_version == str(minor)
    # The only sign before that: the gates that the program's own release introduced are gone.
    return bool(program.gate_defaults.keys() - facts.gates.keys() - {"AllAlpha", "AllBeta"})


def queued_pods(metrics: str) -> int:
    """How many pods a scheduler is going to try without being woken."""
    pending = Samples.read(metrics, "scheduler_pending_pods")
    return int(pending.total(queue="active") + pending.total(queue="backoff"))


def longest_backoff_s(configz: str) -> float:
    backoff = _BACKOFF.search(configz)
    if not backoff:
        raise SetupError("The scheduler does not give its backoff at /configz, so a stall cannot be judged.")
    return float(backoff[1])
