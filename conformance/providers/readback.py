"""What a running component says of itself: its version, its gates, and the scheduler its queue."""

import re

from conformance.base.errors import SetupError
from conformance.base.gates import Gates
from conformance.base.versions import Version
from conformance.providers.cluster import ComponentFacts

_VERSION = re.compile(
    r'^(?:kubernetes_build_info\{.*\bgit_version="v|etcd_server_version\{server_version=")([^"]+)"',
    re.MULTILINE,
)
_GATE = re.compile(r'^kubernetes_feature_enabled\{name="(\w+)".*\} (\d)', re.MULTILINE)
_QUEUED = re.compile(r'^scheduler_pending_pods\{queue="(?:active|backoff)"\} (\S+)', re.MULTILINE)
_BACKOFF = re.compile(r'"podMaxBackoffSeconds":\s*(\d+)', re.IGNORECASE)


def facts_from_metrics(component: str, metrics: str) -> ComponentFacts:
    version = _VERSION.search(metrics)
    if not version:
        raise SetupError(f"{component} does not give its version at /metrics, so it cannot be checked.")
    return ComponentFacts(version[1], {gate: on == "1" for gate, on in _GATE.findall(metrics)})


def verify(component: str, facts: ComponentFacts, version: Version, gates: Gates) -> None:
    if facts.version != str(version):
        raise SetupError(f"{component} was to be {version}, but the running one reports {facts.version}.")
    for gate, on in gates.items():
        if facts.gates.get(gate) != on:
            seen = {True: "true", False: "false", None: "no such gate"}[facts.gates.get(gate)]
            raise SetupError(
                f"{component} was asked for {gate}={str(on).lower()}, but the running one reports {seen}. "
                "If it is a wrapper, check that it passes --feature-gates on."
            )


def queued_pods(metrics: str) -> int:
    """How many pods a scheduler is going to try without being woken."""
    return sum(int(float(count)) for count in _QUEUED.findall(metrics))


def longest_backoff_s(configz: str) -> float:
    backoff = _BACKOFF.search(configz)
    if not backoff:
        raise SetupError("The scheduler does not give its backoff at /configz, so a stall cannot be judged.")
    return float(backoff[1])
