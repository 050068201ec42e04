"""Which program an instance of a component runs, and with which gates."""

import dataclasses
from pathlib import Path

from conformance.base.errors import SetupError
from conformance.base.gates import ETCD, gates_of, program_of
from conformance.binaries.programs import Program, Programs
from conformance.providers.cluster import ClusterSpec, Launch, Release


def completed(instance: str, current: Programs, spec: ClusterSpec, launch: Launch) -> tuple[Program, Launch]:
    """The program, and the launch with the spec's gates added to its own.

    Like an operator, it leaves out the spec's gates where another release or an emulated one refuses them.
    """
    component, emulating = program_of(instance), launch.emulated_version
    program = _program(component, current, spec, launch.release or spec.starts_on)
    if component == ETCD and (launch.gates or emulating):
        raise SetupError("etcd takes neither Kubernetes' feature gates nor an emulated version.")
    for gate, on in launch.gates.items():
        if refusal := program.refusal(gate, on, emulating):
            raise SetupError(refusal)
    standing = gates_of(component, spec.gates)
    if emulating or program != current[component]:
        standing = {gate: on for gate, on in standing.items() if not program.refusal(gate, on, emulating)}
    return program, dataclasses.replace(launch, gates={**standing, **launch.gates})


def _program(component: str, current: Programs, spec: ClusterSpec, release: Release | Path) -> Program:
    if isinstance(release, Path):
        return Program.probe(release.absolute(), component)
    if release == Release.CURRENT:
        return current[component]
    if spec.previous is None:
        raise SetupError("The previous release has to be declared: needs=[Ability.CHANGE_RELEASE].")
    return spec.previous[component]
