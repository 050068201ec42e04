"""Asks the programs, before any cluster starts, whether they accept the user's flags and configuration.

For a flag that the suite takes, the program must have it, parse its value and find the value valid. For one
that the suite replaces, the program must have it and parse a value that is no path or address. Most of those
values need the user's own files, so only `validated_flags` in clusters/settings.yaml are validated.
"""

import json
import re
from contextlib import closing

import yaml

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base import children
from conformance.base.components import API_SERVER, ETCD, KUBE_COMPONENTS, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import format_gates, gates_of
from conformance.base.logs import error_lines
from conformance.binaries.programs import Program, Programs, run_briefly
from conformance.binaries.resolve import shipped_with
from conformance.configuration.profiles import name_of
from conformance.configuration.restrictions import (
    Restriction,
    other_scores,
    restrictions_of_flags,
    restrictions_of_profile,
    restrictions_of_scores,
)
from conformance.configuration.settings import Configuration
from conformance.providers.credentials import LOOPBACK, reserve_port
from conformance.providers.options import ClusterOptions

_UNPARSED = re.compile(r'invalid argument ".*" for "(?:-\w, )?--([\w-]+)" flag')
_OWN_PLUGINS = " For plugins of your own, name your build in --scheduler-command."


def check_flags(options: ClusterOptions, programs: Programs) -> None:
    """Raise a UsageError if a program refuses a flag of the user's, even one that the suite replaces."""
    configuration = options.configuration
    refusals: list[str] = []
    for program in (programs[name] for name in KUBE_COMPONENTS):
        # Show only the first check that fails for each program, since the program itself would stop there.
        refusals += (
            _unknown_flags(program, configuration)
            or _unknown_admission_plugins(program, configuration)
            or _bad_values(program, options)
        )
    # Only the etcd that kubeadm installs with this release has the same flags as the user's etcd.
    if shipped_with(programs[API_SERVER].version).whole_minor().covers(programs[ETCD].version):
        refusals += _unknown_flags(programs[ETCD], configuration)
    if refusals:
        raise UsageError("\n".join(refusals))


def _unknown_flags(program: Program, configuration: Configuration) -> list[str]:
    return [
        f"{program} has no flag --{name}, so it would not start with your settings. Take that out."
        + did_you_mean(f"--{name}", [f"--{each}" for each in program.listed_flags])
        for name in {**configuration.flags(program.name), **configuration.withheld_flags(program.name)}
        if not program.has_flag(name)
    ]


def _unknown_admission_plugins(program: Program, configuration: Configuration) -> list[str]:
    errors = []
    for flag in ("enable-admission-plugins", "disable-admission-plugins"):
        line = next((each for each in program.help_text.splitlines() if f" --{flag} " in each), "")
        known = re.findall(r"\b[A-Z]\w+", line)
        for plugin in configuration.listed(program.name, flag):
            if known and plugin not in known:
                hint = did_you_mean(plugin, known)
                errors.append(f"{program} has no admission plugin {plugin}. Take it out of --{flag}.{hint}")
    return errors


def _bad_values(program: Program, options: ClusterOptions) -> list[str]:
    taken = options.configuration.flags(program.name)
    given = options.configuration.withheld_flags(program.name)
    withheld = {name: value for name, value in given.items() if value is not None}
    if (taken or withheld) and (objection := program.objection_to(_arguments(taken | withheld))):
        unparsed = _UNPARSED.search(objection)
        if unparsed and unparsed[1] in withheld:
            return [f"{program} cannot parse your value of --{unparsed[1]}. Its --help shows the format."]
        return [f"{program} refuses a flag. It says:\n{error_lines(objection)}"]
    names = cluster_data("settings")["validated_flags"]
    validated = {name: value for name, value in withheld.items() if name in names}
    # Pass the feature gates too, since some flags are valid only while a gate is on.
    gates = {"feature-gates": format_gates(gates_of(program.name, options.all_gates))}
    if (taken or validated) and (errors := program.validation_errors(_arguments(taken | validated | gates))):
        said = ", ".join(errors)
        for name, value in validated.items():
            said = said.replace(f'"{value}"', f"(your --{name})")
        return [f"{program} would not start with your settings. It says:\n    {said}"]
    return []


def _arguments(flags: dict[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]


def restrictions_of(options: ClusterOptions, scheduler: Program) -> list[Restriction]:
    configuration = options.configuration
    fields, name = configuration.settings.scheduler, configuration.scheduler_name
    written, default, scores = _profile(fields, name), None, list[Restriction]()
    if options.scheduler_command and written.keys() & {"plugins", "pluginConfig"}:
        # The user's scheduler may have other plugins and defaults, so kube-scheduler cannot check this.
        scores = [other_scores(f"your profile {name} configures the plugins of --scheduler-command")]
    elif fields and not options.scheduler_command:
        default, own = (_profile(_with_defaults(scheduler, options, each), name) for each in ({}, fields))
        scores = list(restrictions_of_scores(own, default))
    of_profile = restrictions_of_profile(written, default, options.timeouts.wait_s)
    return [*restrictions_of_flags(configuration), *of_profile, *scores]


def _profile(fields: Object, name: str) -> Object:
    profiles = fields.get("profiles") or [{}]
    named = next((each for each in profiles if name_of(each) == name), profiles[0])
    return {**named, "schedulerName": name}


def _with_defaults(scheduler: Program, options: ClusterOptions, fields: Object) -> Object:
    """Have the scheduler validate a configuration, plugins included, and return it with its defaults."""
    gates = format_gates(gates_of(SCHEDULER, options.all_gates))
    with children.Scratch() as scratch, closing(reserve_port()) as unused_port:
        given, written = scratch.path / "given.json", scratch.path / "completed.yaml"
        given.write_text(json.dumps(merged(fields, cluster_data("control-plane")["scheduler"])))
        flags = [f"--config={given}", f"--write-config-to={written}", "--secure-port=0"]
        flags += [f"--master=https://{LOOPBACK}:{unused_port.getsockname()[1]}", f"--feature-gates={gates}"]
        status, printed = run_briefly(scheduler.path, *flags)
        if status or not written.exists():
            hint = _OWN_PLUGINS if "not exist" in printed else ""
            raise UsageError(
                f"{SCHEDULER} {scheduler.version} refuses your configuration.{hint} It says:\n"
                + error_lines(printed.replace(str(given), "the file"))
            )
        completed: Object = yaml.safe_load(written.read_bytes())
        return completed
