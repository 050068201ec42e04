"""Asks the scheduler what it makes of the user's configuration, before any cluster starts."""

import json
from contextlib import closing

import yaml

from conformance.api.kinds import Object
from conformance.api.manifests import merged
from conformance.base import children, timeouts
from conformance.base.components import SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.base.gates import format_gates, gates_of
from conformance.base.logs import error_lines
from conformance.binaries.programs import Program, clean_environment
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
