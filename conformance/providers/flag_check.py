"""Asks the programs whether they would start with the user's flags, also those that the suite replaces."""

import re
from collections.abc import Iterator

from conformance.base.components import API_SERVER, ETCD, KUBE_COMPONENTS
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import format_gates, gates_of
from conformance.base.logs import error_lines
from conformance.binaries.etcd import shipped_with
from conformance.binaries.programs import Program, Programs
from conformance.configuration.model import Configuration
from conformance.providers.options import ClusterOptions

_UNPARSED = re.compile(r'invalid argument ".*" for "(?:-\w, )?--([\w-]+)" flag')


def check_flags(options: ClusterOptions, programs: Programs) -> None:
    """Raise a UsageError with what each program refuses."""
    configuration = options.configuration
    refusals = [each for name in KUBE_COMPONENTS for each in _refusals(programs[name], options)]
    # Only the etcd that kubeadm installs with this release can speak for the user's.
    if shipped_with(programs[API_SERVER].version).whole_minor().covers(programs[ETCD].version):
        refusals += _unknown_flags(programs[ETCD], configuration)
    if refusals:
        raise UsageError("\n".join(refusals))


def _refusals(program: Program, options: ClusterOptions) -> list[str]:
    """A program stops at the first of these checks that fails, so the later ones would tell nothing."""
    return (
        list(_unknown_flags(program, options.configuration))
        or list(_unknown_admission_plugins(program, options.configuration))
        or list(_bad_values(program, options))
    )


def _unknown_flags(program: Program, configuration: Configuration) -> Iterator[str]:
    for name in {**configuration.flags(program.name), **configuration.withheld_flags(program.name)}:
        if not program.has_flag(name):
            hint = did_you_mean(f"--{name}", [f"--{each}" for each in program.listed_flags])
            yield (
                f"{program.name} {program.version} has no flag --{name}, so it would not start with your "
                f"settings. Take that out.{hint}"
            )


def _unknown_admission_plugins(program: Program, configuration: Configuration) -> Iterator[str]:
    for flag in ("enable-admission-plugins", "disable-admission-plugins"):
        line = next((each for each in program.help_text.splitlines() if f" --{flag} " in each), "")
        known = re.findall(r"\b[A-Z]\w+", line)
        for plugin in configuration.listed(program.name, flag):
            if known and plugin not in known:
                yield (
                    f"{program.name} {program.version} has no admission plugin {plugin}. Take it out of "
                    f"--{flag}.{did_you_mean(plugin, known)}"
                )


def _bad_values(program: Program, options: ClusterOptions) -> Iterator[str]:
    taken = options.configuration.flags(program.name)
    withheld = {
        name: value
        for name, value in options.configuration.withheld_flags(program.name).items()
        if value is not None
    }
    if not (taken or withheld):
        return
    title = f"{program.name} {program.version}"
    if objection := program.objection_to(_arguments(taken | withheld)):
        unparsed = _UNPARSED.search(objection)
        if unparsed and unparsed[1] in withheld:
            yield f"{title} cannot parse your value of --{unparsed[1]}. Its --help has the form."
        else:
            yield f"{title} refuses a flag. It says:\n{error_lines(objection)}"
        return
    validated = {
        name: withheld[name] for name in withheld.keys() & cluster_data("settings")["validated_flags"]
    }
    # A flag may be valid only with a gate.
    gates = {"feature-gates": format_gates(gates_of(program.name, options.all_gates))}
    if (taken or validated) and (errors := program.validation_errors(_arguments(taken | validated | gates))):
        said = ", ".join(errors)
        for name, value in validated.items():
            said = said.replace(f'"{value}"', f"(your --{name})")
        yield f"{title} would not start with your settings. It says:\n    {said}"


def _arguments(flags: dict[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]
