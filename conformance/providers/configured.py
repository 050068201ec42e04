"""Asking the programs what they make of the user's settings, before any cluster starts."""

import json
import re
from contextlib import closing

import yaml

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base import children, timeouts
from conformance.base.components import API_SERVER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import format_gates, gates_of
from conformance.base.logs import error_lines
from conformance.binaries.programs import Program, Programs, ask, clean_environment
from conformance.configuration.profiles import name_of
from conformance.configuration.restrictions import (
    Restriction,
    other_scores,
    restrictions_of_flags,
    restrictions_of_profile,
    restrictions_of_scores,
)
from conformance.providers.credentials import LOOPBACK, reserve_port
from conformance.providers.options import ClusterOptions


def check_flags(options: ClusterOptions, programs: Programs) -> None:
    configuration = options.configuration
    for component in KUBE_COMPONENTS:
        program = programs[component]
        flags = [f"--{name}={value}" for name, value in configuration.flags(component).items()]
        if flags and (objection := program.objection_to(flags)):
            unknown = re.search(r"unknown flag: (--\S+)", objection)
            offered = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", ask(program.path, "--help"), re.MULTILINE)
            raise UsageError(
                f"{component} {program.version} has no flag {unknown[1]}, so it would not start with your "
                f"settings. Take that out.{did_you_mean(unknown[1], offered)}"
                if unknown
                else f"{component} {program.version} refuses a flag. It says:\n{error_lines(objection)}"
            )
    for flag in ("enable-admission-plugins", "disable-admission-plugins"):
        if named := configuration.listed(API_SERVER, flag):
            _check_admission_plugins(programs[API_SERVER], flag, named)


def restrictions_of(options: ClusterOptions, scheduler: Program) -> list[Restriction]:
    configuration = options.configuration
    fields, name = configuration.settings.scheduler, configuration.scheduler_name
    written, default, scores = _profile(fields, name), None, list[Restriction]()
    if options.scheduler_command and written.keys() & {"plugins", "pluginConfig"}:
        # That build may have other plugins and other defaults, so kube-scheduler cannot be asked.
        scores = [other_scores(f"your profile {name} configures the plugins of --scheduler-command")]
    elif fields and not options.scheduler_command:
        default, own = (_profile(_completed(scheduler, options, each), name) for each in ({}, fields))
        scores = list(restrictions_of_scores(own, default))
    of_profile = restrictions_of_profile(written, default, options.timeouts.wait_s)
    return [*restrictions_of_flags(configuration), *of_profile, *scores]


def _profile(fields: Object, name: str) -> Object:
    profiles = fields.get("profiles") or [{}]
    named = next((each for each in profiles if name_of(each) == name), profiles[0])
    return {**named, "schedulerName": name}


def _check_admission_plugins(program: Program, flag: str, named: list[str]) -> None:
    line = next((each for each in ask(program.path, "--help").splitlines() if f" --{flag} " in each), "")
    known = re.findall(r"\b[A-Z]\w+", line)
    if known and (unknown := [each for each in named if each not in known]):
        raise UsageError(
            f"{API_SERVER} {program.version} has no admission plugin {unknown[0]}. Take it out of "
            f"--{flag}.{did_you_mean(unknown[0], known)}"
        )


def _completed(scheduler: Program, options: ClusterOptions, fields: Object) -> Object:
    """With its defaults filled in. The scheduler builds its plugins first, and so finds what is wrong."""
    gates = format_gates(gates_of(SCHEDULER, options.all_gates))
    with children.Scratch() as scratch, closing(reserve_port()) as nobody:
        given, written = scratch.path / "given.json", scratch.path / "completed.yaml"
        given.write_text(json.dumps(merged(fields, cluster_data("control-plane")["scheduler"])))
        argv = [str(scheduler.path), f"--config={given}", f"--write-config-to={written}", "--secure-port=0"]
        argv += [f"--master=https://{LOOPBACK}:{nobody.getsockname()[1]}", f"--feature-gates={gates}"]
        status, printed = children.run(argv, timeouts.PROGRAM_PROBE_S, clean_environment())
        if status or not written.exists():
            hint = " For plugins of your own, name your build in --scheduler-command." * (
                "not exist" in printed
            )
            raise UsageError(
                f"{SCHEDULER} {scheduler.version} refuses your configuration.{hint} It says:\n"
                + error_lines(printed.replace(str(given), "the file"))
            )
        completed: Object = yaml.safe_load(written.read_bytes())
        return completed
