"""Chooses a component's program and flags, and checks its version and feature gates once it runs."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.gates import format_gates, gates_of
from conformance.base.versions import Version
from conformance.binaries.programs import Program
from conformance.configuration.profiles import DEFAULT_SCHEDULER, with_scenarios
from conformance.providers.cluster import ComponentFacts, Launch
from conformance.providers.spec import ClusterSpec, Release
from conformance.relay.api import JSON

_DEFAULT_PARALLELISM = 16


def completed(instance: str, spec: ClusterSpec, launch: Launch) -> tuple[Program, Launch]:
    """Return the program to run, and a copy of `launch` that also has the spec's feature gates.

    If the program is of another release or emulates one, the spec's gates that it refuses are left out.
    """
    component, emulating = program_of(instance), launch.emulated_version
    release = launch.release or spec.starts_on
    if isinstance(release, Path):
        program = Program.probe(release.absolute(), component)
    elif release == Release.CURRENT:
        program = spec.programs[component]
    elif spec.previous:
        program = spec.previous[component]
    else:
        raise SetupError("The scenario runs the previous release. Declare needs=[Ability.CHANGE_RELEASE].")
    if component == ETCD and (launch.gates or emulating):
        raise SetupError("etcd takes neither Kubernetes' feature gates nor an emulated version.")
    for gate, on in launch.gates.items():
        if refusal := program.refusal(gate, on, emulating):
            raise SetupError(refusal)
    inherited = gates_of(component, spec.gates)
    if emulating or program != spec.programs[component]:
        inherited = {gate: on for gate, on in inherited.items() if not program.refusal(gate, on, emulating)}
    return program, replace(launch, gates={**inherited, **launch.gates})


def command_line(instance: str, spec: ClusterSpec, launch: Launch, own: Mapping[str, object]) -> list[str]:
    """Return a component's arguments. `own` has the provider's flags, and `launch` comes from `completed`."""
    component, configuration = program_of(instance), spec.options.configuration
    data = cluster_data("control-plane")
    flags = {**own, **data["flags"][component]}
    if not configuration.is_stock:
        flags |= data["tuning"]["flags"].get(component, {})
    if spec.is_under_load:
        flags |= cluster_data("load")["flags"][component]
    if spec.takes_questions:
        tuning = cluster_data("load") if spec.is_under_load else data
        flags |= tuning["flags_for_questions"].get(component, {})
    # Skip the user's --controllers: `own` already has them, together with those that the scenario needs.
    flags |= {flag: value for flag, value in configuration.flags(component).items() if flag != "controllers"}
    flags |= spec.overruling.get("flags", {}).get(component, {})
    if "audit" in spec.overruling:
        flags |= {flag: value for flag, value in own.items() if flag.startswith("audit-")}
    if launch.gates:
        flags["feature-gates"] = format_gates(launch.gates)
    if launch.emulated_version:
        flags["emulated-version"] = launch.emulated_version
    if component == API_SERVER and spec.serves_all_apis:
        users = configuration.listed(component, "runtime-config")
        flags["runtime-config"] = ",".join(["api/all=true", *users])
    if component == API_SERVER and (unserved := spec.overruling.get("unserved_apis")):
        users = configuration.listed(component, "runtime-config")
        flags["runtime-config"] = ",".join([*users, *unserved])
    if component == CONTROLLER_MANAGER and spec.is_relayed:
        flags["kube-api-content-type"] = JSON
    further = spec.controller_manager if component == CONTROLLER_MANAGER else launch.flags
    return [*(f"--{flag}={value}" for flag, value in flags.items() if value is not None), *further]


def environment(instance: str, spec: ClusterSpec) -> dict[str, str]:
    """Return the environment variables that make a program panic if it mutates its informers' cache."""
    is_too_costly = spec.is_under_load or spec.takes_questions
    has_informers = program_of(instance) in (SCHEDULER, CONTROLLER_MANAGER)
    return {"KUBE_CACHE_MUTATION_DETECTOR": "true"} if has_informers and not is_too_costly else {}


def scheduler_configuration(spec: ClusterSpec, launch: Launch, kubeconfig: object) -> Object:
    data, configuration = cluster_data("control-plane"), spec.options.configuration
    users, scenarios = configuration.settings.scheduler, merged(spec.scheduler, launch.scheduler)
    layers = [
        data["scheduler"],
        {} if configuration.is_stock else data["tuning"]["scheduler"],
        {"leaderElection": {"leaderElect": SCHEDULER in spec.replicated}},
        # More filtering goroutines than cores would only add the cost of switching between them.
        {"parallelism": min(os.cpu_count() or 1, _DEFAULT_PARALLELISM)} if spec.is_under_load else {},
        users,
        spec.overruling.get("scheduler", {}),
        scenarios,
        {"clientConnection": {"kubeconfig": str(kubeconfig)}},
        {"clientConnection": {"contentType": JSON}} if spec.has_relay(SCHEDULER) else {},
        data["scheduler_for_questions"] if spec.takes_questions else {},
    ]
    if users.get("profiles") or configuration.scheduler_name != DEFAULT_SCHEDULER:
        theirs, own = (each.get("profiles") or () for each in (users, scenarios))
        layers.append({"profiles": with_scenarios(theirs, own, configuration.scheduler_name)})
    return reduce(merged, layers)


def verify(component: str, facts: ComponentFacts, program: Program, launch: Launch) -> None:
    version = program.version
    # A vendor may add a version suffix with the flag --version=, and /metrics does not show that suffix.
    if facts.version not in (str(version), ".".join(map(str, version.numbers))):
        raise SetupError(f"{component} was to be {version}, but the running one reports {facts.version}.")
    for gate, on in launch.gates.items():
        if facts.gates.get(gate) != on:
            seen = str(facts.gates.get(gate, "no such gate")).lower()
            raise SetupError(
                f"{component} was asked for {gate}={str(on).lower()}, but the running one reports {seen}. "
                "If you start it from a script, check that the script forwards --feature-gates."
            )
    emulated = launch.emulated_version
    if not emulated or emulated.covers(version):
        return
    if version.at_least(Version(1, 34)):
        emulates = facts.emulated_version == str(emulated)
    else:
        # Before 1.34, the only sign of emulation is that the gates of the program's own release are missing.
        emulates = bool(program.gate_defaults.keys() - facts.gates.keys() - {"AllAlpha", "AllBeta"})
    if not emulates:
        raise SetupError(
            f"{component} was asked to emulate {emulated}, but the running one does not. "
            "If you start it from a script, check that the script forwards --emulated-version."
        )
